"""How one name is read for formulas: as a number, as a date or as text.

A name has one reading, whichever formulas use it and in whatever order. So no clause can change
what another clause sees.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields
from difflib import get_close_matches
from functools import lru_cache

from loanscore.formulas.facts import LabelledField, label_key
from loanscore.formulas.formula import (
    FieldUse,
    IsAmong,
    IsUnseen,
    Literal,
    ReadDay,
    ReadNumber,
    Scope,
)
from loanscore.formulas.machine import Instruction, Op
from loanscore.schema.field_parts import ReadingRules
from loanscore.schema.fields import (
    NEW_CATEGORY,
    NO,
    YES,
    CategoryField,
    DateField,
    Field,
    NumberField,
    category_key,
)
from loanscore.values.notation import STORED_NUMBER
from loanscore.values.numbers import BLANK_WORDS, DAYS_IN, is_blank, read_amount
from loanscore.values.spellings import word_key

_FLAG_WORDS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
_MOST_CACHED_TEXTS = 1024
_FIRST_WORD_CODE = -1e29
_WORD_CODE_STEP = -1e20
"""Words among numbers are given codes that are far from any amount, and from each other."""


class Reading(ABC):
    field: Field
    """What parses the name's values."""
    is_coarser_in_model = False
    """Whether the name is an input whose column in the model's row tells too little."""

    @abstractmethod
    def gap_codes(self) -> Sequence[float]:
        """The parsed values that stand for no real value."""

    @abstractmethod
    def matching(self, values: Sequence[Literal]) -> list[float]:
        """The parsed values that are equal to any of these."""

    def hidden_codes(self, listed: Sequence[float]) -> list[float]:
        """The parsed values that are gaps even to a comparison with the `listed` ones."""
        return [code for code in self.gap_codes() if code not in listed]

    def mistakes(self, use: FieldUse) -> Iterator[str]:
        """Why a use of the name is unlikely to do what its writer meant."""
        if isinstance(use, IsAmong):
            for value in use.values:
                if not self.matching([value]):
                    yield (
                        f"{use.name} is never equal to {value!r}, since it is read as a "
                        f"{self.field.kind}. To test for a gap, use missing({use.name})."
                    )


class NumberReading(Reading):
    field: NumberField

    def __init__(
        self, field: NumberField, more_codes: Sequence[float], word_codes: Iterable[float]
    ):
        self.field = field
        self._word_codes = list(word_codes)
        self._codes = [*field.reading.codes, *map(field.parse, more_codes), *self._word_codes]

    def gap_codes(self) -> Sequence[float]:
        return self._codes

    def hidden_codes(self, listed: Sequence[float]) -> list[float]:
        """Equality sees a bureau's code. A word such as `none` is a gap unless it is asked for."""
        blank_codes = [code for word, code in self.field.reading.words if word in BLANK_WORDS]
        return [c for c in blank_codes if c in self._word_codes and c not in listed]

    def matching(self, values: Sequence[Literal]) -> list[float]:
        return _parsed(self.field, [float(v) if isinstance(v, bool) else v for v in values])


class DateReading(Reading):
    is_coarser_in_model = True

    def __init__(self, field: DateField) -> None:
        self.field = field

    def gap_codes(self) -> Sequence[float]:
        return ()

    def matching(self, values: Sequence[Literal]) -> list[float]:
        return _parsed(self.field, values)

    def mistakes(self, use: FieldUse) -> Iterator[str]:
        if isinstance(use, ReadNumber):
            yield f"{use.name} is used both as a date and as a number."
        yield from super().mistakes(use)


class TextReading(Reading):
    field: CategoryField

    def __init__(self, known: CategoryField, comparisons: Iterable[Sequence[Literal]]) -> None:
        """`known` is the model's input, or else a field with no categories."""
        self._known = known
        spellings = [text for values in comparisons for text in self._spellings(values)]
        labels = {label_key(text): text for text in spellings if not self._is_category(text)}
        self.is_coarser_in_model = bool(labels)
        self.field = known
        if labels:
            own = {member.name: getattr(known, member.name) for member in fields(known)}
            self.field = LabelledField(**own, labels=tuple(labels.values()))
        self._blank_codes = [
            self.field.parse(label) for label in labels.values() if math.isnan(known.parse(label))
        ]

    def gap_codes(self) -> Sequence[float]:
        return self._blank_codes

    def matching(self, values: Sequence[Literal]) -> list[float]:
        return _parsed(self.field, self._spellings(values))

    def _is_category(self, text: str) -> bool:
        return 0 <= self._known.parse(text) < len(self._known.categories)

    def _spellings(self, values: Sequence[Literal]) -> list[str]:
        """The texts that a sent value may have, and still be one of these values."""
        texts = [value if isinstance(value, str) else _as_text(value) for value in values]
        keys = {category_key(text) for text in texts}
        is_flag = keys - BLANK_WORDS <= _FLAG_WORDS.keys()
        spellings = []
        for text in texts:
            # In a table, `n/a` and its like are gaps before any formula sees them.
            if is_blank(text) and not self._is_category(text):
                continue
            spellings.append(text)
            if is_flag and not self._is_category(text):
                spellings += next((words for words in (YES, NO) if category_key(text) in words), ())
            spellings += self._with_and_without_unit(text)
        return spellings

    def _with_and_without_unit(self, text: str) -> list[str]:
        """`60 months` may be sent as 60, and 60 may mean a category that is called `60 months`."""
        count = _count_of_time(text)
        if count is not None:
            return [count]
        return [own for own in self._known.categories if _count_of_time(own) == category_key(text)]

    def mistakes(self, use: FieldUse) -> Iterator[str]:
        yield from super().mistakes(use)
        if not isinstance(use, IsAmong):
            return
        # A category that training never saw may be meant, unless it is nearly one that it did.
        categories = {category_key(own): own for own in self._known.categories}
        for label in use.values:
            if not isinstance(label, str) or any(map(str.isdigit, label)):
                continue
            if self._known.parse(label) == NEW_CATEGORY:
                for nearest in get_close_matches(category_key(label), categories, 1, cutoff=0.75):
                    yield (
                        f"{use.name} has no category {label!r}. "
                        f"The nearest is {categories[nearest]!r}."
                    )


