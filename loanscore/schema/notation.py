"""Which decimal mark and which order of day and month a table's columns use.

What the user said comes first. Otherwise a column's cells vote, and settle it only if they leave no
doubt, so that one slip of the hand changes no other row. What is still open is left to the field.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow.compute as pc

from loanscore.arrays import Floats
from loanscore.schema.fields import DateField, Field, NumberField
from loanscore.tables.cells import Column
from loanscore.values.dates import read_date
from loanscore.values.notation import Notation
from loanscore.values.numbers import read_number

_LEAST_VOTES = 3
_LEAST_SHARE = 0.05
"""Fewer votes than this share of the cells that could be read either way may all be slips."""
_VOTES_FOR_EACH_AGAINST = 10

SettledNotation = dict[str, Any]
"""For each input whose cells have settled it: its decimal mark, or whether its day comes first."""
_Choice = TypeVar("_Choice", str, bool)


class TableNotation:
    def __init__(
        self,
        columns: Iterable[tuple[Field, Column]],
        given: Notation,
        earlier: SettledNotation | None = None,
    ) -> None:
        """`earlier` is what the blocks before this one, in the same file, have settled."""
        self._columns = {field.name: (field, column) for field, column in columns}
        self._given = given
        self._counted_names: set[str] = set()
        self.settled: SettledNotation = dict(earlier or {})

    def of(self, field: Field) -> Notation:
        """The notation to read a column of numbers or dates by."""
        if isinstance(field, DateField):
            if self._given.day_first is not None:
                return self._given
            own_order = self._own_choice(field.name)
            return Notation(day_first=self._common_order if own_order is None else own_order)
        if mark := self._given.decimal or self._own_choice(field.name):
            return Notation(decimal=mark)
        return Notation(decimal_elsewhere=self._common_mark, semicolons=self._given.semicolons)

    def takes_points(self, field: NumberField) -> bool:
        """Whether a column of plain numbers can be cast as it is, with no look at each cell."""
        _, column = self._columns[field.name]
        if column.typed or self._given.decimal == ".":
            return True
        if self._given.decimal:
            return not column.written_cells.has_points
        return not len(column.written_cells.doubtful_points) or self._own_choice(field.name) == "."

    def _own_choice(self, name: str) -> Any:
        """What a column's own cells settle, or None. Their votes are counted only once."""
        if name not in self._counted_names:
            self._counted_names.add(name)
            field, column = self._columns[name]
            choice: str | bool | None
            if isinstance(field, NumberField):
                choice = _voted_mark(field, column.written_cells)
            else:
                choice = _voted_order(column)
            if choice is not None:
                self.settled[name] = choice
        return self.settled.get(name)

    def _common_choice(self, kind: type[Field]) -> Any:
        """What the columns of one kind have settled, or None unless they all agree."""
        names = [name for name, (field, _) in self._columns.items() if isinstance(field, kind)]
        choices = set(map(self._own_choice, names)) - {None}
        return choices.pop() if len(choices) == 1 else None

    @cached_property
    def _common_mark(self) -> Any:
        return self._common_choice(NumberField)

    @cached_property
    def _common_order(self) -> Any:
        return self._common_choice(DateField)


def _winner(votes: Counter[_Choice], *, undecided: int) -> _Choice | None:
    """The choice that has enough votes, and next to none against it."""
    if not votes:
        return None
    ((leader, votes_for),) = votes.most_common(1)
    votes_against = votes.total() - votes_for
    has_enough = votes_for >= max(_LEAST_VOTES, _LEAST_SHARE * undecided)
    is_unopposed = votes_against <= max(1, votes_for / _VOTES_FOR_EACH_AGAINST)
    return leader if has_enough and is_unopposed else None


def _voted_order(column: Column) -> bool | None:
    """Whether the day comes first. A date votes if it can be read in only one order."""
    votes = Counter[bool]()
    undecided = 0
    for text, count in column.counts.items():
        readings = read_date(text)
        if len(readings) == 1:
            (day_first,) = readings
            votes[day_first] += count
        elif len(set(readings.values())) > 1:
            undecided += count
    return _winner(votes, undecided=undecided)


def _voted_mark(field: NumberField, column: Column) -> str | None:
    """The decimal mark of a column.

    A cell votes if only one mark can read it, or if only one gives a size that training saw.
    """
    if column.typed:
        return None
    if column.plain is not None:
        return _mark_of_plain_numbers(field, column, column.plain)
    return _mark_of_texts(field, column)


def _mark_of_plain_numbers(field: NumberField, column: Column, numbers: Floats) -> str | None:
    """Among plain numbers, only those like `12.500` can be read in two ways."""
    doubtful = numbers[column.doubtful_points]
    fits_as_fraction = field.seen.fits(doubtful)
    fits_as_thousands = field.seen.fits(np.rint(1000 * doubtful))
    cells_with_points = pc.sum(pc.match_substring(column.cells, ".")).as_py() or 0
    sure_points = cells_with_points - len(doubtful)

    votes = Counter[str]()
    votes["."] = sure_points + (fits_as_fraction & ~fits_as_thousands).sum()
    votes[","] = (fits_as_thousands & ~fits_as_fraction).sum()
    return _winner(votes, undecided=int((fits_as_fraction == fits_as_thousands).sum()))


def _mark_of_texts(field: NumberField, column: Column) -> str | None:
    votes = Counter[str]()
    undecided = 0
    has_several_marks = False
    for text, count in column.counts.items():
        written = read_number(text)
        if not written:
            continue
        marks = list(written.readings)
        if written.ambiguous:
            marks = [mark for mark in marks if field.seen.fits(written.readings[mark])]
            if len(marks) != 1:
                undecided += count
        elif len(marks) == 1:
            has_several_marks |= written.digits.count(".") + written.digits.count(",") > 1
        if len(marks) == 1:
            votes[marks[0]] += count
    # No slip of the hand makes `1,250,000` or `1.250,50`, so a few of those are proof enough.
    return _winner(votes, undecided=0 if has_several_marks else undecided)
