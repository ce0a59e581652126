"""Make many formulas from one list, each with a name and a label. No outcome is looked at.

A *measure* is something that one record gives, such as its amount or the days that it was late. A
candidate reduces a measure over the records of some *period* before the application.
"""

import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.names import name_key, words
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField
from loanscore.values.dates import DAYS_IN_MONTH
from loanscore.version.wording import spoken_name
from loanscore_training.audit.derived.list_fields import ExaminedList
from loanscore_training.data.field_profiles import ordinary

_MOST_NUMBERS = 30
_MOST_DATES = 5
_MOST_KINDS = 60
_MOST_KINDS_WITH_AMOUNTS = 24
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
_REDUCTIONS = {
    "mean": "average",
    "max": "highest",
    "min": "lowest",
    "last": "latest",
    "sum": "total",
}
_REDUCTIONS_OF_DAYS = _REDUCTIONS | {"max": "most", "min": "fewest", "last": "latest number of"}
_WORDS_OF_THE_LANGUAGE = {"and", "or", "not", "in", "true", "false"}


@dataclass(frozen=True, kw_only=True)
class Candidate:
    list_name: str
    name: str
    formula: str
    label: str
    field: str | None = None
    """The one field, other than a date, that it sums up over all of the records, if it does."""
    fields: frozenset[str] = frozenset()
    """All the record's fields that it names."""
    trades_sign: int = 0
    """1 if more of it must never help, as more debt must not, and -1 if less must never help."""
    is_of_a_kind: bool = False
    """Whether it is about one category of record."""
    is_an_age: bool = False
    """Whether it counts the days since some record."""


class _Term(NamedTuple):
    """Part of a formula, with the words for it in a name and in a label."""

    text: str
    slug: str
    words: str
    fields: frozenset[str] = frozenset()
    trades_sign: int = 0


_ALL_TIME = _Term("", "", "")


def candidates_of(
    examined: ExaminedList,
    fields: Sequence[Field],
    *,
    label: str,
    applied_on: str | None,
    amounts: Sequence[Field],
) -> list[Candidate]:
    """`fields` are those that may be used. `amounts` are the application's own sums of money.

    Of those, a debt has the direction 1, and an income -1.
    """
    return list(_Maker(examined, fields, label, applied_on, amounts).candidates())


def written_text(label: str) -> str:
    """A category as a formula must write it. It may have one kind of quote, but not both."""
    return f'"{label}"' if "'" in label else f"'{label}'"


def written_name(name: str) -> str:
    """A name as a formula must write it."""
    is_a_word = keyword.iskeyword(name) or name.lower() in _WORDS_OF_THE_LANGUAGE
    return name if name.isascii() and name.isidentifier() and not is_a_word else f"`{name}`"


def _slug(text: str) -> str:
    return "_".join(words(text)) or "x"


def _spoken(field: Field) -> str:
    """What a label calls a field. A date is called one, as in "the repaid date"."""
    said = field.wording.label or spoken_name(field.name)
    if not said[:2].isupper():
        said = said[:1].lower() + said[1:]
    if not isinstance(field, DateField):
        return said
    is_called_a_date = not {"date", "time", "day"}.isdisjoint(words(said))
    return f"the {said}" if is_called_a_date else f"the {re.sub(' (on|at)$', '', said)} date"


