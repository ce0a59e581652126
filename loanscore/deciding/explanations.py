"""How many points each input gave or cost an application."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Floats
from loanscore.scoring.model import Model
from loanscore.scoring.scorer import Explainer
from loanscore.strategy.judge import Judge
from loanscore.strategy.strategy import DECLINE
from loanscore.version.assessment import Assessment
from loanscore.version.version import Version

_FEWEST_APPROVED = 8
_BEST_SHARE = 0.1


class Contribution(TypedDict):
    feature: str
    value: Any
    points: float


class Explanations:
    def __init__(self, version: Version, model: Model, judge: Judge) -> None:
        self._version = version
        self._names = version.schema.names
        self._derived = [(name, self._names.index(name)) for name in version.schema.derived]
        self._scale = version.scale
        self._model = model
        self._judge = judge

    @cached_property
    def base_score(self) -> float:
        """The score of a typical past borrower, from which points are counted."""
        log_odds = self._model.calibration.log_odds(np.array([self._model.base]))
        return self._scale.points(float(log_odds[0]))

    def points(self, assessment: Assessment) -> Floats:
        """In the shape (rows, inputs). With `base_score`, a row's points add up to its score."""
        return self._as_points(self._model.shapley, self._model.base, assessment)

    def points_against_the_approved(self, assessment: Assessment) -> Floats:
        """Like `points`, but counted from the past applicants who would not be declined."""
        explainer, base = self._explainer_against_the_approved
        return self._as_points(explainer, base, assessment)

    def _as_points(self, explainer: Explainer, base: float, assessment: Assessment) -> Floats:
        # Shapley values are in the model's raw output. Calibration bends that into log-odds, so
        # they are scaled by the slope of the straight line from the base to the application.
        slope = self._model.calibration.chord(base, assessment.raw)
        points_per_raw = self._scale.factor * slope
        # Adding 0.0 turns -0.0 into 0.0.
        return explainer(assessment.X) * points_per_raw[:, None] + 0.0

    def contributions(
        self, points: Floats, inputs: Mapping[str, object], row: Floats
    ) -> list[Contribution]:
        """One application's points for the inputs that the model scores, the most harmful first.

        A value is as it was sent, or for a derived input as the row of facts has it.
        """
        if self._derived:
            values = [None if math.isnan(value) else value for value in row.tolist()]
            inputs = {**inputs, **{name: values[column] for name, column in self._derived}}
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

    def approved_applicants(self) -> Floats:
        """A sample of the past applicants whom the strategy would not decline."""
        # Neighbour models keep few reference rows, so the version's largest sample is taken.
        sample = max(self._model.reference, self._version.training_sample, key=len)
        return self._approved_among(sample)

    @cached_property
    def _explainer_against_the_approved(self) -> tuple[Explainer, float]:
        """The explainer, and the mean raw output from which its values are counted."""
        approved = self._approved_among(self._model.reference)
        base = float(self._model.raw(approved).mean())
        return self._model.explainer(approved, often=True), base

    def _approved_among(self, reference: Floats) -> Floats:
        """The rows that are not declined. If next to none are, the best tenth stand in."""
        rows = np.array(reference)
        # Reference rows have only the model's inputs, so a rule on another field declines none.
        judgement = self._judge.judge(self._judge.rulebook.layout.schema.facts(rows))
        passes = judgement.decision != DECLINE
        if passes.sum() < _FEWEST_APPROVED:
            probability = judgement.assessment.probability
            passes = probability <= np.quantile(probability, _BEST_SHARE)
        return np.asarray(rows[passes])
