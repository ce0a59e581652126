"""A parsed formula: the machine's instructions, with the fields still given by name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from loanscore.formulas.machine import Instruction, Op
from loanscore.names import name_key
from loanscore.schema.fields import Field
from loanscore.schema.schema import Schema

Literal = str | float | bool


class Kind(Enum):
    """What a formula gives."""

    CONDITION = auto()
    NUMBER = auto()
    FINITE_NUMBER = auto()
    """A number that is a gap if working it out divides by zero or overflows, as a limit is."""


@dataclass(frozen=True)
class ReadNumber:
    """A field's amount. A bureau's code, such as -9, is a gap."""

    name: str


@dataclass(frozen=True)
class ReadDay:
    """A field's date, in days since 1970."""

    name: str


@dataclass(frozen=True)
class IsMissing:
    """Whether a field has a gap or a bureau's code."""

    name: str


@dataclass(frozen=True)
class IsAmong:
    """Whether a field has one of some values. Only this sees a bureau's code as a value."""

    name: str
    values: tuple[Literal, ...]


FieldUse = ReadNumber | ReadDay | IsMissing | IsAmong


@dataclass(frozen=True)
class Formula:
    steps: tuple[Instruction | FieldUse, ...]
    """In postfix order."""

    @cached_property
    def uses(self) -> list[FieldUse]:
        return [step for step in self.steps if not isinstance(step, Instruction)]

    @cached_property
    def names(self) -> list[str]:
        """The fields that it names, each once."""
        return list(dict.fromkeys(use.name for use in self.uses))

    @property
    def uses_given(self) -> bool:
        """Whether it names a value that is no field, such as the score."""
        instructions = [step for step in self.steps if isinstance(step, Instruction)]
        return any(instruction.operation is Op.GIVEN for instruction in instructions)


class Scope:
    """The names that formulas may use, and what is known of each."""

    def __init__(
        self,
        schema: Schema,
        *,
        other_columns: Sequence[str] = (),
        given: Sequence[str] = (),
        codes: Iterable[tuple[str, Sequence[float]]] = (),
    ) -> None:
        """`other_columns` are those of the training table that the model does not use.

        `given` names values that are no fields, such as the score. `codes` has the bureau codes
        that are known besides those of the model's inputs.
        """
        self.schema = schema
        self._inputs = {field.name: field for field in schema.fields}
        self._spellings = {name_key(name): name for name in (*other_columns, *schema.names)}
        # A column of the table keeps its name, even if a given value has the same one.
        self._given = {
            name: place for place, name in enumerate(given) if name_key(name) not in self._spellings
        }
        self._codes: dict[str, list[float]] = {}
        for name, listed in codes:
            self._codes.setdefault(name_key(name), []).extend(listed)

    def spelt(self, name: str) -> str:
        """A name as the table spells it, or else as it was first written."""
        if name in self._inputs:
            return name
        return self._spellings.setdefault(name_key(name), name)

    def input(self, name: str) -> Field | None:
        """The model's input of this name, if it has one."""
        return self._inputs.get(self.spelt(name))

    def place_of_given(self, name: str) -> int | None:
        return self._given.get(name)

    def codes(self, name: str) -> list[float]:
        return self._codes.get(name_key(name), [])
