"""How many points each input gave or cost, and which of them are an application's reasons."""

from collections.abc import Mapping
from functools import cached_property, lru_cache

import numpy as np

from loanscore.arrays import Floats, padded
from loanscore.deciding.answer_columns import Patterns
from loanscore.deciding.assessor import Scores
from loanscore.deciding.reasons import MOST_REASONS, Contribution, Reason, Reasons
from loanscore.deciding.strategy import Strategy
from loanscore.deciding.value_kinds import KINDS, ValueKinds
from loanscore.registry.version import Version
from loanscore.scoring.model import Model
from loanscore.scoring.scorer import Explainer

_NOTICEABLE = 0.5
"""Points. A decline whose worst factor costs less is compared with approved loans instead."""
_ROUNDING = 1e-9
_NONE = -1


class Explanations:
    def __init__(
        self, version: Version, model: Model, strategy: Strategy, reasons: Reasons
    ) -> None:
        self._names, self._scale = version.schema.names, version.scale
        self._model, self._strategy, self._reasons = model, strategy, reasons
        self.kinds = ValueKinds(version.schema, model)
        self._members = padded(reasons.members, _NONE, np.int32)
        self._reason_bytes = self._members.itemsize * (1 + self._members.shape[1])
        self._reason = lru_cache(maxsize=4096)(self._unpacked_reason)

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

    def reasons(self, scores: Scores, points: Floats) -> Patterns:
        points = self._blamed(scores, points)
        declined, costs = self._strategy.too_risky(scores.probability), self._reasons.costs(points)
        if len(rows := np.flatnonzero(declined & (costs.max(axis=1) < _NOTICEABLE))):
            against = self._blamed(scores.take(rows), -self._against_approved(scores.X[rows]))
            points[rows] = np.where(against.any(axis=1, keepdims=True), against, points[rows])
            points[rows[~points[rows].any(axis=1)], self._model.encoding.columns[0]] = _ROUNDING
            costs[rows] = self._reasons.costs(points[rows])
        order = np.argsort(-costs, axis=1, kind="stable")[:, :MOST_REASONS]
        # Where no reference row does better than a decline, it names what helped least.
        counts = np.maximum((costs > _ROUNDING).sum(axis=1), declined)
        members, rows = self._members[order], np.arange(len(order))[:, None]
        if members.shape[2] > 1:
            own = np.where(members == _NONE, np.inf, points[rows[..., None], members])
            members = np.take_along_axis(members, own.argsort(axis=2, kind="stable"), axis=2)
        kinds = self.kinds.of(members[..., 0], scores.X[rows, members[..., 0]])
        packed = np.concatenate([kinds[..., None], members], axis=2, dtype=np.int32)
        packed[np.arange(order.shape[1]) >= counts[:, None]] = _NONE
        return Patterns(
            self._worded, packed.reshape(-1, packed.shape[1] * packed.shape[2]).view(np.uint8)
        )

    def _worded(self, packed: bytes) -> list[Reason]:
        size, reason = self._reason_bytes, self._reason
        return [
            found for at in range(0, len(packed), size) if (found := reason(packed[at : at + size]))
        ]

    def _unpacked_reason(self, packed: bytes) -> Reason | None:
        """From its kind and its inputs, the most harmful first, as int32 padded with _NONE.

        Answers share it, so it must not be changed.
        """
        kind, *members = np.frombuffer(packed, np.int32).tolist()
        if kind == _NONE:
            return None
        return self._reasons.word(tuple(at for at in members if at != _NONE), KINDS[kind])

    def _blamed(self, scores: Scores, points: Floats) -> Floats:
        return np.where(self.kinds.at_best(scores.X, scores.raw, points < 0), 0.0, points)

    @cached_property
    def _against_approved(self) -> Explainer:
        """Shapley values against the reference rows that pass, or else the best tenth."""
        reference = np.array(self._model.reference)
        probability = self._model.probability(reference)
        passed = ~self._strategy.too_risky(probability)
        best = passed if passed.any() else probability <= np.quantile(probability, 0.1)
        return self._model.explainer(reference[best], often=True)
