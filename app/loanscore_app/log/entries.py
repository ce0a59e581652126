"""An entry of the log: single decisions that were made together, or one chunk of a batch."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from loanscore.deciding.answers import Record
from loanscore.deciding.decisions import as_records
from loanscore.schema.identifiers import id_key
from loanscore.tables.json_cells import as_json
from loanscore.values.notation import Notation
from loanscore_app.errors import DamagedEntry
from loanscore_app.log.encodings import ERASED, Answers, Rows, decode
from loanscore_app.log.ids import iso_time, time_of
from loanscore_app.log.records import LoggedRecord

ROWS_PER_ENTRY = 1000
"""The most that an entry holds."""
RECORDS_PER_ENTRY = 20_000
"""The most records in an entry's lists, unless one application alone has more.

To find one decision, its whole entry must be decoded.
"""
EDITION = 2
"""Raise it with any change after which the same strategy may decide an application otherwise.

A replay then knows that an entry was decided before that change. Edition 1 mended rules and limits,
and edition 2 the search for offers.
"""


@dataclass(frozen=True)
class Entry:
    """It is decoded when it is first asked for its rows. That may raise DamagedEntry."""

    id: str
    caller: str
    form: str
    payload: bytes
    edition: int | None
    """The EDITION under which it was decided, or None if that was before release 0.3."""
    product: str

    @classmethod
    def of(cls, id: str, rows: Rows, *, caller: str, product: str) -> "Entry":
        form, payload = rows.encode()
        return cls(id, caller, form, payload, EDITION, product)

    def stored(self, *, settled: bool) -> dict[str, object]:
        """Its row in the table of entries."""
        return {
            "id": self.id,
            "caller": self.caller,
            "form": self.form,
            "payload": self.payload,
            "edition": self.edition,
            "product": self.product,
            "settled": settled or None,
        }

    @cached_property
    def rows(self) -> Rows:
        with self._decoding():
            return decode(self.form, self.payload)

    @property
    def is_readable(self) -> bool:
        try:
            return self.rows is not None
        except DamagedEntry:
            return False

    @property
    def damage(self) -> DamagedEntry:
        return DamagedEntry(self.id, iso_time(time_of(self.id)))

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except ValueError:
            raise self.damage from None

    @cached_property
    def notations(self) -> tuple[Notation, ...]:
        return self.rows.notations()

    def records(self, row: int | None = None) -> list[LoggedRecord]:
        """All rows, or the one that is asked for, if there is such a row."""
        wanted = slice(None) if row is None else slice(row, row + 1)
        with self._decoding():
            return self.rows.records(wanted)

    def records_at(self, rows: Collection[int]) -> list[LoggedRecord]:
        """Those of these rows that it has."""
        with self._decoding():
            return self.rows.only(rows).records(slice(None)) if rows else []

    def answers(self) -> Answers:
        """The rows as they were sent to the caller."""
        return self.rows.answers()

    def answer_records(self, rows: list[int] | None = None) -> list[Record]:
        """All rows or some, without their inputs, which take the longest to unpack."""
        answers = self.answers()
        if isinstance(answers, list):
            return answers if rows is None else [answers[row] for row in rows]
        with self._decoding():
            return as_records(answers if rows is None else answers.take(np.array(rows, int)))

    def names(self) -> list[str | None]:
        """The key of each row's id, or else the id of its decision."""
        pairs = zip(self.applicants(), self.rows.column("decision_id"), strict=True)
        return [applicant or decision_id for applicant, decision_id in pairs]

    def applicants(self) -> list[str | None]:
        """The key of each row's id."""
        return [id_key(identifier) for identifier in self.rows.column("id")]

    def decision_ids(self) -> list[str]:
        """The ids of the rows that hold a decision."""
        return [decision_id for decision_id in self.rows.column("decision_id") if decision_id]

    def live_decisions(self) -> list[str | None]:
        """Each row's decision, or None for a trial or an error."""
        pairs = zip(self.rows.column("decision"), self.rows.column("trial"), strict=True)
        return [None if trial else decision for decision, trial in pairs]

    def erased_rows(self) -> set[int]:
        return {row for row, error in enumerate(self.rows.column("error")) if error == ERASED}

    def without(self, erased: Collection[int]) -> "Entry":
        """The entry with these rows blanked. It is this very entry if they all are already."""
        if set(erased) <= self.erased_rows():
            return self
        form, payload = self.rows.without(erased).encode()
        return replace(self, form=form, payload=payload)

    def has_same_bytes(self, other: "Entry") -> bool:
        return (self.caller, self.form, self.payload) == (other.caller, other.form, other.payload)

    def says_the_same(self, other: "Entry") -> bool:
        """Whether two readable copies agree. Their bytes may differ, once rows are erased."""
        return self.has_same_bytes(other) or self._content() == other._content()

    def _content(self) -> tuple[str, Any]:
        # As JSON, the gaps among the parsed values are equal to each other. As NaN they are not.
        return self.caller, as_json(self.records())
