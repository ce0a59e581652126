"""An application's reasons: those of the strategy's findings first, and then the model's."""

from functools import cache, lru_cache
from struct import Struct
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats, kernel
from loanscore.deciding.factors import MOST_REASONS, Factors, Ranking
from loanscore.deciding.phrasebook import NOTHING, Phrasebook, Reason
from loanscore.deciding.reason_lists import ReasonLists
from loanscore.deciding.value_kinds import Kind
from loanscore.deciding.value_texts import ValueText
from loanscore.schema.applications import Applications
from loanscore.strategy.judge import Judge, Judgement
from loanscore.strategy.strategy import DECLINE, REFER
from loanscore.version.wording import VALUE

_FINDING = -2
_VALUE, _KIND, _FIRST_COLUMN = 0, 1, 2
"""The places in a slot."""
_ONE_FLOAT = Struct("d")
_MOST_CACHED_SLOTS = 4096


class _Worded(NamedTuple):
    """A slot in words."""

    reason: Reason
    unfilled: str = ""
    """If the value as it was sent may say more than the parsed one, the sentence to put it in."""
    column: int = NOTHING


class Reasons:
    """So that a million applications need little Python, reasons are chosen as numbers.

    Each application gets some *slots*, and each slot is a few floats that are one of:

    - the worst input's value, its `Kind`, and then the inputs, for one of the model's factors;
    - NOTHING, _FINDING and then the finding's place in the policy;
    - NOTHING throughout, for an unused slot.

    Each distinct slot is put into words only once.
    """

    def __init__(self, judge: Judge, factors: Factors, phrasebook: Phrasebook) -> None:
        self._policy = judge.policy
        self._factors = factors
        self._phrasebook = phrasebook
        self._fields = phrasebook.schema.fields
        self._value_texts = [ValueText(field) for field in self._fields]
        self._fields_behind = judge.rulebook.fields_behind()
        findings = judge.policy.findings
        self._decision_of_finding = np.array([finding.then for finding in findings], np.int64)
        texts = [finding.text for finding in findings]
        self._sentence_of_finding = np.array(
            [NOTHING if text is None else phrasebook.sentence_number(text) for text in texts]
        )
        self._any_finding_has_text = any(text is not None for text in texts)
        self._slot_as_bytes = np.dtype(f"V{(_FIRST_COLUMN + factors.width) * _ONE_FLOAT.size}")
        self._form = lru_cache(maxsize=_MOST_CACHED_SLOTS)(self._form_of)
        self._worded = lru_cache(maxsize=_MOST_CACHED_SLOTS)(self._worded_slot)

    def of(
        self, judgement: Judgement, applications: Applications, points: Floats | None = None
    ) -> ReasonLists:
        """Every application's reasons. `points` are worked out unless they are given."""
        return self._as_column(self._slots(judgement, points), applications)

    def of_some(
        self, judgement: Judgement, applications: Applications, wanted: Bools
    ) -> ReasonLists:
        """The reasons of the wanted applications. The others' answers will have none."""
        if wanted.all():
            return self.of(judgement, applications)
        wanted_slots = self._slots(judgement.take(np.flatnonzero(wanted)), points=None)
        slots = np.full((len(wanted), *wanted_slots.shape[1:]), float(NOTHING))
        slots[wanted] = wanted_slots
        return self._as_column(slots, applications, has_reasons=wanted)

    def key_factors(
        self, judgement: Judgement, applications: Applications, points: Floats
    ) -> ReasonLists:
        """The model's own reasons, and after them any others that count inquiries."""
        places = max(len(self._fields), MOST_REASONS)
        ranking = self._factors.principal(judgement.assessment, points, places=places)
        inquiries = [at for at, field in enumerate(self._fields) if field.wording.counts_inquiries]
        is_about_inquiries = np.isin(ranking.columns, inquiries).any(axis=2)
        is_first_about_inquiries = is_about_inquiries & (is_about_inquiries.cumsum(axis=1) == 1)
        is_named = (np.arange(places) < MOST_REASONS) | is_first_about_inquiries
        slots = _as_slots(judgement, ranking)
        slots[~is_named] = NOTHING
        return self._as_column(slots, applications)

    def all_true(
        self, judgement: Judgement, applications: Applications, points: Floats
    ) -> ReasonLists:
        """A reason for every factor, whether or not it cost points."""
        ranking = self._factors.every(judgement.assessment, points)
        return self._as_column(_as_slots(judgement, ranking), applications)

    def _slots(self, judgement: Judgement, points: Floats | None) -> Floats:
        models_slots = _as_slots(judgement, self._factors.principal(judgement.assessment, points))
        if not self._any_finding_has_text:
            return models_slots
        # A decline is given the model's reasons only if its score had a part in it. Any other
        # answer is given them to show what held its score back.
        found = self._policy.played_a_part(judgement.cases, judgement.found)
        score_played_a_part = self._policy.score_played_a_part(judgement.cases, found)
        is_declined = judgement.decision == DECLINE
        models_slots[is_declined & ~score_played_a_part] = NOTHING
        return _with_findings_first(
            models_slots,
            self._phrasebook.sentence_of,
            found,
            is_declined,
            self._decision_of_finding,
            self._sentence_of_finding,
        )

    def _as_column(
        self, slots: Floats, applications: Applications, has_reasons: Bools | None = None
    ) -> ReasonLists:
        is_used = slots[:, :, _KIND] != NOTHING
        used_slots = slots[is_used].view(self._slot_as_bytes).ravel().tolist()
        position_of_slot = {slot: at for at, slot in enumerate(dict.fromkeys(used_slots))}
        positions = np.full(is_used.shape, NOTHING)
        positions[is_used] = list(map(position_of_slot.__getitem__, used_slots))
        worded = [self._worded(slot) for slot in position_of_slot]
        reasons = [each.reason for each in worded]
        if any(each.unfilled for each in worded):
            self._fill_in_as_sent(worded, applications, reasons, positions)
        if has_reasons is None:
            has_reasons = np.ones(len(slots), np.bool_)
        return ReasonLists(reasons, positions, has_reasons)

    def _fill_in_as_sent(
        self,
        worded: list[_Worded],
        applications: Applications,
        reasons: list[Reason],
        positions: Array,
    ) -> None:
        """State values as they were sent, where that says more. It changes the last two lists."""
        column_of_position = np.array([each.column for each in worded] + [NOTHING])
        columns = column_of_position[positions]

        @cache
        def position_as_sent(position: int, sent: str) -> int:
            parsed = worded[position]
            text = self._value_texts[parsed.column].as_sent(sent)
            if not text:
                return position
            reasons.append(parsed.reason | {"text": parsed.unfilled.replace(VALUE, text)})
            return len(reasons) - 1

        for column in np.unique(columns[columns != NOTHING]).tolist():
            rows, places = np.nonzero(columns == column)
            sent_values = applications.sent(self._fields[column].name, rows)
            sent_texts = ["" if sent is None else str(sent) for sent in sent_values]
            old_positions = positions[rows, places].tolist()
            positions[rows, places] = list(map(position_as_sent, old_positions, sent_texts))

    def _worded_slot(self, slot: bytes) -> _Worded:
        """Answers share the reason, so it must not be changed."""
        (value,) = _ONE_FLOAT.unpack_from(slot)
        form, unfilled, column = self._form(slot[_ONE_FLOAT.size :])
        if column == NOTHING:
            return _Worded(form)
        value_text = self._value_texts[column]
        reason: Reason = form | {"text": form["text"].replace(VALUE, value_text.of(value))}
        if value_text.may_hide_the_value(value):
            return _Worded(reason, unfilled, column)
        return _Worded(reason)

    def _form_of(self, slot_without_value: bytes) -> _Worded:
        """A reason before its value is filled in. It has a `column` only if it states a value."""
        kind, *numbers = np.frombuffer(slot_without_value).astype(int).tolist()
        if kind == _FINDING:
            finding = self._policy.findings[numbers[0]]
            features = self._fields_behind.get(finding.code, [])
            return _Worded(Reason(code=finding.code, text=str(finding.text), features=features))

        columns = [number for number in numbers if number != NOTHING]
        worst = columns[0]
        reason = self._phrasebook.reason(columns, Kind(kind))
        unfilled = reason["text"]
        # An unknown category is scored as a gap, but it would be untrue to say that none was given.
        if kind == Kind.MISSING and self._fields[worst].kind == "category":
            unfilled = self._phrasebook.plain_sentence(worst)
        return _Worded(reason, unfilled, worst) if VALUE in unfilled else _Worded(reason)


