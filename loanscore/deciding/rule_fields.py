"""Find each field that an expression names, and add to the schema those that the model lacks."""

from collections.abc import Sequence
from dataclasses import replace

from loanscore.names import match_names, name_key
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField, category_key
from loanscore.schema.numbers import BLANK_WORDS
from loanscore.schema.schema import Schema

_FLAGS = (*((w, 1.0) for w in ("true", "yes", "y")), *((w, 0.0) for w in ("false", "no", "n")))


class RuleFields:
    """Its methods return a column of the parsed row, in which the model's inputs come first."""

    def __init__(self, schema: Schema, withheld: Sequence[str]) -> None:
        """`withheld` are the training table's other columns."""
        self._schema, self._fields = schema, list(schema.fields)
        self._spelling = {name_key(name): name for name in (*withheld, *schema.names)}

    @property
    def schema(self) -> Schema:
        added = len(self._fields) - len(self._schema.fields)
        return replace(self._schema, fields=tuple(self._fields), for_rules=added)

    def knows(self, name: str) -> bool:
        return name_key(name) in self._spelling

    def spelt(self, name: str) -> str:
        """As the table spells it, or else as it was first written."""
        found = match_names([name], self._schema.names)
        return found.get(name) or self._spelling.setdefault(name_key(name), name)

    def input(self, name: str) -> Field | None:
        name = self.spelt(name)
        return next((field for field in self._schema.fields if field.name == name), None)

    def value(self, name: str) -> int:
        return self._column(self.input(name) or NumberField(name=self.spelt(name), words=_FLAGS))

    def among(self, name: str, labels: Sequence[str]) -> int:
        """A column that is from 0 up to `len(labels)` just where the value is one of them.

        The model's own column would not do: it pools rare categories, and knows no new ones.
        """
        known = field.categories if isinstance(field := self.input(name), CategoryField) else ()
        no_gaps = BLANK_WORDS.intersection(map(category_key, known)) - {*map(category_key, labels)}
        return self._column(
            CategoryField(name=self.spelt(name), categories=(*labels,), rare=(*sorted(no_gaps),))
        )

    def day(self, name: str) -> int:
        """The model's own column has only the months before the loan."""
        day_first = getattr(self.input(name), "day_first", None)
        return self._column(DateField(name=self.spelt(name), day_first=day_first))

    def _column(self, field: Field) -> int:
        if field not in self._fields:
            self._fields.append(field)
        return self._fields.index(field)
