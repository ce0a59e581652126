"""Make many formulas from one list, each with a name and a label. No outcome is looked at.

A candidate reduces one of a record's measures, such as its amount or the days that it was late,
over the records of some period before the application.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from loanscore.names import name_key
from loanscore.schema.fields import Field
from loanscore.version.wording import spoken_name
from loanscore_training.audit.derived.list_fields import ExaminedList
from loanscore_training.audit.derived.measures import (
    ALL_TIME,
    Measures,
    Term,
    slug_of,
    spoken_field,
    written_name,
)

_MOST_KINDS_WITH_AMOUNTS = 24
_REDUCTIONS = {
    "mean": "average",
    "max": "highest",
    "min": "lowest",
    "last": "latest",
    "sum": "total",
}
_REDUCTIONS_OF_DAYS = _REDUCTIONS | {"max": "most", "min": "fewest", "last": "latest number of"}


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
        self._measures = Measures(examined, fields, record=self._record, applied_on=applied_on)

    def candidates(self) -> Iterator[Candidate]:
        """The plainest come first, so that they stay where several have the same values."""
        amounts = self._measures.amounts()
        kinds = self._measures.kinds()
        conditions = [*self._measures.signs(), *self._measures.open_or_late(), *kinds]
        for period in self._measures.periods():
            yield self._made(self._count(None, period), period)
            for measure in (
                *map(self._measures.of_field, self._measures.numbers),
                *self._measures.spans(),
            ):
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
            yield replace(self._made(term, ALL_TIME), is_an_age=True)

    def _made(self, term: Term, period: Term) -> Candidate:
        label = f"{term.words}{period.words}"
        dates = {date.name for date in self._measures.dates}
        is_of_one_field = len(term.fields) == 1 and not term.fields & dates and not period.text
        return Candidate(
            list_name=self._list,
            name="_".join(filter(None, (slug_of(self._list), term.slug, period.slug))),
            formula=term.text,
            label=label[:1].upper() + label[1:],
            field=min(term.fields) if is_of_one_field else None,
            fields=term.fields,
            trades_sign=term.trades_sign,
            is_of_a_kind=any(field.name in term.fields for field in self._measures.categories),
        )

    def _reductions(self) -> list[str]:
        """Without a date, no record is the last."""
        return [name for name in _REDUCTIONS if name != "last" or self._date]

    def _over(self, *conditions: Term | None) -> str:
        tests = " and ".join(one.text for one in conditions if one and one.text)
        loop = f"for {self._record} in {written_name(self._list)}"
        return f"{loop} if {tests}" if tests else loop

    def _among(self, kind: Term | None) -> str:
        return f"{self._records} where {kind.words}" if kind else self._records

    def _count(self, kind: Term | None, period: Term) -> Term:
        text = f"count({self._record} {self._over(kind, period)})"
        term = kind or ALL_TIME
        slug = f"count_{term.slug}" if kind else "count"
        return term._replace(text=text, slug=slug, words=f"number of {self._among(kind)}")

    def _percentage(self, kind: Term, period: Term) -> Term:
        return kind._replace(
            text=f"100 * mean({kind.text} {self._over(period)})",
            slug=f"percent_{kind.slug}",
            words=f"percentage of {self._among(kind)}",
        )

    def _reduced(
        self, reduction: str, measure: Term, period: Term, kind: Term | None = None
    ) -> Term:
        is_of_days = measure.words.startswith("days ")
        said = (_REDUCTIONS_OF_DAYS if is_of_days else _REDUCTIONS)[reduction]
        return Term(
            f"{reduction}({measure.text} {self._over(kind, period)})",
            "_".join([reduction, measure.slug, *([kind.slug] if kind else [])]),
            f"{said} {measure.words} in {self._among(kind)}",
            measure.fields | (kind or measure).fields,
            measure.trades_sign,
        )

    def _movements(self, amounts: list[Term], period: Term) -> Iterator[Term]:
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
            yield Term(
                f"{highest} - {lowest}", f"range_{amount.slug}", f"range of {among}", amount.fields
            )
            if self._date:
                said = f"latest {among}, less the average"
                yield amount._replace(
                    text=f"{latest} - {mean}", slug=f"rise_{amount.slug}", words=said
                )
            if period.text:
                overall = self._reduced("mean", amount, ALL_TIME).text
                said = f"change from the long-run average {among}"
                yield amount._replace(
                    text=f"{mean} - {overall}", slug=f"change_{amount.slug}", words=said
                )

    def _of_amounts(self, amounts: list[Term], kinds: list[Term], period: Term) -> Iterator[Term]:
        """Amounts by kind of record, and quotients of amounts."""
        for kind in kinds[:_MOST_KINDS_WITH_AMOUNTS]:
            for amount in amounts[:2]:
                amount = self._measures.as_paid_out(amount, kind)
                yield self._reduced("sum", amount, period, kind)
                yield self._reduced("mean", amount, period, kind)
        for larger, smaller in combinations(amounts, 2):
            for reduction in ("sum", "last") if self._date else ("sum",):
                below = self._reduced(reduction, larger, period)
                words_below = f"{_REDUCTIONS[reduction]} {larger.words}"
                below = below._replace(slug=larger.slug, words=words_below)
                yield from self._quotient(self._reduced(reduction, smaller, period), below)
        for field in self._own_amounts:
            own = Term(written_name(field.name), slug_of(field.name), spoken_field(field))
            own = own._replace(trades_sign=field.direction)
            for amount in amounts[:2]:
                for reduction in self._reductions():
                    yield from self._quotient(self._reduced(reduction, amount, period), own)

    def _of_ages(self, conditions: list[Term]) -> Iterator[Term]:
        """How long ago the first and the latest record was, of all and of each kind."""
        if not self._applied_on:
            return
        for date in self._measures.dates:
            own = self._measures.of_field(date)
            age = f"days_between({own.text}, {written_name(self._applied_on)})"
            among = f"{own.words.removeprefix('the ')} in" if date.name != self._date else "of the"
            for reduction, slug, said in (
                ("min", "days_since_latest", f"days since the latest {among}"),
                ("max", "days_since_earliest", f"days since the earliest {among}"),
                ("mean", "mean_days_since", f"average days since {own.words} in"),
            ):
                text = f"{reduction}({age} {self._over()})"
                yield Term(text, f"{slug}_{own.slug}", f"{said} {self._records}", own.fields)
            if date.name == self._date:
                for kind in conditions:
                    yield Term(
                        f"min({age} {self._over(kind)})",
                        f"days_since_{kind.slug}",
                        f"days since the latest of the {self._among(kind)}",
                        own.fields | kind.fields,
                        -kind.trades_sign,
                    )

    def _quotient(self, above: Term, below: Term) -> Iterator[Term]:
        """More debt or less income must never help, so there is no quotient of two debts."""
        if above.trades_sign * below.trades_sign > 0:
            return
        text, note = above.text, ""
        # A negative number would rise towards 0 with the amount that it is divided by.
        if below.trades_sign and any(
            (self._examined.values[own] < 0).any() for own in above.fields
        ):
            text, note = f"max({text}, 0)", " (0 if negative)"
        yield Term(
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