class _Maker:
    def __init__(
        self,
        examined: ExaminedList,
        fields: Sequence[Field],
        label: str,
        applied_on: str | None,
        amounts: Sequence[Field],
    ) -> None:
        self._examined = examined
        self._vocabulary = examined.vocabulary
        self._list = examined.schema.name
        self._date = examined.schema.date
        self._applied_on = applied_on
        self._own_amounts = amounts
        spoken_list = spoken_name(self._list)
        self._records = label or (
            spoken_list if spoken_list.endswith("s") else f"{spoken_list} records"
        )
        own_names = {applied_on, self._list, *(field.name for field in amounts)}
        initial = re.sub("[^a-z]", "", self._list.lower())[:1]
        self._record = next(
            name for name in (initial, "r", "record") if name and name not in own_names
        )

        fields = [field for field in fields if "`" not in field.name]
        self._numbers = [one for one in fields if isinstance(one, NumberField)][:_MOST_NUMBERS]
        self._dates = [one for one in fields if isinstance(one, DateField)][:_MOST_DATES]
        self._categories = [one for one in fields if isinstance(one, CategoryField)]
        self._is_of_kind: dict[str, Bools] = {}
        """For each kind's condition, the examined records for which it holds."""

    def candidates(self) -> Iterator[Candidate]:
        """The plainest come first, so that they stay where several have the same values."""
        amounts = self._amounts()
        kinds = self._kinds()
        conditions = [*self._signs(), *self._open_or_late(), *kinds]
        for period in self._periods():
            yield self._made(self._count(None, period), period)
            for measure in (*map(self._of_field, self._numbers), *self._spans()):
                for reduction in self._reductions():
                    yield self._made(self._reduced(reduction, measure, period), period)
            for term in self._movements(amounts, period):
                yield self._made(term, period)
            for condition in conditions:
                yield self._made(self._count(condition, period), period)
                yield self._made(self._percentage(condition, period), period)
            for term in self._of_amounts(amounts, kinds, period):
                yield self._made(term, period)
        for term in self._of_ages(conditions):
            yield replace(self._made(term, _ALL_TIME), is_an_age=True)

    def _made(self, term: _Term, period: _Term) -> Candidate:
        label = f"{term.words}{period.words}"
        dates = {date.name for date in self._dates}
        is_of_one_field = len(term.fields) == 1 and not term.fields & dates and not period.text
        return Candidate(
            list_name=self._list,
            name="_".join(filter(None, (_slug(self._list), term.slug, period.slug))),
            formula=term.text,
            label=label[:1].upper() + label[1:],
            field=min(term.fields) if is_of_one_field else None,
            fields=term.fields,
            trades_sign=term.trades_sign,
            is_of_a_kind=any(field.name in term.fields for field in self._categories),
        )

    def _reductions(self) -> list[str]:
        """Without a date, no record is the last."""
        return [name for name in _REDUCTIONS if name != "last" or self._date]

    def _periods(self) -> Iterator[_Term]:
        yield _ALL_TIME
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
                yield _Term(text, f"{months}m", f", in the last {length}")

    # Measures of one record.

    def _text(self, name: str) -> str:
        return f"{self._record}.{written_name(name)}"

    def _of_field(self, field: Field) -> _Term:
        vocabulary = self._vocabulary
        is_arrears = vocabulary.meaning_of(field.name) == "delinquencies"
        is_owed = vocabulary.is_about(vocabulary.records.owed, field.name)
        is_trouble = (is_arrears or is_owed) and field.kind == "number" and field.seen.high > 0
        text = self._text(field.name)
        return _Term(text, _slug(field.name), _spoken(field), frozenset([field.name]), is_trouble)

    def _spans(self) -> Iterator[_Term]:
        """The days between each pair of a record's dates, from the one that is usually first."""
        values = self._examined.values
        for first, second in combinations(self._dates, 2):
            days = values[second.name] - values[first.name]
            if np.isnan(days).all():
                continue
            if self._comes_first(second, first, -days):
                first, second = second, first
            yield _Term(
                f"days_between({self._text(first.name)}, {self._text(second.name)})",
                f"days_{_slug(first.name)}_to_{_slug(second.name)}",
                f"days from {_spoken(first)} to {_spoken(second)}",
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

    def _signs(self) -> Iterator[_Term]:
        for field in self._numbers:
            term = self._of_field(field)
            values = self._examined.values[field.name]
            values = values[ordinary(field, values)]
            if self._is_telling(values > 0):
                text, slug = f"{term.text} > 0", f"{term.slug}_above_0"
                yield term._replace(text=text, slug=slug, words=f"{term.words} is above 0")
            if self._is_telling(values < 0):
                text, slug = f"{term.text} < 0", f"{term.slug}_below_0"
                yield _Term(text, slug, f"{term.words} is below 0", term.fields)

    def _open_or_late(self) -> Iterator[_Term]:
        values = self._examined.values
        in_advance = self._examined.schema.in_advance
        set_dates = [date for date in self._dates if date.name in in_advance]
        for date in self._dates:
            if date.name == self._date or date.name in in_advance:
                continue
            term = self._of_field(date)
            is_open = f"missing({term.text})"
            if self._is_telling(np.isnan(values[date.name])):
                yield _Term(is_open, f"no_{term.slug}", f"{term.words} is empty", term.fields)
            for due in map(self._of_field, set_dates):
                fields = term.fields | due.fields
                text = f"days_between({due.text}, {term.text}) > 0"
                slug = f"{term.slug}_after_{due.slug}"
                yield _Term(text, slug, f"{term.words} is after {due.words}", fields)
                if self._applied_on:
                    is_past = f"days_between({due.text}, {written_name(self._applied_on)}) > 0"
                    said = f"{due.words} has passed and {term.words} is empty"
                    slug = f"past_{due.slug}_no_{term.slug}"
                    yield _Term(f"{is_open} and {is_past}", slug, said, fields)

    def _kinds(self) -> list[_Term]:
        """Conditions for the commonest categories, but none that is protected."""
        ranked = []
        for field in self._categories:
            values = self._examined.values[field.name]
            term = self._of_field(field)
            own = [
                (int((values == code).sum()), label)
                for code, label in enumerate(field.categories)
                if self._is_telling(values == code)
                and not self._examined.is_protected_kind(label)
                and not ('"' in label and "'" in label)
            ]
            commonest = sorted(own, key=lambda entry: -entry[0])[:_MOST_KINDS]
            for rank, (_, label) in enumerate(commonest):
                literal = written_text(label)
                text, slug = f"{term.text} == {literal}", f"{term.slug}_{_slug(label)}"
                self._is_of_kind[text] = values == field.categories.index(label)
                ranked.append((rank, _Term(text, slug, f"{term.words} is “{label}”", term.fields)))
        ranked.sort(key=lambda entry: entry[0])
        return [kind for _, kind in ranked[:_MOST_KINDS]]

    def _amounts(self) -> list[_Term]:
        """The numbers with the largest sums, which are most likely money."""
        sums: dict[Field, float] = {}
        for field in self._numbers:
            values = self._examined.values[field.name]
            values = values[ordinary(field, values)]
            is_varied = len(np.unique(values)) >= _LEAST_LEVELS_OF_AN_AMOUNT
            if not _NO_MONEY.isdisjoint(words(field.name)):
                continue
            # Several columns often hold all but the same figure, and one of them is enough.
            if is_varied and not any(self._are_alike(field, other) for other in sums):
                sums[field] = np.abs(values).sum()
        largest = sorted(sums, key=sums.__getitem__, reverse=True)[:_MOST_AMOUNTS]
        return [self._of_field(field) for field in largest]

    def _are_alike(self, first: Field, second: Field) -> bool:
        own, other = (np.nan_to_num(self._examined.values[one.name]) for one in (first, second))
        return bool(np.abs(own - other).sum() < _MOST_DIFFERENT * np.abs(own).sum())

    # Reductions.

    def _over(self, *conditions: _Term | None) -> str:
        tests = " and ".join(one.text for one in conditions if one and one.text)
        loop = f"for {self._record} in {written_name(self._list)}"
        return f"{loop} if {tests}" if tests else loop

    def _among(self, kind: _Term | None) -> str:
        return f"{self._records} where {kind.words}" if kind else self._records

    def _count(self, kind: _Term | None, period: _Term) -> _Term:
        text = f"count({self._record} {self._over(kind, period)})"
        term = kind or _ALL_TIME
        slug = f"count_{term.slug}" if kind else "count"
        return term._replace(text=text, slug=slug, words=f"number of {self._among(kind)}")

    def _percentage(self, kind: _Term, period: _Term) -> _Term:
        return kind._replace(
            text=f"100 * mean({kind.text} {self._over(period)})",
            slug=f"percent_{kind.slug}",
            words=f"percentage of {self._among(kind)}",
        )

    def _reduced(
        self, reduction: str, measure: _Term, period: _Term, kind: _Term | None = None
    ) -> _Term:
        is_of_days = measure.words.startswith("days ")
        said = (_REDUCTIONS_OF_DAYS if is_of_days else _REDUCTIONS)[reduction]
        return _Term(
            f"{reduction}({measure.text} {self._over(kind, period)})",
            "_".join([reduction, measure.slug, *([kind.slug] if kind else [])]),
            f"{said} {measure.words} in {self._among(kind)}",
            measure.fields | (kind or measure).fields,
            measure.trades_sign,
        )

    def _movements(self, amounts: list[_Term], period: _Term) -> Iterator[_Term]:
        """How widely each amount has varied, and which way it has gone."""
        for amount in amounts:
            # These subtract one record from another, so more of a debt in one of them would help.
            if amount.trades_sign:
                continue
            highest, lowest, mean, latest = (
                self._reduced(reduction, amount, period).text
                for reduction in ("max", "min", "mean", "last")
            )
            among = f"{amount.words} in {self._records}"
            yield _Term(
                f"{highest} - {lowest}", f"range_{amount.slug}", f"range of {among}", amount.fields
            )
            if self._date:
                said = f"latest {among}, less the average"
                yield amount._replace(
                    text=f"{latest} - {mean}", slug=f"rise_{amount.slug}", words=said
                )
            if period.text:
                overall = self._reduced("mean", amount, _ALL_TIME).text
                said = f"change from the long-run average {among}"
                yield amount._replace(
                    text=f"{mean} - {overall}", slug=f"change_{amount.slug}", words=said
                )

    def _of_amounts(
        self, amounts: list[_Term], kinds: list[_Term], period: _Term
    ) -> Iterator[_Term]:
        """Amounts by kind of record, and quotients of amounts."""
        for kind in kinds[:_MOST_KINDS_WITH_AMOUNTS]:
            for amount in amounts[:2]:
                amount = self._as_paid_out(amount, kind)
                yield self._reduced("sum", amount, period, kind)
                yield self._reduced("mean", amount, period, kind)
        for larger, smaller in combinations(amounts, 2):
            for reduction in ("sum", "last") if self._date else ("sum",):
                below = self._reduced(reduction, larger, period)
                words_below = f"{_REDUCTIONS[reduction]} {larger.words}"
                below = below._replace(slug=larger.slug, words=words_below)
                yield from self._quotient(self._reduced(reduction, smaller, period), below)
        for field in self._own_amounts:
            own = _Term(written_name(field.name), _slug(field.name), _spoken(field))
            own = own._replace(trades_sign=field.direction)
            for amount in amounts[:2]:
                for reduction in self._reductions():
                    yield from self._quotient(self._reduced(reduction, amount, period), own)

    def _of_ages(self, conditions: list[_Term]) -> Iterator[_Term]:
        """How long ago the first and the latest record was, of all and of each kind."""
        if not self._applied_on:
            return
        for date in self._dates:
            own = self._of_field(date)
            age = f"days_between({own.text}, {written_name(self._applied_on)})"
            among = f"{own.words.removeprefix('the ')} in" if date.name != self._date else "of the"
            for reduction, slug, said in (
                ("min", "days_since_latest", f"days since the latest {among}"),
                ("max", "days_since_earliest", f"days since the earliest {among}"),
                ("mean", "mean_days_since", f"average days since {own.words} in"),
            ):
                text = f"{reduction}({age} {self._over()})"
                yield _Term(text, f"{slug}_{own.slug}", f"{said} {self._records}", own.fields)
            if date.name == self._date:
                for kind in conditions:
                    yield _Term(
                        f"min({age} {self._over(kind)})",
                        f"days_since_{kind.slug}",
                        f"days since the latest of the {self._among(kind)}",
                        own.fields | kind.fields,
                        -kind.trades_sign,
                    )

    def _as_paid_out(self, amount: _Term, kind: _Term) -> _Term:
        """A bank writes payments as negative amounts, but a reason must speak of their size."""
        values = self._examined.values[min(amount.fields)][self._is_of_kind[kind.text]]
        if (values > 0).any() or not (values < 0).any():
            return amount
        return _Term(
            f"-{amount.text}", f"{amount.slug}_out", f"{amount.words} paid out", amount.fields
        )

    def _quotient(self, above: _Term, below: _Term) -> Iterator[_Term]:
        """More debt or less income must never help, so there is no quotient of two debts."""
        if above.trades_sign * below.trades_sign > 0:
            return
        text, note = above.text, ""
        # A negative number would rise towards 0 with the amount that it is divided by.
        if below.trades_sign and any(
            (self._examined.values[own] < 0).any() for own in above.fields
        ):
            text, note = f"max({text}, 0)", " (0 if negative)"
        yield _Term(
            f"{text} / {below.text}",
            f"{above.slug}_over_{below.slug}",
            f"{above.words}{note}, as a multiple of {below.words}",
            above.fields | below.fields,
            trades_sign=-below.trades_sign or above.trades_sign,
        )


def with_own_names(candidates: Sequence[Candidate], taken: set[str]) -> list[Candidate]:
    """Number any name that another candidate has, or whose `name_key` is among the taken."""
    taken = set(taken)
    named = []
    for candidate in candidates:
        name, number = candidate.name, 1
        while name_key(name) in taken:
            number += 1
            name = f"{candidate.name}_{number}"
        taken.add(name_key(name))
        named.append(replace(candidate, name=name))
    return named
