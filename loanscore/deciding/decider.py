"""From parsed applications to decisions and explanations. Every interface comes through here."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.deciding.reasons import MOST_REASONS, Reasons, Wording
from loanscore.deciding.screen import DECISIONS, Screen
from loanscore.deciding.value_kinds import States
from loanscore.registry.version import Version
from loanscore.scoring.scorer import Explainer

_NOTICEABLE = 0.5
"""Points. A decline whose worst factor costs less is compared with approved loans instead."""


@dataclass(frozen=True)
class Scores:
    raw: Floats
    probability: Floats
    score: Floats
    """Not yet rounded."""
    decision: Array
    """Positions in DECISIONS."""
    flags: Array


class Decider:
    """One model of one version, under one cutoff and one wording."""

    def __init__(
        self,
        version: Version,
        *,
        model: str | None = None,
        cutoff: float | None = None,
        wording: Mapping[str, Wording] | None = None,
    ) -> None:
        self.version = version
        self.schema = version.schema
        self.name = model or version.champion
        self.model = version.model(self.name)
        self.cutoff = self.model.cutoff if cutoff is None else cutoff
        self.screen = Screen(version.schema, version.policy)
        self.reasons = Reasons(version.schema, version.wording, wording or {})
        self._states = States(version.schema, self.model)
        self._scale = version.policy.scale

    def decide(self, X: Floats) -> Scores:
        """Score parsed rows. New categories in `X` are pooled or blanked in place."""
        flags = self.screen.apply(X)
        raw = self.model.raw(X)
        log_odds, probability = self.model.calibration.apply(raw)
        decision = _verdict(probability, self.cutoff, flags[:, -1])
        return Scores(raw, probability, self._scale.points(log_odds), decision, flags)

    def decide_each(self, X: Floats) -> list[dict[str, Any]]:
        """An answer for each row: the steps of `decide`, finished without arrays."""
        flags, width = self.screen.apply(X).tobytes(), X.shape[1] + 1
        calibrated = self.model.calibration.apply(self.model.raw(X)).tolist()
        answers, end = [], 0
        for log_odds, probability in zip(*calibrated, strict=True):
            end += width
            answers.append(
                {
                    "version": self.version.name,
                    "model": self.name,
                    "probability": probability,
                    "score": round(self._scale.points(log_odds)),
                    "decision": DECISIONS[_verdict(probability, self.cutoff, flags[end - 1])],
                    "cutoff": self.cutoff,
                    "warnings": self.screen.warnings(flags[end - width : end]),
                }
            )
        return answers

    def decide_one(self, X: Floats) -> dict[str, Any]:
        return self.decide_each(X)[0]

    @cached_property
    def base_score(self) -> float:
        log_odds = self.model.calibration.apply(np.array([self.model.base]))[0, 0]
        return self._scale.points(float(log_odds))

    def points(self, X: Floats, scores: Scores) -> Floats:
        """Each input's points. With `base_score`, a row's add up to its score."""
        slope = self._scale.factor * self.model.calibration.chord(self.model.base, scores.raw)
        return self.model.shapley(X) * slope[:, None] + 0.0

    def reasons_for(self, row: Floats, points: Floats, probability: float) -> list[dict[str, Any]]:
        harms = self.reasons.harm(points)
        declined = probability >= self.cutoff
        if declined and (not harms or harms[0][0] > -_NOTICEABLE):
            harms = self.reasons.harm(-self._against_approved(row[None])[0]) or harms
        chosen = [members for cost, members in harms if cost < 0][:MOST_REASONS]
        if declined and not chosen:  # No reference row does better: name what helped least.
            chosen = [harms[0][1] if harms else [int(self.model.encoding.columns[0])]]
        return [self.reasons.word(m, self._states.of(m[0], row[m[0]])) for m in chosen]

    def reasons_each(self, X: Floats, scores: Scores) -> list[list[dict[str, Any]]]:
        rows = zip(X, self.points(X, scores), scores.probability, strict=True)
        return [self.reasons_for(*row) for row in rows]

    def explain_one(self, X: Floats, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """What `/explain` adds to an answer."""
        scores = self.decide(X)
        points = self.points(X, scores)[0]
        names = self.schema.names
        scored = sorted(self.model.encoding.columns.tolist(), key=points.__getitem__)
        return {
            "base_score": self.base_score,
            "contributions": [
                {"feature": names[at], "value": inputs[names[at]], "points": float(points[at])}
                for at in scored
            ],
            "reasons": self.reasons_for(X[0], points, scores.probability[0]),
            "exact": self.model.scorer.exact,
        }

    def warm(self) -> None:
        """Compile, or fetch from the cache, every kernel that this model will need."""
        self.explain_one(*self.schema.parse_one(self.schema.example()))

    @cached_property
    def _against_approved(self) -> Explainer:
        """Shapley values against the reference rows that pass, or else the best tenth."""
        reference = np.array(self.model.reference)
        probability = self.model.probability(reference)
        passed = probability < self.cutoff
        best = passed if passed.any() else probability <= np.quantile(probability, 0.1)
        return self.model.explainer(reference[best])


def _verdict(probability: Any, cutoff: float, referred: Any) -> Any:
    """The position in DECISIONS, for one row or for an array of them."""
    return (probability >= cutoff) * (1 - referred) + 2 * referred
