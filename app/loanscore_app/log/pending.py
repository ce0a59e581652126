"""Decisions that have been given their ids and their time, and wait to be logged."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Array
from loanscore.deciding.answer_columns import LazyColumn
from loanscore.deciding.answers import Record
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Decisions
from loanscore.schema.identifiers import id_key
from loanscore.strategy.strategy import REFER
from loanscore_app.log.encodings import Answers, JsonRows, Rows, TableRows
from loanscore_app.log.entries import ROWS_PER_ENTRY, Entry
from loanscore_app.log.idempotency import IdempotencyKey
from loanscore_app.log.ids import DAY, entry_id, iso_time, time_of
from loanscore_app.log.records import LoggedRecord
from loanscore_app.log.tallies import tally

_ROW_SUFFIXES = pa.array([f"-{row}" for row in range(ROWS_PER_ENTRY)])


class DecisionRequest(NamedTuple):
    """Who asks for decisions, and of which model."""

    decider: Decider
    caller: str
    trial: bool = False
    key: IdempotencyKey | None = None
    reasons: bool = False
    """Whether to give reasons. A batch gets them for every row, and a single one if declined."""
    addressee_fields: tuple[str, ...] = ()
    """Fields among the applications' `inputs` that are to be logged apart, for notices alone."""


class Trace(NamedTuple):
    """What is known of one request beyond its applications."""

    request_id: str = ""
    size: int = 0
    """The size of its body, in bytes."""


class NewEntry(NamedTuple):
    entry: Entry
    applicants: list[str]
    """The keys of the ids by which it can be found."""
    settled: bool
    """Whether it holds no referral."""


class Pending:
    def __init__(
        self,
        request: DecisionRequest,
        decisions: Decisions,
        *,
        stem: str,
        request_ids: Sequence[str],
        rows_per_entry: int,
        first_chunk: int = 0,
    ) -> None:
        """`request_ids` has one for each row. A batch's later blocks number their chunks on."""
        self.request = request
        self._decisions = decisions
        self._request_ids = request_ids
        self._rows_per_entry = rows_per_entry

        row_count = len(decisions)
        # A batch of no rows still has an entry, from which its retry is answered.
        entry_count = len(range(0, row_count, rows_per_entry)) or 1
        self.entry_ids = [entry_id(stem, first_chunk + chunk) for chunk in range(entry_count)]

        decided_at = time_of(stem)
        self.tally = None if request.trial else tally(request.decider, decided_at // DAY, decisions)
        stamped = replace(
            decisions,
            decision_id=_DecisionIds(self.entry_ids, np.arange(row_count), rows_per_entry),
            decided_at=iso_time(decided_at),
            trial=request.trial or None,
        )
        came_as_json = isinstance(decisions.applications.inputs, list)
        self.answers: Answers = stamped.records() if came_as_json else stamped.table()

    def entries(self) -> Iterator[NewEntry]:
        """Each entry is packed only when it is asked for, so that other commits can go between."""
        for chunk, name in enumerate(self.entry_ids):
            span = slice(chunk * self._rows_per_entry, (chunk + 1) * self._rows_per_entry)
            answers = self.answers[span]
            if isinstance(answers, list):
                rows = self._with_json_inputs(answers, span)
            else:
                rows = self._with_table_inputs(answers, span)
            applicants = set(map(id_key, rows.column("id")))
            has_referral = REFER in self._decisions.judgement.decision[span].tolist()
            yield NewEntry(
                entry=Entry.of(name, self.request.caller, rows),
                applicants=sorted(filter(None, applicants)),
                settled=self.request.trial or not has_referral,
            )

    def _with_json_inputs(self, answers: list[Record], span: slice) -> Rows:
        """A row with an error was given no decision, so its inputs are not kept."""
        applications = self._decisions.applications
        rows = zip(
            answers,
            applications.inputs[span],
            applications.X[span].tolist(),
            self._request_ids[span],
            strict=True,
        )
        logged = [
            answer
            if "error" in answer
            else {**answer, "inputs": inputs, "parsed": parsed, "request_id": request_id}
            for answer, inputs, parsed, request_id in rows
        ]
        records = cast("list[LoggedRecord]", logged)
        if self.request.addressee_fields:
            records = [self._with_addressee_apart(record) for record in records]
        return JsonRows(records)

    def _with_addressee_apart(self, record: LoggedRecord) -> LoggedRecord:
        if "inputs" not in record:
            return record
        inputs = dict(record["inputs"])
        present = [name for name in self.request.addressee_fields if name in inputs]
        addressee = {name: inputs.pop(name) for name in present}
        return {**record, "inputs": inputs, "addressee": addressee}

    def _with_table_inputs(self, answers: pa.Table, span: slice) -> Rows:
        applications = self._decisions.applications
        sent: pa.Table = applications.inputs[span]
        X = applications.X[span]
        apart = [name for name in self.request.addressee_fields if name in sent.column_names]
        columns = {
            "inputs": sent.drop_columns(apart).to_struct_array(),
            "parsed": pa.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1]),
        }
        if apart:
            columns["addressee"] = sent.select(apart).to_struct_array()
        if applications.errors:
            # Taking a masked position gives null, so the inputs of rows with errors are not kept.
            sound_rows = pa.array(np.arange(len(X)), mask=applications.failed[span])
            columns = {name: column.take(sound_rows) for name, column in columns.items()}
        table = answers
        for name, column in columns.items():
            table = table.append_column(name, column)
        request_ids = pa.array(self._request_ids[span], pa.string())
        return TableRows(table.append_column("request_id", request_ids))


class _DecisionIds(LazyColumn):
    def __init__(self, entry_ids: list[str], numbers: Array, rows_per_entry: int) -> None:
        """`numbers` counts the decisions on from one entry to the next."""
        self._entry_ids = entry_ids
        self._numbers = numbers
        self._rows_per_entry = rows_per_entry

    def tolist(self) -> list[str]:
        size = self._rows_per_entry
        return [f"{self._entry_ids[n // size]}-{n % size}" for n in self._numbers.tolist()]

    def arrow(self) -> pa.Array:
        chunks, rows = np.divmod(self._numbers, self._rows_per_entry)
        entry_ids = pa.array(self._entry_ids).take(chunks)
        return pc.binary_join_element_wise(entry_ids, _ROW_SUFFIXES.take(rows), "")

    def take(self, rows: Array) -> "_DecisionIds":
        return _DecisionIds(self._entry_ids, self._numbers[rows], self._rows_per_entry)