def _as_slots(judgement: Judgement, ranking: Ranking) -> Floats:
    return _models_slots(judgement.assessment.X, ranking.columns, ranking.kinds)


@kernel
def _models_slots(X: Floats, columns: Array, kinds: Array) -> Floats:
    """A ranking as slots, in the shape (rows, places, floats)."""
    row_count, places, width = columns.shape
    slots = np.full((row_count, places, _FIRST_COLUMN + width), float(NOTHING))
    for row in range(row_count):
        for place in range(places):
            if kinds[row, place] != NOTHING:
                slots[row, place, _VALUE] = X[row, columns[row, place, 0]]
                slots[row, place, _KIND] = kinds[row, place]
                for position in range(width):
                    slots[row, place, _FIRST_COLUMN + position] = columns[row, place, position]
    return slots


@kernel
def _with_findings_first(
    models_slots: Floats,
    sentence_of_value: Array,
    found: Bools,
    is_declined: Bools,
    decision_of_finding: Array,
    sentence_of_finding: Array,
) -> Floats:
    """Fill each application's slots with its findings, and any that are left with the model's.

    A decline gives only the findings that decline, and any other answer only those that refer. A
    reason is passed over if an earlier one has its sentence. `found` is (findings, rows).
    """
    slots = np.full_like(models_slots, NOTHING)
    slot_count = slots.shape[1]
    said = np.empty(slot_count, np.int64)
    for row in range(len(slots)):
        wanted = DECLINE if is_declined[row] else REFER
        used = 0
        for finding in range(len(found)):
            sentence = sentence_of_finding[finding]
            is_reason = sentence != NOTHING and decision_of_finding[finding] == wanted
            if not (is_reason and found[finding, row]) or used == slot_count:
                continue
            if sentence not in said[:used]:
                slots[row, used, _KIND] = _FINDING
                slots[row, used, _FIRST_COLUMN] = finding
                said[used] = sentence
                used += 1
        for slot in models_slots[row]:
            if slot[_KIND] == NOTHING or used == slot_count:
                break
            sentence = sentence_of_value[int(slot[_FIRST_COLUMN]), int(slot[_KIND])]
            if sentence not in said[:used]:
                slots[row, used] = slot
                said[used] = sentence
                used += 1
    return slots
