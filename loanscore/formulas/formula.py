"""A parsed formula: the machine's instructions, with the fields still given by name."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from loanscore.formulas.machine import Instruction, Op
from loanscore.formulas.reducing import Reduce
from loanscore.names import name_key
from loanscore.schema.fields import Field
from loanscore.schema.lists import ListSchema
from loanscore.schema.schema import Schema

Literal = str | float | bool


class Kind(Enum):
    """What a formula gives."""

    CONDITION = auto()
    NUMBER = auto()
    FINITE_NUMBER = auto()
    """A number that is a gap if working it out divides by zero or overflows, as a limit is."""
    INPUT = auto()
    """A derived input: a finite number, or a condition as 1 or 0."""


@dataclass(frozen=True)
class _Use:
    name: str
    list_name: str = field(default="", kw_only=True)
    """The list whose records have the field. It is empty for a field of the application."""


class ReadNumber(_Use):
    """A field's amount. A bureau's code, such as -9, is a gap."""


class ReadDay(_Use):
    """A field's date, in days since 1970."""


class IsMissing(_Use):
    """Whether a field has a gap or a bureau's code."""


class IsUnseen(_Use):
    """Whether a field has a category that training did not keep. No user's formula asks this."""


@dataclass(frozen=True)
class IsAmong(_Use):
    """Whether a field has one of some values. Only this sees a bureau's code as a value."""

    values: tuple[Literal, ...]


FieldUse = ReadNumber | ReadDay | IsMissing | IsUnseen | IsAmong


@dataclass(frozen=True)
class Reduction:
    """One number from a list: `operation(value for record in list if condition)`."""

    operation: Reduce
    list_name: str
    value: "Formula"
    condition: "Formula"

    @property
    def uses(self) -> list[FieldUse]:
        """Its uses of the application's own fields."""
        return [*self.value.uses, *self.condition.uses]

    @property
    def record_uses(self) -> list[FieldUse]:
        steps = (*self.value.steps, *self.condition.steps)
        return [step for step in steps if isinstance(step, FieldUse) and step.list_name]


Step = Instruction | FieldUse | Reduction


@dataclass(frozen=True)
class Formula:
    steps: tuple[Step, ...]
    """In postfix order."""

    @cached_property
    def reductions(self) -> list[Reduction]:
        return [step for step in self.steps if isinstance(step, Reduction)]

    @cached_property
    def uses(self) -> list[FieldUse]:
        """Its uses of the application's own fields, within reductions too."""
        own = [step for step in self.steps if isinstance(step, FieldUse) and not step.list_name]
        return own + [use for reduction in self.reductions for use in reduction.uses]

    @cached_property
    def names(self) -> list[str]:
        """The application's fields that it names, each once."""
        return list(dict.fromkeys(use.name for use in self.uses))

    @cached_property
    def list_names(self) -> list[str]:
        return list(dict.fromkeys(reduction.list_name for reduction in self.reductions))

    @property
    def record_uses(self) -> list[FieldUse]:
        return [use for reduction in self.reductions for use in reduction.record_uses]

    @property
    def uses_given(self) -> bool:
        """Whether it names a value that is no field, such as the score."""
        instructions = [step for step in self.steps if isinstance(step, Instruction)]
        return any(instruction.operation is Op.GIVEN for instruction in instructions)


EVERY_RECORD = Formula((Instruction(Op.CONSTANT, 1.0),))
"""As a reduction's condition it always holds, and as its value it stands for the record itself."""


class Scope:
    """The names that formulas may use, and what is known of each."""

    def __init__(
        self,
        schema: Schema,
        *,
        other_columns: Sequence[str] = (),
        given: Sequence[str] = (),
        codes: Iterable[tuple[str, Sequence[float]]] = (),
        term: str | None = None,
    ) -> None:
        """`other_columns` are those of the training table that the model does not use.

        `given` names values that are no fields, such as the score. `codes` has the bureau codes
        that are known besides those of the model's inputs. `term` names the loan's term.
        """
        self.schema = schema
        self._term_key = name_key(term) if term else None
        derivation = schema.derivation
        self.derived_texts = dict(derivation.formulas)
        self.derived_formulas: dict[str, Formula | None] = {}
        """Those that have been parsed. One that is being parsed is None."""
        self._known = {known.name: known for known in (*derivation.sources, *schema.fields)}
        self._lists = {one.name: one for one in derivation.lists}
        self._list_scopes: dict[str, Scope] = {}
        names = (*other_columns, *self._lists, *self.derived_texts, *self._known)
        self._spellings = {name_key(name): name for name in names}
        # A column of the table keeps its name, even if a given value has the same one.
        self._given = {
            name: place for place, name in enumerate(given) if name_key(name) not in self._spellings
        }
        self._codes: dict[str, list[float]] = {}
        for name, listed in codes:
            self._codes.setdefault(name_key(name), []).extend(listed)

    def spelt(self, name: str) -> str:
        """A name as the table spells it, or else as it was first written."""
        if name in self._known:
            return name
        return self._spellings.setdefault(name_key(name), name)

    def known(self, name: str) -> Field | None:
        """The field of this name, if training has learnt how to read it."""
        return self._known.get(self.spelt(name))

    def is_the_term(self, name: str) -> bool:
        return name_key(name) == self._term_key

    def is_a_list(self, name: str) -> bool:
        """Whether training knew a list of this name, or a formula so far has reduced one."""
        return name in self._lists

    def list_schema(self, name: str) -> ListSchema:
        """A list that training did not know has no date, and is taken as it is sent."""
        return self._lists.setdefault(name, ListSchema(name=name))

    def of_list(self, name: str) -> "Scope":
        """The scope of a record's fields."""
        if name not in self._list_scopes:
            self._list_scopes[name] = Scope(Schema(self.list_schema(name).fields))
        return self._list_scopes[name]

    def place_of_given(self, name: str) -> int | None:
        return self._given.get(name)

    def codes(self, name: str) -> list[float]:
        return self._codes.get(name_key(name), [])

    def without_codes(self) -> "Scope":
        """The same scope, with only the bureau codes that its fields know themselves."""
        scope = copy(self)
        scope._codes = {}
        return scope
