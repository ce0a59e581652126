"""Which decimal mark and which order of day and month a table's columns use.

What the user said comes first. Otherwise a column's cells vote, and settle it only if they leave no
doubt, so that one slip of the hand changes no other row. What is still open is left to the field.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from loanscore.schema.fields import DateField, Field, NumberField
from loanscore.tables.cells import Column
from loanscore.values.dates import read_date
from loanscore.values.notation import Notation
from loanscore.values.numbers import read_number

_LEAST_VOTES = 3
_LEAST_SHARE = 0.05
"""Of the cells that could be read either way. Fewer votes than that may all be slips."""


class TableNotation:
    def __init__(
        self,
        columns: Iterable[tuple[Field, Column]],
        given: Notation,
        earlier: Mapping[str, Any] | None = None,
    ) -> None:
        """`earlier` is `settled` from the block before, in the same file."""
        self._columns = {field.name: (field, column) for field, column in columns}
        self._given, self._counted = given, set[str]()
        self.settled = dict(earlier or {})
        """By input: a decimal mark, or whether the day comes first."""

    def of(self, field: Field) -> Notation:
        given = self._given
        if isinstance(field, DateField):
            if given.day_first is not None:
                return given
            own = self._own(field.name)
            return Notation(day_first=self._common_order if own is None else own)
        if mark := given.decimal or self._own(field.name):
            return Notation(mark)
        return Notation(decimal_elsewhere=self._common_mark)

    def takes_points(self, field: NumberField) -> bool:
        """Whether a column of plain numbers can be cast as it is, with no look at each cell."""
        column = self._columns[field.name][1]
        if column.typed or self._given.decimal == ".":
            return True
        if self._given.decimal:
            return not column.written_cells.has_points
        return not len(column.written_cells.doubtful_points) or self._own(field.name) == "."

    def _own(self, name: str) -> Any:
        if name not in self._counted:
            self._counted.add(name)
            field, column = self._columns[name]
            found = _mark(field, column.written_cells) if field.kind == "number" else _order(column)
            if found is not None:
                self.settled[name] = found
        return self.settled.get(name)

    def _common(self, kind: str) -> Any:
        names = [name for name, (field, _) in self._columns.items() if field.kind == kind]
        found = set(map(self._own, names)) - {None}
        return found.pop() if len(found) == 1 else None

    @cached_property
    def _common_mark(self) -> Any:
        return self._common("number")

    @cached_property
    def _common_order(self) -> Any:
        return self._common("date")


def _winner(votes: Counter[Any], undecided: int) -> Any:
    ((winner, count),) = votes.most_common(1) or [(None, 0)]
    enough = count >= max(_LEAST_VOTES, _LEAST_SHARE * undecided)
    return winner if enough and votes.total() - count <= max(1, count / 10) else None


def _order(column: Column) -> bool | None:
    votes, undecided = Counter[bool](), 0
    for text, count in column.counts.items():
        readings = read_date(text)
        if len(readings) == 1:
            votes[next(iter(readings))] += count
        undecided += count * (len(set(readings.values())) > 1)
    order: bool | None = _winner(votes, undecided)
    return order


def _mark(field: NumberField, column: Column) -> str | None:
    """A cell votes if only one mark can read it, or only one gives a size that training saw."""
    votes, undecided, grouping = Counter[str](), 0, False
    if column.typed:
        return None
    if column.plain is not None:
        doubtful = column.plain[column.doubtful_points]
        small, large = field.seen.fits(doubtful), field.seen.fits(np.rint(1000 * doubtful))
        points = pc.sum(pc.match_substring(column.cells, ".")).as_py() or 0
        votes.update(
            {".": points - len(doubtful) + (small & ~large).sum(), ",": (large & ~small).sum()}
        )
        undecided = int((small == large).sum())
    else:
        for text, count in column.counts.items():
            if not (written := read_number(text)):
                continue
            marks = list(written.readings)
            if written.ambiguous:
                marks = [mark for mark in marks if field.seen.fits(written.readings[mark])]
                undecided += count * (len(marks) != 1)
            elif len(marks) == 1:
                grouping |= sum(map(written.digits.count, ".,")) > 1
            if len(marks) == 1:
                votes[marks[0]] += count
    # No slip of the hand makes `1,250,000` or `1.250,50`, so a few of those are proof enough.
    mark: str | None = _winner(votes, 0 if grouping else undecided)
    return mark
