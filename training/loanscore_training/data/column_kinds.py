"""Tell from a column's name and cells whether it holds numbers, categories or dates."""

import re
from collections import Counter

import numpy as np

from loanscore.names import fold
from loanscore.schema.field_parts import ReadingRules, TrainingStatistics
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField, category_key
from loanscore.tables.cells import Column
from loanscore.values.dates import read_date
from loanscore.values.numbers import BLANK_WORDS, DAYS_IN, Written, read_amount, read_bound
from loanscore.values.spellings import loose_key
from loanscore.version.settings import FieldKind
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.data.category_order import in_order
from loanscore_training.data.digit_kinds import MOST_LEVELS, are_codes, are_dates, are_short_dates

_TEXTS_EXAMINED = 2000
_LEAST_DATES = 0.9
_LEAST_NUMBERS = 0.95
"""Text is read as dates, or as numbers, if these shares of its rows can be."""
_MOST_BANDED_LEVELS = 20
_BAND = re.compile(r"\d *\+|[<>] *=? *\d|\d-\d")
_WORDS_ALLOWED = {50: 5, 10: 2}
"""Among more than 50 different numbers there may be 5 different words, however often they come."""
_YEARS_TO_A_MONTH = 10
"""A column of years is kept in months if it has more than one cell of months to so many."""


def blank_field(
    name: str,
    column: Column,
    vocabulary: Vocabulary,
    *,
    kind: FieldKind | None,
    typed_category: bool,
) -> Field:
    """A field that can read the column, but knows nothing of its values yet.

    `kind` is what the lender declared. `typed_category` is whether the file calls it a category.
    """
    if kind in ("date", None) and column.plain is not None:
        present = column.plain[~np.isnan(column.plain)]
        if are_short_dates("date" if kind else name, present, vocabulary):
            return DateField(name=name, short_digits=True)
    if kind == "date":
        return DateField(name=name)
    if kind == "category":
        return _category_field(name, column)
    if column.plain is None:
        return _field_of_text(name, column, declared_a_number=kind == "number")
    if kind is None:
        present = column.plain[~np.isnan(column.plain)]
        if are_dates(name, present, vocabulary):
            return DateField(name=name)
        if are_codes(name, column, present, vocabulary, typed_category=typed_category):
            return _category_field(name, column)
    return NumberField(name=name)


def _field_of_text(name: str, column: Column, *, declared_a_number: bool) -> Field:
    all_counts = column.counts
    filled = [text for text in all_counts if fold(text) not in BLANK_WORDS]
    step = max(len(filled) // _TEXTS_EXAMINED, 1)
    counts = {text: all_counts[text] for text in filled[::step]}
    if not declared_a_number and _are_mostly_dates(counts):
        return DateField(name=name)

    unit, numbers = _numbers_among(counts)
    if not declared_a_number and not _are_mostly_numbers(counts, numbers):
        return _category_field(name, column)

    # The range says whether a `45%` among bare numbers is 45 or 0.45.
    bare = [next(iter(number.readings.values())) for number in numbers.values() if not number.unit]
    highest = 0.0 if unit else max(bare, default=0.0)
    return NumberField(
        name=name, reading=ReadingRules(unit=unit), seen=TrainingStatistics(high=highest)
    )


def _are_mostly_dates(counts: dict[str, int]) -> bool:
    dated_rows = sum(count for text, count in counts.items() if read_date(text))
    return bool(counts) and dated_rows >= _LEAST_DATES * sum(counts.values())


def _numbers_among(counts: dict[str, int]) -> tuple[str, dict[str, Written]]:
    """The column's unit, and those of its texts that are numbers.

    A bound, such as `10+ years`, is a number only in a column that has a unit.
    """
    numbers = {text: number for text in counts if (number := read_amount(text))}
    unit = _unit(numbers, counts)
    if not unit:
        return unit, {text: number for text, number in numbers.items() if not number.open_ended}
    if unit in DAYS_IN:
        for text in counts:
            if text not in numbers and (bound := read_bound(text, unit)):
                numbers[text] = bound
    return unit, numbers


def _unit(numbers: dict[str, Written], counts: dict[str, int]) -> str:
    """The commonest unit, if most cells have one."""
    rows_in = Counter[str]()
    for text, number in numbers.items():
        rows_in[number.unit] += counts[text]
    bare_rows = rows_in.pop("", 0)
    if not rows_in or bare_rows > rows_in.total():
        return ""
    ((commonest, _),) = rows_in.most_common(1)
    if commonest == "years" and rows_in["months"] > rows_in["years"] / _YEARS_TO_A_MONTH:
        return "months"
    return commonest


def _are_mostly_numbers(counts: dict[str, int], numbers: dict[str, Written]) -> bool:
    """Whether the texts that are no numbers are only slips, or words such as `none`."""
    if not numbers:
        return False
    others = {fold(text) for text in counts if text not in numbers}
    # Among a few whole numbers, `3+` or `<1` is one more level and no slip of the hand.
    if len(numbers) <= _MOST_BANDED_LEVELS and any(_BAND.search(text) for text in others):
        return False

    rows = sum(counts.values())
    numeric_rows = sum(counts[text] for text in numbers)
    has_one_slip = rows - numeric_rows == 1 and len(numbers) > 1
    allowed = [words for levels, words in _WORDS_ALLOWED.items() if len(numbers) > levels]
    has_few_words = len(others) <= max(allowed, default=0)
    return numeric_rows >= _LEAST_NUMBERS * rows or has_one_slip or has_few_words


def _category_field(name: str, column: Column) -> CategoryField:
    """Each category is named by its commonest spelling."""
    labels: dict[str, str] = {}
    for text, _ in Counter(column.counts).most_common():
        key = category_key(text)
        is_whole_float = re.fullmatch(r"-?\d+\.0", text)
        label = key if is_whole_float else " ".join(text.split())
        labels.setdefault(loose_key(key), label)
    field = CategoryField(name=name, categories=tuple(sorted(labels.values(), key=category_key)))
    if len(labels) > MOST_LEVELS:
        return field
    return in_order(field, declared=())
