"""The two ways in which an entry's rows are stored: as JSON, or as an Arrow table.

Applications that were parsed one by one are stored as JSON, and those that were parsed by column as
a table, since converting either would cost more than deciding them. Both kinds answer the same
questions.
"""

import json
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, TypeAlias, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.deciding.answers import Record
from loanscore.deciding.decisions import as_records
from loanscore.tables.json_cells import as_json, values_of
from loanscore.values.notation import Notation
from loanscore_app.log.records import ABOUT_THE_APPLICATION, LoggedRecord, without_inputs

ERASED = "This decision was erased."
"""The log stores this as an erased row's error, and knows such a row by it. Never reword it."""
TABLE = "arrow"
"""The form of the rows of a table, whose inputs are its cells."""
JSON_IN_COLUMNS = "json+arrow"
"""The form of JSON objects that were parsed by column. `tables/json_cells.py` has its columns."""
_LISTS = b"lists"
"""Under this key, a table's metadata names the inputs that are lists."""
_INPUTS_OF_ARMS = b"inputs of arms"
"""Under this key, it names the inputs of each arm of a test. The other inputs are null."""
Answers: TypeAlias = "list[Record] | pa.Table"
"""Records for applications that were parsed one by one, and else a table."""


def records_of(answers: Answers) -> list[Record]:
    return answers if isinstance(answers, list) else as_records(answers)


class Rows(ABC):
    """An entry's rows. Each is an answer, with its `inputs` as sent and as `parsed`.

    A row that carried an error, or that was erased, has an `error` and no `decision_id`.
    """

    @abstractmethod
    def encode(self) -> tuple[str, bytes]:
        """The name of the form in which they are stored, and the stored bytes."""

    @abstractmethod
    def column(self, name: str) -> list[Any]:
        """One member of every row, with None where a row lacks it."""

    @abstractmethod
    def records(self, rows: slice) -> list[LoggedRecord]:
        """Some of the rows, whole."""

    @abstractmethod
    def only(self, rows: Collection[int]) -> "Rows":
        """Those of these rows that there are."""

    @abstractmethod
    def answers(self) -> Answers:
        """The rows as they were sent to the caller."""

    @abstractmethod
    def without(self, erased: Collection[int]) -> "Rows":
        """The same with some rows blanked. The others keep their places, and so their ids."""

    @property
    def came_as_json(self) -> bool:
        """Whether each value was read by itself, with no notation that its column had settled."""
        return True

    def notations(self) -> tuple[Notation, ...]:
        """How each column was written, for a table from release 0.1, which has no `parsed`."""
        return ()


class JsonRows(Rows):
    def __init__(self, records: list[LoggedRecord]) -> None:
        self._records = records

    def encode(self) -> tuple[str, bytes]:
        text = as_json(self._records)
        # Errors are long and alike, so a batch that has any is worth compressing.
        if len(self._records) > 1 and any("error" in record for record in self._records):
            return "json+zlib", zlib.compress(text, 1)
        return "json", text

    def column(self, name: str) -> list[Any]:
        return [record.get(name) for record in self._records]

    def records(self, rows: slice) -> list[LoggedRecord]:
        return self._records[rows]

    def only(self, rows: Collection[int]) -> Rows:
        return JsonRows([self._records[row] for row in rows if row < len(self._records)])

    def answers(self) -> Answers:
        return [without_inputs(record) for record in self._records]

    def without(self, erased: Collection[int]) -> Rows:
        blank: LoggedRecord = {"id": None, "error": ERASED}
        rows = enumerate(self._records)
        return JsonRows([blank if row in erased else record for row, record in rows])


