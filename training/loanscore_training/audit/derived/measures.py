"""What one record of a list gives: its *measures*, and conditions that may hold for it.

Each is a `Term`, which has both the text of a formula and the words that a label will use.
"""

import keyword
import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.names import words
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField
from loanscore.values.dates import DAYS_IN_MONTH
from loanscore.version.wording import spoken_name
from loanscore_training.audit.derived.list_fields import ExaminedList
from loanscore_training.data.field_profiles import ordinary

_MOST_NUMBERS = 30
_MOST_DATES = 5
_MOST_KINDS = 60
_MOST_AMOUNTS = 4
_LEAST_SHARE = 0.001
"""A kind of record must make up this share of them, and leave as large a share."""
_FEWEST_OF_A_KIND = 10
_LEAST_LEVELS_OF_AN_AMOUNT = 20
_MOST_DIFFERENT = 0.1
_NO_MONEY = {"day", "days", "dpd", "months", "years", "count", "cnt", "num", "number", "score"}
_MONTHS = (1, 3, 12)
_LEAST_IN_A_PERIOD = 0.01
_MOST_IN_A_PERIOD = 0.9
_LEAST_IN_ONE_MONTH = 0.25
"""The last month is a period of its own only in a list so short that it holds this share."""
_WORDS_OF_THE_LANGUAGE = {"and", "or", "not", "in", "true", "false"}


class Term(NamedTuple):
    """Part of a formula, with the words for it in a name and in a label."""

    text: str
    slug: str
    words: str
    fields: frozenset[str] = frozenset()
    trades_sign: int = 0


ALL_TIME = Term("", "", "")


def can_be_written(label: str) -> bool:
    """Whether a formula can name a category. It cannot if the category has both kinds of quote."""
    return not ('"' in label and "'" in label)


def written_text(label: str) -> str:
    """A category as a formula must write it."""
    return f'"{label}"' if "'" in label else f"'{label}'"


def written_name(name: str) -> str:
    """A name as a formula must write it."""
    is_a_word = keyword.iskeyword(name) or name.lower() in _WORDS_OF_THE_LANGUAGE
    return name if name.isascii() and name.isidentifier() and not is_a_word else f"`{name}`"


def slug_of(text: str) -> str:
    return "_".join(words(text)) or "x"


def spoken_field(field: Field) -> str:
    """What a label calls a field. A date is called one, as in "the repaid date"."""
    said = field.wording.label or spoken_name(field.name)
    if not said[:2].isupper():
        said = said[:1].lower() + said[1:]
    if not isinstance(field, DateField):
        return said
    is_called_a_date = not {"date", "time", "day"}.isdisjoint(words(said))
    return f"the {said}" if is_called_a_date else f"the {re.sub(' (on|at)$', '', said)} date"


