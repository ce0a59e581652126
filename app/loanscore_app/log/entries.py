"""An entry of the log: a list of decisions, as JSON or as an Arrow table.

An entry's id is its request's *stem* (the time and a random part) followed by a chunk number, so
ids sort by time and a batch's chunks lie together. A decision's id adds its row in the entry.
"""

import json
import random
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from loanscore.deciding.decisions import Record, as_records
from loanscore.schema.fields import Notation
from loanscore.schema.identifiers import id_key
from loanscore_app.errors import DamagedEntry

CHUNK_ROWS = 1000
DAY = 86_400_000
ERASED = "This decision was erased."
Answers: TypeAlias = "list[Record] | pa.Table"
"""Records for applications that came as JSON, and a table for those that came in one."""
_APPLICATION = ("inputs", "parsed", "request_id")
_STEM = 27
_DECISION_ID = re.compile(r"([0-9a-f]{30})-(0|[1-9][0-9]{0,5})")


def now() -> int:
    return time.time_ns() // 1_000_000


def iso_time(at: int) -> str:
    return f"{_iso_second(at // 1000)}.{at % 1000:03d}Z"


@lru_cache(maxsize=16)
def _iso_second(second: int) -> str:
    return f"{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%M:%S}"


def new_stem(at: int) -> str:
    """Unique, but no secret. Python seeds `random` afresh in each process."""
    return f"{at:011x}{random.getrandbits(64):016x}"


def time_bound(at: int) -> str:
    """Ids below this are from before `at`."""
    return f"{max(at, 0):011x}"


def time_span(since: datetime | None, until: datetime | None) -> tuple[int, int]:
    """A time that names no zone is in UTC."""
    start, end = (
        min(int(1000 * at.replace(tzinfo=at.tzinfo or UTC).timestamp()), 16**11 - 1)
        for at in (since or datetime(1970, 1, 1), until or datetime(2500, 1, 1))
    )
    return start, end


def time_of(any_id: str) -> int:
    return int(any_id[:11], 16)


def stem_of(any_id: str) -> str:
    return any_id[:_STEM]


def entry_id(stem: str, chunk: int) -> str:
    return f"{stem}{chunk:03x}"


def locate(decision_id: str) -> tuple[str, int] | None:
    match = _DECISION_ID.fullmatch(decision_id)
    return (match[1], int(match[2])) if match else None


@dataclass(frozen=True)
class Entry:
    id: str
    caller: str
    form: str
    payload: bytes

    @classmethod
    def of_records(cls, id: str, caller: str, records: list[Record]) -> "Entry":
        """Each record is an answer, with its `inputs` as sent and as `parsed`."""
        payload = to_json(records, inf_nan_mode="null")
        if len(records) > 1 and any("error" in record for record in records):
            return cls(
                id, caller, "json+zlib", zlib.compress(payload, 1)
            )  # Errors are long and alike.
        return cls(id, caller, "json", payload)

    @classmethod
    def of_table(cls, id: str, caller: str, table: pa.Table) -> "Entry":
        """The table is answers, with a struct column of `inputs` and a list column `parsed`."""
        sink, options = (
            pa.BufferOutputStream(),
            pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False),
        )
        with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
            writer.write_table(table)
        return cls(id, caller, "arrow", sink.getvalue().to_pybytes())

    def row(self, *, settled: bool) -> dict[str, object]:
        stored = {"id": self.id, "caller": self.caller, "form": self.form, "payload": self.payload}
        return stored | {"settled": settled or None}

    def table(self) -> pa.Table:
        with self._unpacking():
            (table := pa.ipc.open_stream(self.payload).read_all()).validate(full=True)
        return table

    @contextmanager
    def _unpacking(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, OSError, zlib.error, pa.ArrowException):
            raise DamagedEntry(
                f"The log's entry {self.id}, from {iso_time(time_of(self.id))}, is damaged. "
                "Restore it from a backup."
            ) from None

    @cached_property
    def notations(self) -> tuple[Notation, ...]:
        """For a table from release 0.1, which has no `parsed`: what its inputs were read under."""
        if self.form != "arrow":
            return ()
        stored = pa.ipc.open_stream(self.payload).schema.metadata[b"notations"]
        return tuple(Notation(*pair) for pair in json.loads(stored))

    def records(self, row: int | None = None, *, inputs: bool = True) -> list[Record]:
        """All rows, or the one asked for. Those that carried an error have no `decision_id`."""
        rows = slice(None) if row is None else slice(row, row + 1)
        if self.form != "arrow":
            # pydantic's parser stops at 200 levels, which a logged field may reach by itself.
            with self._unpacking():
                text = self.payload if self.form == "json" else zlib.decompress(self.payload)
                records: list[Record] = json.loads(text)[rows]
            return records if inputs else [without_inputs(record) for record in records]
        with self._unpacking():
            return as_records((self.table() if inputs else self._answer_table())[rows])

    def answers(self) -> Answers:
        """As they were sent to the caller."""
        if self.form != "arrow":
            return self.records(inputs=False)
        return self._answer_table()

    def _answer_table(self) -> pa.Table:
        table = self.table()
        return table.select([name for name in table.column_names if name not in _APPLICATION])

    def applicants(self) -> list[str | None]:
        """The key of each row's id."""
        if self.form == "arrow":
            return list(map(id_key, self.table()["id"].to_pylist()))
        return [id_key(record["id"]) for record in self.records()]

    def decision_ids(self) -> list[str]:
        """Of the rows that hold a decision."""
        if self.form == "arrow":
            return list(self.table()["decision_id"].drop_null().to_pylist())
        return [record["decision_id"] for record in self.records() if "decision_id" in record]

    def live_decisions(self) -> list[str | None]:
        """Each row's decision, or None for a trial or an error."""
        if self.form != "arrow":
            return [None if "trial" in r else r.get("decision") for r in self.records()]
        table = self.table()
        return (
            [None] * len(table) if "trial" in table.column_names else table["decision"].to_pylist()
        )

    def without(self, rows: list[int]) -> "Entry":
        """The entry with these rows blanked. The others keep their places, and so their ids."""
        if self.form != "arrow":
            records = self.records()
            for row in rows:
                records[row] = {"id": None, "error": ERASED}
            return Entry.of_records(self.id, self.caller, records)
        table = self.table()
        gone = np.isin(np.arange(len(table)), rows)
        table = table.take(pa.array(np.arange(len(table)), mask=gone))
        errors = pc.if_else(gone, ERASED, table["error"].combine_chunks())
        table = table.set_column(table.column_names.index("error"), "error", errors)
        return Entry.of_table(self.id, self.caller, table)


def without_inputs(record: Record) -> Record:
    return {name: value for name, value in record.items() if name not in _APPLICATION}
