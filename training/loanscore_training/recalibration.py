"""A new version whose probabilities fit recent outcomes. Every model keeps its ranking."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from loanscore.arrays import Array, Floats
from loanscore.errors import UnusableData
from loanscore.registry.registry import Registry
from loanscore.registry.storage import save_version
from loanscore.scoring.calibration import Calibration
from loanscore.scoring.model import Model
from loanscore.statistics import auc, mean
from loanscore.strategy.strategy import Strategy
from loanscore.version.baseline import Baseline
from loanscore.version.figures import ModelSummary, Recalibration
from loanscore.version.screen import Screened
from loanscore.version.summary import CardInput
from loanscore.version.version import Version
from loanscore_training.data.closed_loans import require_enough
from loanscore_training.derived_file import as_settings
from loanscore_training.evaluation.figures import figures
from loanscore_training.evaluation.recent_loans import RecentLoans
from loanscore_training.pipeline import new_name
from loanscore_training.recipes.calibration import logistic_fit
from loanscore_training.report.recalibrated import render_recalibrated

_PULL = 10.0
"""This ridge penalty holds the slope near 1, so that few outcomes move only the level."""
_RIGID = 1e7
"""This one keeps a scorecard's slope at 1."""
_LEAST_SLOPE = 0.2
_MOST_LEFT_OUT = 0.3
_CHANCE = 0.5
_SCORECARD = "scorecard"


@dataclass(frozen=True, kw_only=True)
class _JudgedLoans:
    """The recent loans that have an outcome, and that the version can judge."""

    source: str
    X: Floats
    y: Array
    weight: Floats
    left_out: int
    """How many more had an outcome, but would have been referred."""
    left_out_for: str

    def mean_probability(self, model: Model) -> float:
        return float(np.average(model.probability(self.X), weights=self.weight))


@dataclass(frozen=True, kw_only=True)
class _Line:
    """A straight line from a model's old log-odds to its new ones."""

    shift: float
    slope: float

    def moved_model(self, model: Model) -> Model:
        old = model.calibration
        calibration = Calibration(
            intercept=self.shift + self.slope * old.intercept,
            slope=self.slope * old.slope,
            low=self.slope * old.low,
            high=self.slope * old.high,
        )
        return replace(model, calibration=calibration)

    def moved_probability(self, probability: Floats) -> Floats:
        return np.asarray(expit(self.shift + self.slope * logit(probability)))


def recalibrated(version: Version, recent: RecentLoans) -> Version:
    """Fit a version's probabilities to recent loans. Those that it cannot judge are left out."""
    loans = _judged_loans(version, recent)
    champion_auc = _champions_auc(version, loans)

    lines = {name: _fitted_line(version, name, loans) for name in version.models}
    card = version.summary.scorecard
    if card and _SCORECARD in lines:
        # A scorecard's points stay whole, so its level moves by a whole number of them.
        points = round(lines[_SCORECARD].shift * version.scale.factor)
        lines[_SCORECARD] = _Line(shift=points / version.scale.factor, slope=1.0)
        card = _moved_card(card, points)
    models = {name: lines[name].moved_model(model) for name, model in version.models.items()}
    baseline = _moved_baseline(version.baseline, lines)

    recalibration = Recalibration(
        of_version=version.name,
        source=loans.source,
        loans=len(loans.y),
        default_rate=float(np.average(loans.y, weights=loans.weight)),
        rate_interval=mean(loans.y, loans.weight).interval,
        before=loans.mean_probability(version.models[version.champion]),
        after=loans.mean_probability(models[version.champion]),
        auc=champion_auc,
        left_out=loans.left_out,
        left_out_for=loans.left_out_for,
    )
    now = datetime.now(UTC)
    summary = replace(
        version.summary,
        trained_at=now.isoformat(timespec="seconds"),
        models={name: _retested(version, name, baseline) for name in version.summary.models},
        scorecard=card,
        recalibration=recalibration,
        # These were measured at the old probabilities, on rows that a version does not keep.
        cutoff_choices=[],
        gaming=None,
        benchmark=None,
        applicants=None,
    )
    return replace(version, name=new_name(now), models=models, baseline=baseline, summary=summary)


