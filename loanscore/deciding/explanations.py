"""How many points each input gave or cost, and which of them are an application's reasons."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from loanscore.arrays import Floats
from loanscore.deciding.assessor import Scores
from loanscore.deciding.reasons import MOST_REASONS, Contribution, Reason, Reasons
from loanscore.deciding.strategy import Strategy
from loanscore.deciding.value_kinds import ValueKinds
from loanscore.registry.version import Version
from loanscore.scoring.model import Model
from loanscore.scoring.scorer import Explainer

_NOTICEABLE = 0.5
"""Points. A decline whose worst factor costs less is compared with approved loans instead."""


class Explanations:
    def __init__(
        self, version: Version, model: Model, strategy: Strategy, reasons: Reasons
    ) -> None:
        self._names, self._scale = version.schema.names, version.scale
        self._model, self._strategy, self._reasons = model, strategy, reasons
        self._kinds = ValueKinds(version.schema, model)

    @cached_property
    def base_score(self) -> float:
        log_odds = self._model.calibration.apply(np.array([self._model.base]))[0, 0]
        return self._scale.points(float(log_odds))

    def points(self, scores: Scores) -> Floats:
        """Of shape (rows, inputs). With `base_score`, a row's points add up to its score."""
        slope = self._scale.factor * self._model.calibration.chord(self._model.base, scores.raw)
        return self._model.shapley(scores.X) * slope[:, None] + 0.0

    def contributions(self, points: Floats, inputs: Mapping[str, object]) -> list[Contribution]:
        """One application's points, the most harmful first."""
        names, values = self._names, points.tolist()
        scored = sorted(self._model.encoding.columns.tolist(), key=values.__getitem__)
        return [
            {"feature": names[at], "value": inputs.get(names[at]), "points": values[at]}
            for at in scored
        ]

    def reasons(self, scores: Scores, points: Floats) -> list[list[Reason]]:
        declined = self._strategy.too_risky(scores.probability)
        return list(map(self.reasons_for, scores.X, points, declined))

    def reasons_for(self, row: Floats, points: Floats, declined: bool) -> list[Reason]:
        harms = self._reasons.harm(points)
        if declined and (not harms or harms[0][0] > -_NOTICEABLE):
            harms = self._reasons.harm(-self._against_approved(row[None])[0]) or harms
        chosen = [members for cost, members in harms if cost < 0][:MOST_REASONS]
        if declined and not chosen:  # No reference row does better: name what helped least.
            chosen = [harms[0][1] if harms else [int(self._model.encoding.columns[0])]]
        return [self._reasons.word(m, self._kinds.of(m[0], row[m[0]])) for m in chosen]

    @cached_property
    def _against_approved(self) -> Explainer:
        """Shapley values against the reference rows that pass, or else the best tenth."""
        reference = np.array(self._model.reference)
        probability = self._model.probability(reference)
        passed = ~self._strategy.too_risky(probability)
        best = passed if passed.any() else probability <= np.quantile(probability, 0.1)
        return self._model.explainer(reference[best])
