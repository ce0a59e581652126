"""A new version whose probabilities fit recent outcomes. Every model keeps its ranking."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from loanscore.arrays import Floats
from loanscore.errors import UnusableData
from loanscore.registry.registry import Registry
from loanscore.registry.storage import save_version
from loanscore.scoring.calibration import Calibration
from loanscore.statistics import auc, mean
from loanscore.strategy.strategy import Strategy
from loanscore.version.screen import Screen
from loanscore.version.summary import CardInput, Recalibration
from loanscore.version.version import Version
from loanscore_training.data.closed_loans import require_enough
from loanscore_training.evaluation.figures import figures
from loanscore_training.evaluation.recent_loans import RecentLoans
from loanscore_training.pipeline import new_name
from loanscore_training.recipes.calibration import logistic_fit
from loanscore_training.report.recalibrated import render_recalibrated

_PULL, _RIGID = 10.0, 1e7
"""Ridge penalties that hold the slope near 1. Few outcomes then move only the level."""
_MOST_LEFT_OUT = 0.3


def recalibrated(version: Version, recent: RecentLoans) -> Version:
    """Loans that the version cannot judge are left out."""
    X, known, source = recent.X, recent.known, recent.source
    closed = known.outcome_weight > 0
    screened, known = Screen(version.schema, version.segments).apply(X[closed]), known.take(closed)
    rows, causes = ~screened.referred, screened.main_causes(version.schema.names)
    if (left_out := int(screened.referred.sum())) > _MOST_LEFT_OUT * len(rows):
        raise UnusableData(
            f"This version cannot judge {left_out:,} of the {len(rows):,} loans in {source}, "
            "mostly "
            f"for {causes}. Check their gaps and units, or train again."
        )
    X, y, weight = screened.X[rows], known.y[rows].astype(np.int64), known.outcome_weight[rows]
    require_enough(y, source, check="their outcomes")
    ranking = auc(y, version.models[version.champion].probability(X), weight)
    if ranking.interval[0] <= 0.5:
        raise UnusableData(
            f"On {source} the champion's AUC is {ranking.value:.3f}, which is not clearly better "
            "than chance. Check that the outcomes are the right way round, or train again."
        )
    models, lines, card = {}, {}, version.summary.scorecard
    for name, model in version.models.items():
        old, whole = model.calibration, name == "scorecard" and bool(card)
        odds = old.apply(model.raw(X))[0]
        line = logistic_fit(odds[:, None], y, weight, penalty=_RIGID if whole else _PULL, prior=1.0)
        shift = line.intercept
        (slope,) = line.weights.tolist()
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
                        Strategy(version.cutoffs[name]),
                        test.weights,
                    )
                ),
            )
            for name, own in version.summary.models.items()
        },
        # These were measured at the old probabilities, on rows that a version does not keep.
        cutoff_choices=[],
        gaming=None,
        benchmark=None,
        applicants=None,
        scorecard=card,
        recalibration=Recalibration(
            of_version=version.name,
            source=source,
            loans=len(y),
            default_rate=float(np.average(y, weights=weight)),
            rate_interval=mean(y, weight).interval,
            before=before,
            after=after,
            auc=ranking.value,
            left_out=left_out,
            left_out_for=causes,
        ),
    )
    return replace(version, name=new_name(now), models=models, baseline=test, summary=summary)


def _moved(card: list[CardInput], points: int) -> list[CardInput]:
    lines = [replace(line, points=line.points + points) for line in card[0].lines]
    return [replace(card[0], lines=lines), *card[1:]]


def save_recalibrated(
    version: Version, parent: Version, recent: RecentLoans, registry: Registry
) -> Path:
    def files_for_people(folder: Path) -> None:
        report = render_recalibrated(version, parent, recent)
        (folder / "report.html").write_text(report, encoding="utf-8")
        # The pipelines give the uncalibrated output, which has not changed.
        for pipeline in registry.folder(parent.name).glob("*.joblib"):
            shutil.copy(pipeline, folder)

    return save_version(version, registry, files_for_people)