def reading_of(name: str, uses: Sequence[FieldUse], scope: Scope) -> Reading:
    """A field is read as training read it. Any other name is read as its uses suggest."""
    known = scope.known(name)
    comparisons = [use.values for use in uses if isinstance(use, IsAmong)]
    codes = scope.codes(name)
    if isinstance(known, NumberField):
        return NumberReading(known, codes, word_codes=())
    if isinstance(known, DateField):
        return DateReading(known)
    if isinstance(known, CategoryField):
        return TextReading(known, comparisons)

    if any(isinstance(use, ReadDay) for use in uses):
        return DateReading(DateField(name=name))
    texts = [value for values in comparisons for value in values if isinstance(value, str)]
    is_calculated_with = any(isinstance(use, ReadNumber) for use in uses)
    if is_calculated_with or (not texts and (comparisons or codes)):
        return _number_with_words(name, texts, codes, is_the_term=scope.is_the_term(name))
    return TextReading(CategoryField(name=name), comparisons)


def _number_with_words(
    name: str, texts: Sequence[str], codes: Sequence[float], *, is_the_term: bool
) -> NumberReading:
    """A number that is also compared with texts: durations give it a unit, and words get codes."""
    amounts = {text: read_amount(text) for text in texts}
    periods = [amount.unit for amount in amounts.values() if amount and amount.unit in DAYS_IN]
    words = {word_key(text) for text, amount in amounts.items() if not (amount or is_blank(text))}
    word_codes = {
        word: _FIRST_WORD_CODE + at * _WORD_CODE_STEP
        for at, word in enumerate(sorted(words - _FLAG_WORDS.keys()))
    }
    unit = min(periods, key=DAYS_IN.__getitem__) if periods else ""
    if is_the_term:
        unit = NumberField(name=name).counted_period or "months"
    rules = ReadingRules(unit=unit, words=tuple((_FLAG_WORDS | word_codes).items()))
    return NumberReading(NumberField(name=name, reading=rules), codes, word_codes.values())


def instructions_for(use: FieldUse, reading: Reading, column: int) -> list[Instruction]:
    """What the machine must do for one use of a name, whose values are in this column."""
    if isinstance(use, ReadNumber) and not isinstance(reading, NumberReading):
        return [Instruction(Op.CONSTANT, math.nan)]
    if isinstance(use, IsUnseen):
        is_new = [Instruction(Op.CONSTANT, NEW_CATEGORY), Instruction(Op.EQUAL)]
        return [Instruction(Op.COLUMN, column), *is_new]
    listed = reading.matching(use.values) if isinstance(use, IsAmong) else None
    codes = reading.gap_codes() if listed is None else reading.hidden_codes(listed)
    instructions = [Instruction(Op.COLUMN, column)]
    instructions += [Instruction(Op.GAP_IF_EQUAL, code) for code in codes]
    if listed is not None:
        instructions.append(Instruction(Op.ONE_OF, len(listed)))
        instructions += [Instruction(Op.CONSTANT, value) for value in listed]
    elif not isinstance(use, ReadNumber | ReadDay):
        instructions.append(Instruction(Op.IS_GAP))
    return instructions


def _parsed(field: Field, values: Sequence[Literal]) -> list[float]:
    """Those of the values that the field can read, and that are no gaps. Each is given once."""
    parsed = set()
    for value in values:
        with suppress(ValueError):
            parsed.add(float(field.parse(value, STORED_NUMBER)))
    return sorted(number for number in parsed if not math.isnan(number))


def _as_text(value: float | bool) -> str:
    return str(value) if isinstance(value, bool) else f"{value:.15g}"


@lru_cache(maxsize=_MOST_CACHED_TEXTS)
def _count_of_time(text: str) -> str | None:
    """`60` for `60 months`, and None for a text that is no plain duration."""
    amount = read_amount(text)
    if not amount or amount.unit not in DAYS_IN or amount.open_ended or amount.ambiguous:
        return None
    return _as_text(next(iter(amount.readings.values())))
