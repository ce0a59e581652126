"""Turn whatever was sent for a number field into a float, by what training learnt of the field."""

import math
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from numbers import Real

import numpy as np

from loanscore.errors import quoted
from loanscore.messages import Message
from loanscore.names import words
from loanscore.schema.field_parts import ReadingRules, TrainingStatistics
from loanscore.schema.remedies import SEND_A_NUMBER, WRITE_ONE_READING
from loanscore.values.notation import AmbiguousValue, Notation
from loanscore.values.numbers import (
    BLANK_WORDS,
    DAYS_IN,
    LARGEST,
    Written,
    in_unit,
    period_of,
    read_amount,
    read_bound,
)
from loanscore.values.spellings import LONGEST_VALUE, by_loose_key, loose_key, word_key

_MOST_CACHED_TEXTS = 1024
_LONGEST_CACHED_TEXT = 32
_LARGEST_FRACTION = 1.5
"""A field whose values go no higher than this was trained on fractions, and not on percentages."""
_MOST_YEARS = 50
_MOST_TYPICAL_YEARS = 15
_MOST_MONTHS = 1200
_NEVER_SEEN = TrainingStatistics()


class NumberParser:
    """Parses the values of one number field. A bad value raises ValueError."""

    def __init__(self, name: str, reading: ReadingRules, seen: TrainingStatistics) -> None:
        self._reading = reading
        self._seen = seen
        self._moved_codes = dict(reading.moved)
        self._word_values = dict.fromkeys(reading.strays, math.nan) | dict(reading.words)
        self._loose_word_values = by_loose_key(self._word_values)
        self._is_flag = (seen.low, seen.high) == (0, 1) or ("true", 1.0) in reading.words
        self._named_period = _period_named_in(name)
        self.counted_period = _counted_period(name, reading.unit)
        """The period that the field counts, if its unit or its name leaves no doubt of that."""
        # Callers send texts such as "36 months" again and again.
        self._parse_short_text = lru_cache(_MOST_CACHED_TEXTS)(self._parse_text)

    def parse(self, value: object, notation: Notation) -> float:
        if value is None:
            return math.nan
        if type(value) is str and len(value) <= _LONGEST_CACHED_TEXT:
            return self._parse_short_text(value, notation)
        if type(value) is float or type(value) is int:
            return self._parse_number(value)
        if isinstance(value, str) and len(value) <= LONGEST_VALUE:
            return self._parse_text(value, notation)
        if isinstance(value, np.float16 | np.float32):
            # A narrow float goes by way of its text, so that 43.2 stays 43.2.
            return self._parse_number(float(str(value)))
        if isinstance(value, Real | Decimal) and not isinstance(value, bool):
            return self._parse_number(float(value))
        return self._parse_flag(value)

    def _parse_number(self, number: float) -> float:
        if -LARGEST < number < LARGEST:
            return self._moved_codes.get(number, number)
        # Training may have met infinity so often that it became one of the field's words.
        if type(number) is float and not math.isnan(number) and str(number) in self._word_values:
            return self._word_values[str(number)]
        raise ValueError("must be a finite number, smaller than 1e30")

    def _parse_text(self, text: str, notation: Notation) -> float:
        word = word_key(text)
        if word in self._word_values:
            return self._word_values[word]
        if written := self._amount_in(text):
            number = written.readings[self._decimal_mark(written, text, notation)]
            return self._parse_number(self._in_own_unit(number, written.unit, text))
        if (known := self._loose_word_values.get(loose_key(word))) is not None:
            return known
        # "NaN" in JSON means that a calculation failed upstream, so it is refused. In a table it
        # is a gap, and has been removed already.
        if word != "nan" and word in BLANK_WORDS:
            return math.nan
        return self._parse_flag(text)

    def _parse_flag(self, value: object) -> float:
        """Read true or false, in a field of ones and zeros. No other reading is left to try."""
        if self._is_flag:
            word = str(value).lower()
            if word in ("false", "true"):
                return float(word == "true")
        raise ValueError(Message(f"{quoted(value)} is not a number", SEND_A_NUMBER))

    def _amount_in(self, text: str) -> Written | None:
        """A bound such as `< 1 year` is an amount only in a field that is known to count time."""
        written = read_amount(text)
        if self.counted_period:
            return written or read_bound(text, self.counted_period)
        if written and written.open_ended:
            return None
        return written

    def _decimal_mark(self, written: Written, text: str, notation: Notation) -> str:
        """The mark to read a number by: its column's, or else the one that training suggests."""
        readings = written.readings
        if notation.decimal:
            if notation.decimal not in readings:
                mark_name = "point" if notation.decimal == "." else "comma"
                raise ValueError(
                    f"{quoted(text)} is not a number under the decimal {mark_name} that its "
                    "column uses"
                )
            return notation.decimal
        if written.ambiguous:
            return self._likelier_mark(written, text, notation)
        # No slip of the hand puts both marks in their places, as in `1.250,50`.
        may_be_a_slip = "." not in readings and not {".", ","} <= set(written.digits)
        if may_be_a_slip and self._seen.whole and not self._is_usual(readings[","]):
            raise ValueError(f"{quoted(text)} looks mistyped; write it as a plain number")
        return next(iter(readings))

    def _likelier_mark(self, written: Written, text: str, notation: Notation) -> str:
        """Choose between the two readings of a text such as `1,200`."""
        readings = written.readings
        own_mark = "," if "," in written.digits else "."
        expected_mark = notation.decimal_elsewhere
        # A field that only a rule names has the usual mark by default, which proves nothing.
        point_is_in_doubt = notation.semicolons and own_mark == "." and self._seen == _NEVER_SEEN
        if not (expected_mark or point_is_in_doubt):
            expected_mark = self._mark_known_from_training(own_mark)
        fitting_marks = [mark for mark, number in readings.items() if self._seen.fits(number)]
        if len(fitting_marks) == 1:
            if expected_mark in (None, fitting_marks[0]):
                return fitting_marks[0]
        elif expected_mark:
            return expected_mark
        elif not fitting_marks and own_mark == "." and not point_is_in_doubt:
            return own_mark
        doubt = f"{quoted(text)} could be {readings['.']:g} or {readings[',']:g}"
        raise AmbiguousValue(Message(doubt, WRITE_ONE_READING))

    def _mark_known_from_training(self, own_mark: str) -> str | None:
        """The training table's decimal mark, if that table shows what `own_mark` stands for."""
        wrote_fractions_so = own_mark == self._reading.decimal and not self._seen.whole
        if self._reading.grouped or wrote_fractions_so:
            return self._reading.decimal
        return None

    def _is_usual(self, number: float) -> bool:
        """Zero and the codes are usual too, though they are not of the amounts' size."""
        is_code = number in self._reading.codes or number in self._moved_codes
        return number == 0 or is_code or bool(self._seen.fits(number))

    def _in_own_unit(self, number: float, unit: str, text: str) -> float:
        """Convert a number from the unit that it was written in to the field's own."""
        own_unit = self._reading.unit
        if unit == "%" and not own_unit:
            return self._from_percentage(number, text)
        if unit in DAYS_IN:
            own_period = own_unit or self._named_period
            if own_period in DAYS_IN:
                return in_unit(number, unit, own_period)
            if not own_unit and unit != self.likely_period():
                raise ValueError(
                    f"{quoted(text)} may not be in this field's unit, which training did not "
                    "state; send a plain number, on the training table's scale"
                )
        if unit and own_unit and unit != own_unit:
            raise ValueError(f"{quoted(text)} is not in this field's unit, which is {own_unit}")
        return number

    def _from_percentage(self, percentage: float, text: str) -> float:
        """Put a percentage on the scale of a field that was trained on bare numbers."""
        seen = self._seen
        if seen.low >= seen.high:
            return percentage
        fraction = percentage / 100
        if fraction < seen.low / 2 and seen.low <= percentage <= seen.high:
            return percentage
        largest = seen.sizes[1] if seen.sizes else seen.largest_size
        if largest <= _LARGEST_FRACTION:
            return float(f"{fraction:.15g}")
        if 0 < abs(seen.typical) < 1:
            raise ValueError(
                f"{quoted(text)} could be {percentage:g} or {fraction:g} in this field; send a "
                "plain number, on the training table's scale"
            )
        return percentage

    def likely_period(self) -> str:
        """Guess from their range what the field's bare numbers count."""
        seen = self._seen
        # Terms in months come in threes.
        in_threes = seen.low > 0 and seen.low % 3 == 0 and seen.high % 3 == 0
        if seen.high <= _MOST_YEARS and seen.typical <= _MOST_TYPICAL_YEARS and not in_threes:
            return "years"
        return "months" if seen.high <= _MOST_MONTHS else "days"


def _period_named_in(name: str) -> str:
    """The first period that a field's name mentions, or an empty text."""
    for word in words(name):
        if period := period_of(word):
            return period
    return ""


def _counted_period(name: str, unit: str) -> str:
    if unit:
        return unit if unit in DAYS_IN else ""
    for word_before, word in pairwise(["", *words(name)]):
        # `inquiries_6_months` counts inquiries, and not months.
        if period_of(word) and not word_before.isdigit():
            return _period_named_in(name)
    return ""