class Measures:
    def __init__(
        self,
        examined: ExaminedList,
        fields: Sequence[Field],
        *,
        record: str,
        applied_on: str | None,
    ) -> None:
        """`fields` are those that may be used, and `record` is what a formula calls a record."""
        self._examined = examined
        self._vocabulary = examined.vocabulary
        self._date = examined.schema.date
        self._applied_on = applied_on
        self._record = record
        fields = [field for field in fields if "`" not in field.name]
        self.numbers = [one for one in fields if isinstance(one, NumberField)][:_MOST_NUMBERS]
        self.dates = [one for one in fields if isinstance(one, DateField)][:_MOST_DATES]
        self.categories = [one for one in fields if isinstance(one, CategoryField)]
        self._is_of_kind: dict[str, Bools] = {}
        """For each kind's condition, the examined records for which it holds."""

    def periods(self) -> Iterator[Term]:
        yield ALL_TIME
        ages = self._examined.ages
        if ages is None or not self._applied_on:
            return
        since = f"{self._text(str(self._date))}, {written_name(self._applied_on)}"
        for months in _MONTHS:
            share = np.mean(ages < months * DAYS_IN_MONTH)
            least = _LEAST_IN_ONE_MONTH if months == 1 else _LEAST_IN_A_PERIOD
            if least <= share <= _MOST_IN_A_PERIOD:
                length = "month" if months == 1 else f"{months} months"
                text = f"months_between({since}) < {months}"
                yield Term(text, f"{months}m", f", in the last {length}")

    def _text(self, name: str) -> str:
        return f"{self._record}.{written_name(name)}"

    def of_field(self, field: Field) -> Term:
        vocabulary = self._vocabulary
        is_arrears = vocabulary.meaning_of(field.name) == "delinquencies"
        is_owed = vocabulary.is_about(vocabulary.records.owed, field.name)
        is_trouble = (is_arrears or is_owed) and field.kind == "number" and field.seen.high > 0
        text = self._text(field.name)
        return Term(
            text, slug_of(field.name), spoken_field(field), frozenset([field.name]), is_trouble
        )

    def spans(self) -> Iterator[Term]:
        """The days between each pair of a record's dates, from the one that is usually first."""
        values = self._examined.values
        for first, second in combinations(self.dates, 2):
            days = values[second.name] - values[first.name]
            if np.isnan(days).all():
                continue
            if self._comes_first(second, first, -days):
                first, second = second, first
            yield Term(
                f"days_between({self._text(first.name)}, {self._text(second.name)})",
                f"days_{slug_of(first.name)}_to_{slug_of(second.name)}",
                f"days from {spoken_field(first)} to {spoken_field(second)}",
                frozenset([first.name, second.name]),
            )

    def _comes_first(self, date: Field, other: Field, days_to_other: Floats) -> bool:
        """Lateness is counted from the date that was set, even if most records are early."""
        names = (date.name, other.name)
        if self._date in names:
            return date.name == self._date
        is_set, other_is_set = (name in self._examined.schema.in_advance for name in names)
        return is_set if is_set != other_is_set else bool(np.nanmedian(days_to_other) > 0)

    def _is_telling(self, holds: Bools) -> bool:
        """Whether a condition holds for some of the records, and not for nearly all."""
        fewest = max(_FEWEST_OF_A_KIND, _LEAST_SHARE * len(holds))
        return bool(fewest <= holds.sum() <= len(holds) - fewest)

    def signs(self) -> Iterator[Term]:
        for field in self.numbers:
            term = self.of_field(field)
            values = self._examined.values[field.name]
            values = values[ordinary(field, values)]
            if self._is_telling(values > 0):
                text, slug = f"{term.text} > 0", f"{term.slug}_above_0"
                yield term._replace(text=text, slug=slug, words=f"{term.words} is above 0")
            if self._is_telling(values < 0):
                text, slug = f"{term.text} < 0", f"{term.slug}_below_0"
                yield Term(text, slug, f"{term.words} is below 0", term.fields)

    def open_or_late(self) -> Iterator[Term]:
        values = self._examined.values
        in_advance = self._examined.schema.in_advance
        set_dates = [date for date in self.dates if date.name in in_advance]
        for date in self.dates:
            if date.name == self._date or date.name in in_advance:
                continue
            term = self.of_field(date)
            is_open = f"missing({term.text})"
            if self._is_telling(np.isnan(values[date.name])):
                yield Term(is_open, f"no_{term.slug}", f"{term.words} is empty", term.fields)
            for due in map(self.of_field, set_dates):
                fields = term.fields | due.fields
                text = f"days_between({due.text}, {term.text}) > 0"
                slug = f"{term.slug}_after_{due.slug}"
                yield Term(text, slug, f"{term.words} is after {due.words}", fields)
                if self._applied_on:
                    is_past = f"days_between({due.text}, {written_name(self._applied_on)}) > 0"
                    said = f"{due.words} has passed and {term.words} is empty"
                    slug = f"past_{due.slug}_no_{term.slug}"
                    yield Term(f"{is_open} and {is_past}", slug, said, fields)

    def kinds(self) -> list[Term]:
        """Conditions for the commonest categories, but none that is protected."""
        ranked = []
        for field in self.categories:
            values = self._examined.values[field.name]
            term = self.of_field(field)
            own = [
                (int((values == code).sum()), label)
                for code, label in enumerate(field.categories)
                if self._is_telling(values == code)
                and not self._examined.is_protected_kind(label)
                and can_be_written(label)
            ]
            commonest = sorted(own, key=lambda entry: -entry[0])[:_MOST_KINDS]
            for rank, (_, label) in enumerate(commonest):
                literal = written_text(label)
                text, slug = f"{term.text} == {literal}", f"{term.slug}_{slug_of(label)}"
                self._is_of_kind[text] = values == field.categories.index(label)
                ranked.append((rank, Term(text, slug, f"{term.words} is “{label}”", term.fields)))
        ranked.sort(key=lambda entry: entry[0])
        return [kind for _, kind in ranked[:_MOST_KINDS]]

    def amounts(self) -> list[Term]:
        """The numbers with the largest sums, which are most likely money."""
        sums: dict[Field, float] = {}
        for field in self.numbers:
            values = self._examined.values[field.name]
            values = values[ordinary(field, values)]
            is_varied = len(np.unique(values)) >= _LEAST_LEVELS_OF_AN_AMOUNT
            if not _NO_MONEY.isdisjoint(words(field.name)):
                continue
            # Several columns often hold all but the same figure, and one of them is enough.
            if is_varied and not any(self._are_alike(field, other) for other in sums):
                sums[field] = np.abs(values).sum()
        largest = sorted(sums, key=sums.__getitem__, reverse=True)[:_MOST_AMOUNTS]
        return [self.of_field(field) for field in largest]

    def _are_alike(self, first: Field, second: Field) -> bool:
        own, other = (np.nan_to_num(self._examined.values[one.name]) for one in (first, second))
        return bool(np.abs(own - other).sum() < _MOST_DIFFERENT * np.abs(own).sum())

    def as_paid_out(self, amount: Term, kind: Term) -> Term:
        """A bank writes payments as negative amounts, but a reason must speak of their size."""
        values = self._examined.values[min(amount.fields)][self._is_of_kind[kind.text]]
        if (values > 0).any() or not (values < 0).any():
            return amount
        return Term(
            f"-{amount.text}", f"{amount.slug}_out", f"{amount.words} paid out", amount.fields
        )
