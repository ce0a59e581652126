"""What a version knows of its lists and derived inputs. This is data, and calculates nothing."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from loanscore.schema.fields import DateField, Field
from loanscore.schema.flat_form import flattened, nested

MOST_RECORDS = 100_000
"""The longest list that one application may carry."""


@dataclass(frozen=True, kw_only=True)
class ListSchema:
    """One list of records, such as an applicant's earlier loans."""

    name: str
    fields: tuple[Field, ...] = ()
    """What each record must have."""
    key: str | None = None
    """The column by which a file of records is joined to a table of applications."""
    date: str | None = None
    """The field that says when a record came to exist. Records are put in its order."""
    as_of: str | None = None
    """The application's own date. It is None if everything in the list was known by then."""
    in_advance: tuple[str, ...] = ()
    """The dates that are known before they come, as a due date is."""
    own_ids: tuple[tuple[str, str], ...] = ()
    """Pairs of an application's field and a record's, which are equal in the loan's own record."""
    oldest_days: float | None = None
    """The age of the oldest record that training saw."""
    logged: tuple[str, ...] = ()
    """Further fields that the log keeps if they are sent, so that retraining can use them."""

    @cached_property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @cached_property
    def timed(self) -> list[str]:
        """The dates whose time of day matters, beginning with the record's own."""
        others = [
            field.name
            for field in self.fields
            if isinstance(field, DateField) and field.name not in (self.date, *self.in_advance)
        ]
        return ([self.date] if self.date else []) + (others if self.as_of else [])

    @cached_property
    def may_be_undated(self) -> bool:
        """Whether training saw records with no date. Only then is such a record no error."""
        return not (self.as_of and self.date) or self.fields[self.names.index(self.date)].seen.gaps

    def reading_only(self, used: list[Field]) -> "ListSchema":
        """The list with just these fields, and its date."""
        fields = {field.name: field for field in self.fields if field.name == self.date}
        fields |= {field.name: field for field in used}
        unused = [name for name in (*self.names, *self.logged) if name not in fields]
        return replace(self, fields=tuple(fields.values()), logged=tuple(unused))


@dataclass(frozen=True, kw_only=True)
class Derivation:
    """How a version's derived inputs are worked out."""

    formulas: tuple[tuple[str, str], ...] = ()
    """Each name with its formula. Some may be no inputs, and only serve others."""
    sources: tuple[Field, ...] = ()
    """The application's fields that formulas may name, and that are no inputs themselves."""
    lists: tuple[ListSchema, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.formulas or self.lists)

    def stored(self) -> dict[str, Any]:
        """The form that a version's manifest holds."""
        return {
            "formulas": self.formulas,
            "sources": [flattened(field) for field in self.sources],
            "lists": [
                {member: getattr(one, member) for member in one.__dataclass_fields__}
                | {"fields": [flattened(field) for field in one.fields]}
                for one in self.lists
            ],
        }

    @staticmethod
    def unflattened(stored: dict[str, Any]) -> dict[str, Any]:
        """The stored form, with each field's members gathered under its parts."""
        lists = [one | {"fields": list(map(nested, one["fields"]))} for one in stored["lists"]]
        return stored | {"sources": list(map(nested, stored["sources"])), "lists": lists}
