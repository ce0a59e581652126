"""The tables of records that a user gives beside a table of applications, and what came of them."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import TypeVar

from loanscore.errors import InvalidSetting
from loanscore.messages import Message, Option
from loanscore.names import match_names, suggestion
from loanscore.schema.records import Records
from loanscore.schema.schema import Schema

_Table = TypeVar("_Table")


def needed_lists(
    given: Mapping[str, _Table], schemas: Sequence[Schema]
) -> tuple[dict[str, _Table], list[Message]]:
    """The given lists that any of the schemas reads, and a remark on each of the others.

    A name is refused if it looks like a misspelling of a needed list that was not given.
    """
    needed = list(dict.fromkeys(one.name for schema in schemas for one in schema.lists))
    spellings = match_names(needed, given)
    not_given = [name for name in needed if name not in spellings]
    from_training = [one.name for schema in schemas for one in schema.derivation.lists]

    remarks = []
    for name in given:
        if name in spellings.values():
            continue
        hint = suggestion(name, not_given)
        if hint and not match_names([name], from_training):
            raise InvalidSetting(Option("lists"), f": there is no list {name!r}{hint}.")
        in_use = f" The lists in use are: {', '.join(needed)}." if needed else ""
        remark = f": {name} is not read, since no input or rule uses such a list.{in_use}"
        remarks.append(Message(Option("lists"), remark))
    return {name: given[spelling] for name, spelling in spellings.items()}, remarks


def needed_columns(schema: Schema, given: Mapping[str, object]) -> tuple[str, ...]:
    """What a table of applications must have. For a list that is given apart, that is its key."""
    names = [field.name for field in schema.sent_fields]
    for one in schema.lists:
        if one.name not in given:
            names.append(one.name)
        elif one.key:
            names.append(one.key)
    return tuple(dict.fromkeys(names))


@dataclass(frozen=True)
class RecordCounts:
    """What became of one list's records. One that several rows share is counted for each."""

    used: int = 0
    later: int = 0
    undated: int = 0
    own: int = 0
    rows_with_none: int = 0
    rows_unknown: int = 0

    @classmethod
    def of(cls, records: Records) -> "RecordCounts":
        has_none = (records.starts == records.ends) & ~records.is_unknown
        return cls(
            used=len(records.known),
            later=records.left_out.later,
            undated=records.left_out.undated,
            own=records.left_out.own,
            rows_with_none=int(has_none.sum()),
            rows_unknown=int(records.is_unknown.sum()),
        )

    def __add__(self, other: "RecordCounts") -> "RecordCounts":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return RecordCounts(*(own + others for own, others in pairs))

    def account(self, list_name: str) -> str:
        """All of this in sentences."""
        records_were = "record was" if self.used == 1 else "records were"
        rows_have = "row has" if self.rows_with_none == 1 else "rows have"
        sentences = [
            f"The list {list_name}: {self.used:,} {records_were} used, and "
            f"{self.rows_with_none:,} {rows_have} none."
        ]
        if self.rows_unknown:
            rows = "row" if self.rows_unknown == 1 else "rows"
            sentences.append(f"For {self.rows_unknown:,} {rows} it is unknown.")
        reasons = {
            "later than the application": self.later,
            "undated": self.undated,
            "the loan's own": self.own,
        }
        left_out = [f"{count:,} as {why}" for why, count in reasons.items() if count]
        sentences.append(f"Records left out: {', '.join(left_out) or 'none'}.")
        return " ".join(sentences)
