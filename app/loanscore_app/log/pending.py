"""Decisions that have been given their ids and their time, and wait to be logged."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Array
from loanscore.deciding.answer_columns import LazyColumn
from loanscore.deciding.answers import Record
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Decisions
from loanscore.schema.applications import Applications
from loanscore.schema.identifiers import id_key
from loanscore.strategy.strategy import REFER
from loanscore_app.log.encodings import Answers, JsonRows, Rows, TableRows
from loanscore_app.log.entries import RECORDS_PER_ENTRY, ROWS_PER_ENTRY, Entry
from loanscore_app.log.idempotency import IdempotencyKey
from loanscore_app.log.ids import DAY, entry_id, iso_time, time_of
from loanscore_app.log.portions import in_portions, record_count
from loanscore_app.log.records import LoggedRecord
from loanscore_app.log.tallies import tally

_ROW_SUFFIXES = pa.array([f"-{row}" for row in range(ROWS_PER_ENTRY)])
_LONGEST_SHORT_BODY = 1 << 16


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

    @property
    def is_long(self) -> bool:
        """Whether its body would take more than a few milliseconds to parse."""
        return self.size > _LONGEST_SHORT_BODY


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

        self._starts = _starts_of_entries(decisions.applications, rows_per_entry)
        self.entry_ids = [entry_id(stem, first_chunk + chunk) for chunk in range(len(self._starts))]

        decided_at = time_of(stem)
        self.tally = None if request.trial else tally(request.decider, decided_at // DAY, decisions)
        stamped = replace(
            decisions,
            decision_id=_DecisionIds(self.entry_ids, self._starts, np.arange(len(decisions))),
            decided_at=iso_time(decided_at),
            trial=request.trial or None,
        )
        came_as_json = isinstance(decisions.applications.inputs, list)
        self.answers: Answers = stamped.records() if came_as_json else stamped.table()

    def entries(self) -> Iterator[NewEntry]:
        """Each entry is packed only when it is asked for, so that other commits can go between."""
        bounds = pairwise([*self._starts, len(self._decisions)])
        for name, (start, end) in zip(self.entry_ids, bounds, strict=True):
            span = slice(start, end)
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
        table = table.append_column("request_id", request_ids)
        return TableRows.with_lists(table, _list_columns(applications))


def _list_columns(applications: Applications) -> list[str]:
    """The columns of a table's `inputs` that hold lists, as JSON text."""
    sent: pa.Table = applications.inputs
    return [name for name in applications.lists if name in sent.column_names]


def _starts_of_entries(applications: Applications, rows_per_entry: int) -> list[int]:
    """The first row of each entry. A batch of no rows still has one, to answer its retry from."""
    row_count = len(applications.X)
    if row_count <= 1 or not applications.lists:
        return list(range(0, row_count or 1, rows_per_entry))
    portions = in_portions(
        range(row_count),
        _record_counts(applications).__getitem__,
        most_items=rows_per_entry,
        most_size=RECORDS_PER_ENTRY,
    )
    return [rows[0] for rows in portions]


def _record_counts(applications: Applications) -> list[int]:
    if isinstance(applications.inputs, list):
        return list(map(record_count, applications.inputs))
    counts = np.zeros(len(applications.X), np.int64)
    for name in _list_columns(applications):
        counts += pc.count_substring(applications.inputs[name], "{").fill_null(0).to_numpy()
    return list(counts.tolist())


class _DecisionIds(LazyColumn):
    def __init__(self, entry_ids: list[str], starts: list[int], numbers: Array) -> None:
        """`numbers` counts decisions on through the entries, and `starts` has each one's first."""
        self._entry_ids = entry_ids
        self._starts = starts
        self._numbers = numbers

    def tolist(self) -> list[str]:
        ids = []
        for number in self._numbers.tolist():
            chunk = bisect_right(self._starts, number) - 1
            ids.append(f"{self._entry_ids[chunk]}-{number - self._starts[chunk]}")
        return ids

    def arrow(self) -> pa.Array:
        starts = np.array(self._starts)
        chunks = starts.searchsorted(self._numbers, side="right") - 1
        rows = self._numbers - starts[chunks]
        entry_ids = pa.array(self._entry_ids).take(chunks)
        return pc.binary_join_element_wise(entry_ids, _ROW_SUFFIXES.take(rows), "")

    def take(self, rows: Array) -> "_DecisionIds":
        return _DecisionIds(self._entry_ids, self._starts, self._numbers[rows])
