"""How the models behave: what they lean on, how they respond, and how steady their reasons are."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Floats
from loanscore.deciding.decider import Decider
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField
from loanscore.scoring.tree_shapley import REFERENCE_ROWS
from loanscore_training.fitting.reference_rows import reference_rows
from loanscore_training.fitting.run import Run

_DECLINES_TO_EXPLAIN = 100
_DECLINES_FOR_A_SLOW_MODEL = 25
_ROWS_FOR_IMPORTANCE = 100
_ROWS_FOR_DEPENDENCE = 300
_MOST_CATEGORIES = 8
_QUANTILES = np.linspace(0.01, 0.99, 25)


@dataclass(frozen=True, kw_only=True)
class Agreement:
    share: float | None
    """The share of the declines whose first reason stayed the same."""
    declines: int
    reference_rows: int


class Labelled(NamedTuple):
    label: str
    value: float


@dataclass(frozen=True, kw_only=True)
class Dependence:
    """The mean probability of some test rows, when one input is set to one value in all of them."""

    field: Field
    values: Floats
    """The amounts that were tried. A category has none."""
    probability: Floats
    """The mean probability at each of `values`."""
    extras: list[Labelled]
    """The mean probability with each category, with each bureau code, and with a gap."""

    @property
    def unit(self) -> str:
        return "months before the loan" if isinstance(self.field, DateField) else ""


def reason_agreement(run: Run, decider: Decider, most: int | None = None) -> Agreement:
    """How often a second sample of reference rows gives a decline the same first reason.

    At most `most` declines are tried.
    """
    model = decider.model
    is_declined = decider.strategy.too_risky(run.probabilities[decider.name])
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(is_declined))
    X = run.test.loans.X[shuffled[: most or _declines_to_explain(run, decider)]]

    other_seed = run.book.settings.seed + 1
    other_reference = reference_rows(run.audit.loans, run.fitted[decider.name], other_seed)
    other_explainer = model.explainer(other_reference, often=True)

    assessment = decider.judge.assessor.assess(X, try_gaps_below=0.0)
    first_reasons = decider.factors.first(assessment, model.shapley(X))
    agrees = first_reasons == decider.factors.first(assessment, other_explainer(X))
    return Agreement(
        share=float(agrees.mean()) if len(X) else None,
        declines=len(X),
        reference_rows=len(model.reference),
    )


def _declines_to_explain(run: Run, decider: Decider) -> int:
    """A model that is slow to explain gets fewer, or it would take most of the report's time."""
    scorer = decider.model.scorer
    is_champion_of_trees = decider.name == run.champion and scorer.reference_rows == REFERENCE_ROWS
    if scorer.quick or is_champion_of_trees:
        return _DECLINES_TO_EXPLAIN
    return _DECLINES_FOR_A_SLOW_MODEL


def importance(run: Run, decider: Decider) -> list[Labelled]:
    """Each input's mean absolute points, largest first. An input with no points is left out."""
    assessment = decider.score(_sample(run, _ROWS_FOR_IMPORTANCE)).assessment
    mean_points = np.abs(decider.explanations.points(assessment)).mean(axis=0)
    return [
        Labelled(decider.schema.names[column], float(mean_points[column]))
        for column in np.argsort(-mean_points)
        if mean_points[column]
    ]


def dependence(run: Run, decider: Decider, name: str) -> Dependence:
    """The partial dependence of a model on one input."""
    column = decider.schema.names.index(name)
    field = decider.schema.fields[column]
    X = _sample(run, _ROWS_FOR_DEPENDENCE)
    training_values = run.audit.loans.X[:, column]
    seen = training_values[~np.isnan(training_values)]

    def mean_probability_at(value: float) -> float:
        X[:, column] = value
        return float(decider.model.probability(X).mean())

    amounts = _amounts_to_try(field, seen)
    others = _other_values_to_try(field, seen)
    return Dependence(
        field=field,
        values=amounts,
        probability=np.array([mean_probability_at(amount) for amount in amounts]),
        extras=[Labelled(other.label, mean_probability_at(other.value)) for other in others],
    )


def _amounts_to_try(field: Field, seen: Floats) -> Floats:
    if isinstance(field, CategoryField):
        return np.empty(0)
    codes = field.reading.codes if isinstance(field, NumberField) else ()
    amounts = seen[~np.isin(seen, codes)]
    return np.unique(np.quantile(amounts, _QUANTILES, method="lower"))


def _other_values_to_try(field: Field, seen: Floats) -> list[Labelled]:
    """The most common categories, or the bureau codes, and then a gap if training saw any."""
    values = []
    if isinstance(field, CategoryField):
        most_common_first = np.argsort(-np.bincount(seen.astype(int)), kind="stable")
        for code in most_common_first[:_MOST_CATEGORIES]:
            values.append(Labelled(field.code_label(code), float(code)))
    elif isinstance(field, NumberField):
        values += [Labelled(field.code_label(code), code) for code in field.reading.codes]
    if field.seen.gaps:
        values.append(Labelled("empty", np.nan))
    return values


def _sample(run: Run, rows: int) -> Floats:
    """A copy of some test rows, which are spread as applications will be."""
    X = run.test.loans.population
    shuffled = np.random.default_rng(0).permutation(len(X))
    return X[shuffled[:rows]]