class TableRows(Rows):
    def __init__(self, table: pa.Table, form: str) -> None:
        """`inputs` is a column of structs, and `parsed` a column of lists."""
        self.table = table
        self._form = form

    @property
    def came_as_json(self) -> bool:
        return self._form == JSON_IN_COLUMNS

    @classmethod
    def described(
        cls, table: pa.Table, form: str, lists: list[str], inputs_of_arms: dict[str, list[str]]
    ) -> "TableRows":
        """`lists` names the inputs that hold JSON text, and that records are to have as arrays."""
        known = {_LISTS: lists, _INPUTS_OF_ARMS: inputs_of_arms}
        metadata = {key: json.dumps(value) for key, value in known.items() if value}
        return cls(table.replace_schema_metadata(metadata) if metadata else table, form)

    def encode(self) -> tuple[str, bytes]:
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(sink, self.table.schema, options=options) as writer:
            # Arrow pads a slice with the bytes that follow it, which are other applicants' and
            # would outlast their erasure. A copy has only its own.
            if batches := self.table.to_batches():
                writer.write_batch(pa.concat_batches(batches))
        return self._form, sink.getvalue().to_pybytes()

    def column(self, name: str) -> list[Any]:
        if name not in self.table.column_names:
            return [None] * len(self.table)
        return values_of(self.table[name])

    def records(self, rows: slice) -> list[LoggedRecord]:
        records = cast("list[LoggedRecord]", as_records(self.table[rows]))
        metadata = self.table.schema.metadata or {}
        if inputs_of_arms := json.loads(metadata.get(_INPUTS_OF_ARMS, "{}")):
            for record in records:
                if inputs := record.get("inputs"):
                    names = inputs_of_arms[record["arm"]]
                    record["inputs"] = {name: inputs[name] for name in names if name in inputs}
        for name in json.loads(metadata.get(_LISTS, "[]")):
            for record in records:
                if text := record.get("inputs", {}).get(name):
                    record["inputs"][name] = json.loads(text)
        return records

    def only(self, rows: Collection[int]) -> Rows:
        present = [row for row in rows if row < len(self.table)]
        return TableRows(self.table.take(pa.array(present, pa.int64())), self._form)

    def answers(self) -> Answers:
        names = self.table.column_names
        answers = self.table.select([name for name in names if name not in ABOUT_THE_APPLICATION])
        return answers.replace_schema_metadata()

    def without(self, erased: Collection[int]) -> Rows:
        positions = np.arange(len(self.table))
        is_erased = np.isin(positions, list(erased))
        # Taking a masked position gives a row that is null in every column.
        blanked = self.table.take(pa.array(positions, mask=is_erased))
        errors = pc.if_else(is_erased, ERASED, blanked["error"].combine_chunks())
        blanked = blanked.set_column(blanked.column_names.index("error"), "error", errors)
        return TableRows(blanked, self._form)

    def notations(self) -> tuple[Notation, ...]:
        stored = json.loads(self.table.schema.metadata[b"notations"])
        return tuple(Notation(decimal, day_first) for decimal, day_first in stored)


def decode(form: str, payload: bytes) -> Rows:
    """Undo `Rows.encode`. Raises ValueError if the bytes are not what it wrote."""
    try:
        if form in (TABLE, JSON_IN_COLUMNS):
            return TableRows(_decode_table(payload), form)
        return _decode_json(zlib.decompress(payload) if form == "json+zlib" else payload)
    except (TypeError, OSError, zlib.error, pa.ArrowException) as error:
        raise ValueError("The bytes cannot be decoded.") from error


def _decode_table(payload: bytes) -> pa.Table:
    table = pa.ipc.open_stream(payload).read_all()
    table.validate(full=True)
    if not {"id", "decision_id", "error"} <= set(table.column_names):
        raise ValueError("It is not a table of answers.")
    return table


def _decode_json(text: bytes) -> JsonRows:
    # pydantic's parser stops at 200 levels, which a logged field may reach by itself.
    records = json.loads(text)
    if not (isinstance(records, list) and all(isinstance(r, dict) and "id" in r for r in records)):
        raise ValueError("It is not a list of answers.")
    return JsonRows(records)