def _judged_loans(version: Version, recent: RecentLoans) -> _JudgedLoans:
    is_closed = recent.known.outcome_weight > 0
    known = recent.known.take(is_closed)
    assessed = recent.assessed(version, is_closed)
    screened = Screened(assessed.X, assessed.flags, assessed.unjudged)
    is_judged = ~screened.referred
    left_out = int(screened.referred.sum())
    causes = screened.main_causes(version.schema.names)
    if left_out > _MOST_LEFT_OUT * len(is_judged):
        raise UnusableData(
            f"This version cannot judge {left_out:,} of the {len(is_judged):,} loans in "
            f"{recent.source}, mostly for {causes}. Check their gaps and units, or train again."
        )

    y = known.y[is_judged].astype(np.int64)
    require_enough(y, recent.source, check="their outcomes")
    return _JudgedLoans(
        source=recent.source,
        X=screened.X[is_judged],
        y=y,
        weight=known.outcome_weight[is_judged],
        left_out=left_out,
        left_out_for=causes,
    )


def _champions_auc(version: Version, loans: _JudgedLoans) -> float:
    """The champion's AUC on the recent loans, which must be clearly better than chance."""
    probability = version.models[version.champion].probability(loans.X)
    estimate = auc(loans.y, probability, loans.weight)
    lowest_likely, _ = estimate.interval
    if lowest_likely <= _CHANCE:
        raise UnusableData(
            f"On {loans.source} the champion's AUC is {estimate.value:.3f}, which is not clearly "
            "better than chance. Check that the outcomes are the right way round, or train again."
        )
    return estimate.value


def _fitted_line(version: Version, name: str, loans: _JudgedLoans) -> _Line:
    model = version.models[name]
    log_odds, _ = model.calibration.apply(model.raw(loans.X))
    has_whole_points = name == _SCORECARD and bool(version.summary.scorecard)
    penalty = _RIGID if has_whole_points else _PULL
    fit = logistic_fit(log_odds[:, None], loans.y, loans.weight, penalty=penalty, prior=1.0)
    (slope,) = fit.weights.tolist()
    if slope < _LEAST_SLOPE:
        raise UnusableData(f"{name} hardly ranks the loans in {loans.source}. Train again instead.")
    return _Line(shift=fit.intercept, slope=slope)


def _moved_card(card: list[CardInput], points: int) -> list[CardInput]:
    """Add points to every line of the first input, and so to every score."""
    first, *others = card
    lines = [replace(line, points=line.points + points) for line in first.lines]
    return [replace(first, lines=lines), *others]


def _moved_baseline(baseline: Baseline, lines: dict[str, _Line]) -> Baseline:
    def moved(probabilities: Mapping[str, Floats]) -> dict[str, Floats]:
        return {name: lines[name].moved_probability(old) for name, old in probabilities.items()}

    arriving = moved(baseline.arriving) if baseline.arriving else None
    return replace(baseline, probabilities=moved(baseline.probabilities), arriving=arriving)


def _retested(version: Version, name: str, baseline: Baseline) -> ModelSummary:
    """A model's summary, with the test figures that its new probabilities give."""
    strategy = Strategy(version.cutoffs[name])
    tested = figures(baseline.outcomes, baseline.probabilities[name], strategy, baseline.weights)
    return replace(version.summary.models[name], **vars(tested))


def save_recalibrated(
    version: Version, parent: Version, recent: RecentLoans, registry: Registry
) -> Path:
    """Write a recalibrated version, with a report of its own and its parent's pipelines."""

    def files_for_people(folder: Path) -> None:
        report = render_recalibrated(version, parent, recent)
        (folder / "report.html").write_text(report, encoding="utf-8")
        if version.schema.derived:
            (folder / "derived.toml").write_text(as_settings(version), encoding="utf-8")
        # The pipelines give the uncalibrated output, which has not changed.
        for pipeline in registry.folder(parent.name).glob("*.joblib"):
            shutil.copy(pipeline, folder)

    return save_version(version, registry, files_for_people)
