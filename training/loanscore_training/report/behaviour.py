"""How the models behave: what they lean on, how they respond, and how steady their reasons are."""

from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Floats
from loanscore.deciding.decider import Decider
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField
from loanscore.scoring.tree_shapley import REFERENCE_ROWS
from loanscore_training.fitting.reference_rows import reference_rows
from loanscore_training.fitting.run import Run

_SAMPLE = 100


@dataclass(frozen=True)
class Agreement:
    share: float | None
    declines: int
    reference_rows: int


@dataclass(frozen=True)
class Dependence:
    field: Field
    values: Floats
    probability: Floats
    """The mean over test rows, with this input set to each of `values` in turn."""
    extras: list[tuple[str, float]]
    """The same for categories, bureau codes and a gap."""

    @property
    def unit(self) -> str:
        return "months before the loan" if isinstance(self.field, DateField) else ""


def reason_agreement(run: Run, decider: Decider, most: int | None = None) -> Agreement:
    """How often a second sample of reference rows gives a decline the same first reason."""
    model, loans, seed = decider.model, run.audit.loans, run.book.settings.seed
    # Models that are slow to explain would take most of the report's time.
    deep_champion = decider.name == run.champion and model.scorer.reference_rows == REFERENCE_ROWS
    most = most or (_SAMPLE if model.scorer.quick or deep_champion else _SAMPLE // 4)
    declined = np.flatnonzero(decider.strategy.too_risky(run.probabilities[decider.name]))
    X = run.test.loans.X[np.random.default_rng(0).permutation(declined)[:most]]
    second = model.explainer(reference_rows(loans, run.fitted[decider.name], seed + 1), often=True)
    own, other = (decider.phrasebook.costs(-of(X)).argmax(axis=1) for of in (model.shapley, second))
    return Agreement(float(np.mean(own == other)) if len(X) else None, len(X), len(model.reference))


def importance(run: Run, decider: Decider) -> list[tuple[str, float]]:
    """Each input's mean absolute points, largest first."""
    X = _sample(run, _SAMPLE)
    points = np.abs(decider.explanations.points(decider.score(X).assessment)).mean(axis=0)
    return [
        (decider.schema.names[at], float(points[at])) for at in np.argsort(-points) if points[at]
    ]


def dependence(run: Run, decider: Decider, name: str) -> Dependence:
    at = decider.schema.names.index(name)
    field, X, seen = decider.schema.fields[at], _sample(run, 3 * _SAMPLE), run.audit.loans.X[:, at]
    seen = seen[~np.isnan(seen)]

    def mean_at(value: float) -> float:
        X[:, at] = value
        return float(decider.model.probability(X).mean())

    if isinstance(field, CategoryField):
        common = np.argsort(-np.bincount(seen.astype(int)), kind="stable")[:8]
        values, points = np.empty(0), [(field.code_label(code), float(code)) for code in common]
    else:
        codes = field.reading.codes if isinstance(field, NumberField) else ()
        shares = np.linspace(0.01, 0.99, 25)
        values = np.unique(np.quantile(seen[~np.isin(seen, codes)], shares, method="lower"))
        points = []
        if isinstance(field, NumberField):
            points = [(field.code_label(code), code) for code in codes]
    extras = [
        (label, mean_at(value)) for label, value in points + [("empty", np.nan)] * field.seen.gaps
    ]
    return Dependence(field, values, np.array([mean_at(value) for value in values]), extras)


def _sample(run: Run, rows: int) -> Floats:
    X = run.test.loans.population
    return X[np.random.default_rng(0).permutation(len(X))[:rows]]
