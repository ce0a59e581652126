"""A new version whose probabilities fit recent outcomes. Every model keeps its ranking."""

import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from markupsafe import Markup
from scipy.special import expit, logit

from loanscore.arrays import Floats
from loanscore.deciding.known import Known
from loanscore.deciding.screen import Screen
from loanscore.errors import UnusableData
from loanscore.registry.manifest import verified
from loanscore.registry.registry import Registry
from loanscore.registry.storage import save_version
from loanscore.registry.summary import CardInput, Recalibration
from loanscore.registry.version import Version
from loanscore.scoring.calibration import Calibration
from loanscore_training.data.book import require_enough
from loanscore_training.evaluation.figures import figures
from loanscore_training.fitting.calibration import logistic_fit
from loanscore_training.pipeline import new_name

_PULL, _RIGID = 10.0, 1e7
"""Ridge penalties that hold the slope near 1. Few outcomes then move only the level."""
_BANNER = Markup(
    '<p class="banner"><b>This is version {name}, a recalibration of {r.of_version}.</b> Of '
    "{r.loans:,} recent loans in {r.source}, {r.default_rate:.1%} defaulted. The champion gave "
    "them "
    "{r.before:.1%}, and now gives {r.after:.1%}. Its ranking and its cutoff are unchanged. The "
    "report "
    "below is that of the training, so its probabilities, points and approval rates are the old "
    "ones.</p>"
)


def recalibrated(version: Version, X: Floats, known: Known, source: str) -> Version:
    """`X` are parsed rows of the version's own inputs. Those that it cannot judge are left out."""
    screened = Screen(version.schema, version.segments).apply(X)
    rows = (known.outcome_weight > 0) & ~screened.referred
    X, y, weight = screened.X[rows], known.y[rows].astype(np.int64), known.outcome_weight[rows]
    require_enough(y, source)
    models, lines, card = {}, {}, version.summary.scorecard
    for name, model in version.models.items():
        old, whole = model.calibration, name == "scorecard" and bool(card)
        odds = old.apply(model.raw(X))[0]
        shift, slope = logistic_fit(
            odds[:, None], y, weight, penalty=_RIGID if whole else _PULL, prior=1.0
        ).tolist()
        if slope < 0.2:
            raise UnusableData(f"{name} hardly ranks the loans in {source}. Train again instead.")
        if whole:  # Its points stay whole: those of its first input all move by one amount.
            points = round(shift * version.scale.factor)
            shift, slope, card = points / version.scale.factor, 1.0, _moved(card, points)
        terms = (slope * term for term in (old.slope, old.low, old.high))
        models[name] = replace(
            model, calibration=Calibration(shift + slope * old.intercept, *terms)
        )
        lines[name] = shift, slope

    def moved(probabilities: dict[str, Floats]) -> dict[str, Floats]:
        return {n: expit(lines[n][0] + lines[n][1] * logit(p)) for n, p in probabilities.items()}

    old_test, now = version.baseline, datetime.now(UTC)
    test = replace(
        old_test,
        probabilities=moved({**old_test.probabilities}),
        arriving=moved({**(old_test.arriving or {})}) or None,
    )
    before, after = (
        float(np.average(each[version.champion].probability(X), weights=weight))
        for each in (version.models, models)
    )
    summary = replace(
        version.summary,
        trained_at=now.isoformat(timespec="seconds"),
        models={
            name: replace(
                own,
                **vars(
                    figures(
                        test.outcomes,
                        test.probabilities[name],
                        version.strategies[name],
                        test.weights,
                    )
                ),
            )
            for name, own in version.summary.models.items()
        },
        cutoff_choices=[],
        scorecard=card,
        recalibration=Recalibration(
            of_version=version.name,
            source=source,
            loans=len(y),
            default_rate=float(np.average(y, weights=weight)),
            before=before,
            after=after,
        ),
    )
    return replace(version, name=new_name(now), models=models, baseline=test, summary=summary)


def _moved(card: list[CardInput], points: int) -> list[CardInput]:
    lines = [replace(line, points=line.points + points) for line in card[0].lines]
    return [replace(card[0], lines=lines), *card[1:]]


def save_recalibrated(version: Version, registry: Registry) -> Path:
    done = version.summary.recalibration
    assert done
    parent = registry.folder(done.of_version)

    def files_for_people(folder: Path) -> None:
        page = re.sub(
            r'<p class="banner"><b>This is version.*?</p>',
            "",
            verified(parent, "report.html").decode(),
        )
        banner = str(_BANNER.format(name=version.name, r=done))
        (folder / "report.html").write_text(page.replace("</h1>", f"</h1>{banner}", 1), "utf-8")
        for pipeline in parent.glob("*.joblib"):  # They give the uncalibrated output.
            shutil.copy(pipeline, folder)

    return save_version(version, registry, files_for_people)
