"""Tell from a column's name and cells whether it holds numbers, categories or dates."""

import re
from collections import Counter

import numpy as np

from loanscore.arrays import Floats
from loanscore.names import fold, words
from loanscore.schema.field_parts import ReadingRules, TrainingStatistics
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField, category_key
from loanscore.tables.cells import Column
from loanscore.values.dates import read_date
from loanscore.values.numbers import BLANK_WORDS, DAYS_IN, Written, read_amount, read_bound
from loanscore.values.spellings import loose_key
from loanscore_training.data.category_order import in_order
from loanscore_training.data.unusable import MONEY

_DATE_WORDS = {"date", "dt", "dob", "vintage", "yyyymm", "yyyymmdd", "timestamp", "period"}
_EVENTS = {"opened", "issued", "applied", "approved", "originated", "joined", "started", "born"}
_EVENTS |= {"created", "registered", "closed", "since", "earliest", "datum", "fecha"}
_CODE_WORDS = {"code", "cd", "cod", "codigo", "código", "kod", "kode", "type", "typ", "tipo", "id"}
_CODE_WORDS |= {"category", "cat", "categoria", "kategorie", "sic", "naics", "mcc"}
_UNORDERED = {"purpose", "product", "region", "state", "province", "county", "city", "branch"}
_UNORDERED |= {"channel", "sector", "industry", "occupation", "profession", "dealer", "segment"}
_COUNTS = {"num", "n", "count", "cnt", "nb", "months", "years", "days", "of", "in", "at", "per"}
_MOST_LEVELS = 250


def blank_field(name: str, column: Column, *, kind: str | None, typed_category: bool) -> Field:
    """A field that can read the column. `kind` is what the lender declared, if anything."""
    if kind == "date":
        return DateField(name=name)
    if kind == "category":
        return _categories(name, column)
    if column.plain is None:
        return _of_text(name, column, number=kind == "number")
    present = column.plain[~np.isnan(column.plain)]
    if not kind and _digits_are_dates(name, present):
        return DateField(name=name)
    if not kind and _are_codes(name, column, present, typed_category):
        return _categories(name, column)
    return NumberField(name=name)


def _of_text(name: str, column: Column, *, number: bool) -> Field:
    counts = column.counts
    filled = [text for text in counts if fold(text) not in BLANK_WORDS]
    probe = filled[:: max(len(filled) // 2000, 1)]
    rows = sum(counts[text] for text in probe)
    if (
        not number
        and probe
        and sum(counts[text] for text in probe if read_date(text)) >= 0.9 * rows
    ):
        return DateField(name=name)
    numbers = {text: written for text in probe if (written := read_amount(text))}
    if not (unit := _unit(numbers, counts)):
        numbers = {text: written for text, written in numbers.items() if not written.open_ended}
    elif unit in DAYS_IN:
        bounds = {text: read_bound(text, unit) for text in probe if text not in numbers}
        numbers |= {text: written for text, written in bounds.items() if written}
    others = {fold(text) for text in probe if text not in numbers}
    numeric_rows = sum(counts[text] for text in numbers)
    # Among a few whole numbers, `3+` or `<1` is one more level and no slip of the hand.
    banded = len(numbers) <= 20 and any(re.search(r"\d *\+|[<>] *=? *\d|\d-\d", t) for t in others)
    lone = rows - numeric_rows == 1 < len(numbers)
    few_words = len(others) <= (5 if len(numbers) > 50 else 2 if len(numbers) > 10 else 0)
    if number or (numbers and not banded and (numeric_rows >= 0.95 * rows or lone or few_words)):
        bare = [next(iter(w.readings.values())) for w in numbers.values() if not w.unit]
        # The range says whether a `45%` among bare numbers is 45 or 0.45.
        seen = TrainingStatistics(high=max(bare, default=0.0) * (not unit))
        return NumberField(name=name, reading=ReadingRules(unit=unit), seen=seen)
    return _categories(name, column)


def _unit(numbers: dict[str, Written], counts: dict[str, int]) -> str:
    """The commonest unit, if most cells have one. Months among years are kept as months."""
    units: Counter[str] = Counter()
    for text, written in numbers.items():
        units[written.unit] += counts[text]
    if units.pop("", 0) > units.total() or not units:
        return ""
    commonest = units.most_common(1)[0][0]
    return "months" if commonest == "years" and units["months"] > units["years"] / 10 else commonest


def _categories(name: str, column: Column) -> CategoryField:
    """Each category is named by its commonest spelling."""
    labels: dict[str, str] = {}
    for text, _ in Counter(column.counts).most_common():
        key = category_key(text)
        label = key if re.fullmatch(r"-?\d+\.0", text) else " ".join(text.split())
        labels.setdefault(loose_key(key), label)
    field = CategoryField(name=name, categories=tuple(sorted(labels.values(), key=category_key)))
    return in_order(field, ()) if len(labels) <= _MOST_LEVELS else field


def _are_codes(name: str, column: Column, values: Floats, typed_category: bool) -> bool:
    """Whether numbers only name categories, by the file's word, their name or their form."""
    named = words(name) or [""]
    by_name = not _COUNTS.intersection(named) and (
        bool(_CODE_WORDS & {named[0], named[-1]}) or named[-1] in _UNORDERED
    )
    if not (typed_category or by_name or not column.typed) or (values % 1).any():
        return False
    if not 2 - typed_category < len(np.unique(values)) <= _MOST_LEVELS:
        return False
    if typed_category or (by_name and not MONEY.fullmatch(named[-1])):
        return True
    padded = any(re.match(r"0\d", text) for text in column.counts)
    return padded and not _COUNTS.intersection(named) and not MONEY.search(name)


def _digits_are_dates(name: str, values: Floats) -> bool:
    if not len(values) or (values % 1).any():
        return False
    named = set(words(name))
    low, high = values.min(), values.max()
    if named & (_DATE_WORDS | {"year", "yr", "fy"}) and low >= 1900 and high <= 2100:
        return True
    timed = named & (_DATE_WORDS | _EVENTS) or words(name)[-1:] in (["on"], ["at"], ["d"])
    serial = low >= 10_000 and high < 70_000  # A spreadsheet's day numbers.
    if timed and serial and not MONEY.search(name):
        return True
    distinct = np.unique(values)
    compact = (low >= 19000101 and high <= 21001231) or (low >= 190001 and high <= 210012)
    return bool(
        compact
        and (len(distinct) > 10 or named & (_DATE_WORDS | {"month"}))
        and all(read_date(f"{value:.0f}", digits=True) for value in distinct[:500])
    )
