"""How many points each input gave or cost an application, and which factors cost it the most."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Array, Bools, Floats, padded
from loanscore.deciding.phrasebook import Phrasebook
from loanscore.deciding.value_kinds import ValueKinds
from loanscore.scoring.model import Model
from loanscore.scoring.scorer import Explainer
from loanscore.strategy.strategy import Strategy
from loanscore.version.assessment import Assessment
from loanscore.version.version import Version

MOST_REASONS = 4
NOTHING = -1
"""It fills the unused places in arrays of positions."""
_NOTICEABLE_POINTS = 0.5
_ROUNDING = 1e-9


class Contribution(TypedDict):
    feature: str
    value: Any
    points: float


class KeyFactors(NamedTuple):
    """The factors that cost each application the most, the most harmful first."""

    columns: Array
    """Each factor's inputs, the most harmful first, in the shape (rows, factors, inputs)."""
    kinds: Array
    """The place in KINDS of each factor's most harmful value, or NOTHING if it is no reason."""


class Explanations:
    def __init__(
        self, version: Version, model: Model, strategy: Strategy, phrasebook: Phrasebook
    ) -> None:
        self.kinds = ValueKinds(version.schema, model)
        self._names = version.schema.names
        self._scale = version.scale
        self._model = model
        self._strategy = strategy
        self._phrasebook = phrasebook
        self._columns_of_factor = padded(phrasebook.factors, NOTHING, np.int32)

    @cached_property
    def base_score(self) -> float:
        """The score of a typical past borrower, from which points are counted."""
        log_odds, _ = self._model.calibration.apply(np.array([self._model.base]))
        return self._scale.points(float(log_odds[0]))

    def points(self, assessment: Assessment) -> Floats:
        """In the shape (rows, inputs). With `base_score`, a row's points add up to its score."""
        # Shapley values are in the model's raw output. Calibration bends that into log-odds, so
        # they are scaled by the slope of the straight line from the base to the application.
        slope = self._model.calibration.chord(self._model.base, assessment.raw)
        points_per_raw = self._scale.factor * slope
        # Adding 0.0 turns -0.0 into 0.0.
        return self._model.shapley(assessment.X) * points_per_raw[:, None] + 0.0

    def contributions(self, points: Floats, inputs: Mapping[str, object]) -> list[Contribution]:
        """One application's points for the inputs that the model scores, the most harmful first."""
        own_points = points.tolist()
        columns = sorted(self._model.encoding.columns.tolist(), key=own_points.__getitem__)
        return [
            {
                "feature": self._names[column],
                "value": inputs.get(self._names[column]),
                "points": own_points[column],
            }
            for column in columns
        ]

    def key_factors(self, assessment: Assessment, points: Floats) -> KeyFactors:
        points = self._without_the_blameless(assessment, points)
        costs = self._phrasebook.costs(points)
        is_too_risky = self._strategy.too_risky(assessment.probability)

        # Under a strict cutoff, an applicant can match the typical borrower and yet be declined.
        unexplained = np.flatnonzero(is_too_risky & (costs.max(axis=1) < _NOTICEABLE_POINTS))
        if len(unexplained):
            points[unexplained] = self._points_against_the_approved(
                assessment.take(unexplained), fallback=points[unexplained]
            )
            costs[unexplained] = self._phrasebook.costs(points[unexplained])

        costliest = np.argsort(-costs, axis=1, kind="stable")[:, :MOST_REASONS]
        columns = self._most_harmful_first(self._columns_of_factor[costliest], points)
        rows = np.arange(len(points))[:, None]
        worst_columns = columns[..., 0]
        kinds = self.kinds.of(worst_columns, assessment.X[rows, worst_columns])

        # An application that fails the cutoff has at least one reason. If no factor cost it
        # anything, that is the factor which helped it least.
        reason_counts = np.maximum((costs > _ROUNDING).sum(axis=1), is_too_risky)
        kinds[np.arange(kinds.shape[1]) >= reason_counts[:, None]] = NOTHING
        return KeyFactors(columns, kinds)

    def _most_harmful_first(self, columns: Array, points: Floats) -> Array:
        """Sort each factor's inputs. `columns` has the shape (rows, factors, inputs)."""
        if columns.shape[2] == 1:
            return columns
        rows = np.arange(len(points))[:, None, None]
        own_points = np.where(columns == NOTHING, np.inf, points[rows, columns])
        return np.take_along_axis(columns, own_points.argsort(axis=2, kind="stable"), axis=2)

    def _without_the_blameless(self, assessment: Assessment, points: Floats) -> Floats:
        """The points, with 0 for each loss that no better value of its input would have avoided."""
        is_at_best: Bools = self.kinds.at_best(assessment.X, assessment.raw, suspected=points < 0)
        return np.where(is_at_best, 0.0, points)

    def _points_against_the_approved(self, assessment: Assessment, fallback: Floats) -> Floats:
        """How each input compares with borrowers who would pass. Only the order of these matters.

        A row that differs from those borrowers in nothing keeps its `fallback` points.
        """
        added_risk = self._explainer_against_the_approved(assessment.X)
        points = self._without_the_blameless(assessment, -added_risk)
        points = np.where(points.any(axis=1, keepdims=True), points, fallback)
        # With no points at all, some input that the model scores must still rank first.
        points[~points.any(axis=1), self._model.encoding.columns[0]] = _ROUNDING
        return points

    @cached_property
    def _explainer_against_the_approved(self) -> Explainer:
        """Shapley values against the reference rows that pass, or else against the best tenth."""
        reference = np.array(self._model.reference)
        probability = self._model.probability(reference)
        chosen = ~self._strategy.too_risky(probability)
        if not chosen.any():
            chosen = probability <= np.quantile(probability, 0.1)
        return self._model.explainer(reference[chosen], often=True)
