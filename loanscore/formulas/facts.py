"""The facts of applications: all that a model and some formulas need, with each name parsed once.

A row of facts has the model's inputs, then the fields that only formulas name, and last a few of
the model's inputs again, as they were before the model's coarser view was taken of them.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.applications import NO_LISTS, Inputs
from loanscore.schema.fields import CategoryField, Field, category_key
from loanscore.schema.records import Records
from loanscore.schema.schema import Schema
from loanscore.values.dates import iso_date, read_date
from loanscore.values.notation import UNKNOWN_NOTATION, Notation
from loanscore.values.numbers import in_unit, read_duration
from loanscore.values.spellings import loose_key


class Facts(NamedTuple):
    """Some applications' rows, as a `FactSchema` has parsed them."""

    values: Floats
    input_count: int
    lists: Mapping[str, Records] = NO_LISTS
    """The records behind the rows. Only an offer needs them again."""

    @property
    def model_inputs(self) -> Floats:
        if self.values.shape[1] == self.input_count:
            return self.values
        return np.ascontiguousarray(self.values[:, : self.input_count])

    def take(self, rows: Array) -> "Facts":
        """A copy of these rows."""
        lists = {name: records.take(rows) for name, records in self.lists.items()}
        return Facts(self.values[rows], self.input_count, lists)


class RereadLists(NamedTuple):
    lists: Mapping[str, Records]
    failed: Bools
    """Whether each application has a record that cannot be read. Its lists are then unknown."""


def label_key(label: object) -> str:
    """The form under which a value matches a text that a formula compares it with.

    A date or a duration matches however it is written, as it would in a field of that kind.
    """
    text = str(label)
    if any(map(str.isdigit, text)):
        days = set(read_date(text).values())
        if len(days) == 1:
            return iso_date(days.pop())
        duration = read_duration(text)
        if duration and not duration.open_ended:
            return f"{in_unit(duration.readings['.'], duration.unit, 'days'):.12g} days"
    return loose_key(category_key(text))


@dataclass(frozen=True, kw_only=True)
class LabelledField(CategoryField):
    """A category field that also tells apart the labels which formulas compare it with.

    A model pools its rare categories, and knows no new ones. Here each of `labels` has a code of
    its own, after the model's codes.
    """

    labels: tuple[str, ...]

    @cached_property
    def _label_codes(self) -> dict[str, float]:
        return {label_key(label): float(self.levels + at) for at, label in enumerate(self.labels)}

    @cached_property
    def models_codes(self) -> Floats:
        """What the model makes of each of `labels`."""
        return np.array([CategoryField.parse(self, label) for label in self.labels], np.float64)

    def parse(self, value: object, notation: Notation = UNKNOWN_NOTATION) -> float:
        code = super().parse(value, notation)
        is_known = 0 <= code < len(self.categories)
        if is_known or value is None:
            return code
        label_code = self._label_codes.get(label_key(value))
        if label_code is None:
            return code
        # A spelling that the model reads otherwise than the label must keep its own reading.
        labels_own = self.models_codes[int(label_code) - self.levels]
        reads_alike = labels_own == code or (math.isnan(labels_own) and math.isnan(code))
        return label_code if reads_alike else code


@dataclass(frozen=True)
class FactSchema(Schema):
    """Its fields are the model's inputs, followed by those that only formulas name."""

    input_count: int = 0
    repeated: tuple[int, ...] = ()
    """The inputs that formulas need as they were parsed: dates, and a `LabelledField`'s codes."""

    @cached_property
    def inputs(self) -> tuple[Field, ...]:
        return self.fields[: self.input_count]

    @cached_property
    def formula_fields(self) -> list[Field]:
        """The field of each column that follows the model's inputs."""
        return [*self.fields[self.input_count :], *(self.fields[at] for at in self.repeated)]

    @cached_property
    def width(self) -> int:
        """How many columns a row of facts has."""
        return len(self.fields) + len(self.repeated)

    def facts(self, X: Floats) -> Facts:
        """Rows as facts. If they have only the model's inputs, all else is a gap."""
        if X.shape[1] < self.width:
            X = np.pad(X, ((0, 0), (0, self.width - X.shape[1])), constant_values=np.nan)
        return Facts(X, self.input_count)

    def reread_lists(self, X: Floats, sent: Sequence[Inputs]) -> RereadLists:
        """The records behind rows of facts, from the applications' lists as they were sent.

        An application's day is taken from its row, since a table's notation may have settled it.
        """
        return RereadLists(NO_LISTS, failed=np.zeros(len(X), np.bool_))

    def reduces_with(self, names: Collection[str]) -> bool:
        """Whether any reduction over a list names one of these fields."""
        return False

    def unfounded(self, X: Floats) -> Bools | None:
        """Which inputs of each row rest on a list that cannot be relied on. None if none does."""
        return None

    def finished(self, X: Floats) -> Floats:
        if not self.repeated:
            return super().finished(X)
        as_parsed = X[:, self.repeated]
        for column in self.repeated:
            field = self.fields[column]
            if isinstance(field, LabelledField):
                rows = np.flatnonzero(X[:, column] >= field.levels)
                labels = X[rows, column].astype(np.int64) - field.levels
                X[rows, column] = field.models_codes[labels]
        # Kernels need the rows to lie one after another in memory.
        return np.ascontiguousarray(np.hstack([super().finished(X), as_parsed]))
