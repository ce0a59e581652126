"""An application's reasons: those of the strategy's findings first, and then the model's."""

from functools import lru_cache

import numpy as np

from loanscore.arrays import Array, Bools, Floats, kernel
from loanscore.deciding.answer_columns import Patterns
from loanscore.deciding.explanations import MOST_REASONS, NOTHING, Explanations
from loanscore.deciding.phrasebook import Phrasebook, Reason
from loanscore.deciding.value_kinds import KINDS
from loanscore.strategy.judge import Judge, Judgement
from loanscore.strategy.strategy import DECLINE, REFER

_FINDING = -2
_NOT_ASKED_FOR = -3


class Reasons:
    """So that a million applications need no loop in Python, reasons are chosen as integers.

    Each application gets MOST_REASONS *slots*, and each slot is a few integers that are one of:

    - the kind of value and then the inputs, for one of the model's key factors;
    - _FINDING and then the finding's place in the policy;
    - NOTHING, for an unused slot;
    - _NOT_ASKED_FOR, in an application whose answer is to have no reasons.

    Slots are put into words only when the answers are written, and each distinct one only once.
    """

    def __init__(self, judge: Judge, explanations: Explanations, phrasebook: Phrasebook) -> None:
        self._policy = judge.policy
        self._explanations = explanations
        self._phrasebook = phrasebook
        self._fields_behind = judge.rulebook.fields_behind()
        findings = judge.policy.findings
        self._decision_of_finding = np.array([finding.then for finding in findings], np.int64)
        self._has_text = np.array([finding.text is not None for finding in findings])
        self._slot_width = 1 + max(map(len, phrasebook.factors))
        self._slot_bytes = self._slot_width * np.dtype(np.int32).itemsize
        self._reason_in = lru_cache(maxsize=4096)(self._worded_slot)

    def of(self, judgement: Judgement, points: Floats | None = None) -> Patterns:
        """Every application's reasons. `points` are worked out unless they are given."""
        return self._as_column(self._slots(judgement, points))

    def of_some(self, judgement: Judgement, wanted: Bools) -> Patterns:
        """The reasons of the wanted applications. The others' answers will have none."""
        if wanted.all():
            return self.of(judgement)
        slots = self._new_slots(len(wanted), _NOT_ASKED_FOR)
        slots[wanted] = self._slots(judgement.take(np.flatnonzero(wanted)), points=None)
        return self._as_column(slots)

    def of_the_model_alone(self, judgement: Judgement) -> Patterns:
        return self._as_column(self._models_slots(judgement, points=None))

    def _slots(self, judgement: Judgement, points: Floats | None) -> Array:
        models_slots = self._models_slots(judgement, points)
        if not self._has_text.any():
            return models_slots
        # A decline is given the model's reasons only if its score had a part in it. Any other
        # answer is given them to show what held its score back.
        score_played_a_part = self._policy.score_played_a_part(judgement.cases, judgement.found)
        has_decisive_gap = judgement.cases.rests_on_a_gap
        is_declined = judgement.decision == DECLINE
        models_slots[is_declined & ~(score_played_a_part & ~has_decisive_gap)] = NOTHING
        return _with_findings_first(
            models_slots, judgement.found, is_declined, self._decision_of_finding, self._has_text
        )

    def _models_slots(self, judgement: Judgement, points: Floats | None) -> Array:
        if points is None:
            points = self._explanations.points(judgement.assessment)
        columns, kinds = self._explanations.key_factors(judgement.assessment, points)
        factor_count = kinds.shape[1]
        slots = self._new_slots(len(points), NOTHING)
        slots[:, :factor_count, 0] = kinds
        slots[:, :factor_count, 1:] = columns
        # Unused slots are made alike, so that more applications share a pattern.
        slots[slots[:, :, 0] == NOTHING] = NOTHING
        return slots

    def _new_slots(self, row_count: int, filling: int) -> Array:
        return np.full((row_count, MOST_REASONS, self._slot_width), filling, np.int32)

    def _as_column(self, slots: Array) -> Patterns:
        one_row_each = slots.reshape(len(slots), MOST_REASONS * self._slot_width)
        return Patterns(self._worded, one_row_each.view(np.uint8))

    def _worded(self, slots: bytes) -> list[Reason] | None:
        reasons = []
        for start in range(0, len(slots), self._slot_bytes):
            worded = self._reason_in(slots[start : start + self._slot_bytes])
            if worded == _NOT_ASKED_FOR:
                return None
            if not isinstance(worded, int):
                reasons.append(worded)
        return reasons

    def _worded_slot(self, slot: bytes) -> Reason | int:
        """The slot's reason, which answers share. For a slot with none, its first integer."""
        first, *rest = map(int, np.frombuffer(slot, np.int32))
        if first in (NOTHING, _NOT_ASKED_FOR):
            return first
        if first == _FINDING:
            finding = self._policy.findings[rest[0]]
            features = self._fields_behind.get(finding.code, [])
            return Reason(code=finding.code, text=str(finding.text), features=features)
        columns = tuple(column for column in rest if column != NOTHING)
        return self._phrasebook.reason(columns, KINDS[first])


@kernel
def _with_findings_first(
    models_slots: Array,
    found: Bools,
    is_declined: Bools,
    decision_of_finding: Array,
    has_text: Bools,
) -> Array:
    """Fill each application's slots with its findings, and any that are left with the model's.

    A decline gives only the findings that decline, and any other answer only those that refer.
    `found` has the shape (findings, rows), and the slots (rows, MOST_REASONS, integers).
    """
    slots = np.full_like(models_slots, NOTHING)
    slot_count = slots.shape[1]
    for row in range(len(slots)):
        wanted = DECLINE if is_declined[row] else REFER
        used = 0
        for finding in range(len(found)):
            is_reason = has_text[finding] and decision_of_finding[finding] == wanted
            if is_reason and found[finding, row] and used < slot_count:
                slots[row, used, 0] = _FINDING
                slots[row, used, 1] = finding
                used += 1
        slots[row, used:] = models_slots[row, : slot_count - used]
    return slots
