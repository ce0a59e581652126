"""Decisions that have been given their ids and their time, and wait to be logged."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Array
from loanscore.deciding.answer_columns import LazyColumn
from loanscore.deciding.answers import Record
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Stamp
from loanscore.schema.applications import Applications, Inputs
from loanscore.schema.identifiers import id_key
from loanscore.schema.json_columns import JsonColumns
from loanscore.strategy.strategy import REFER
from loanscore.tables.json_cells import values_of
from loanscore_app.log.arms import Arm, RunningTest
from loanscore_app.log.attempts import NO_ATTEMPT, Hold
from loanscore_app.log.encodings import JSON_IN_COLUMNS, TABLE, Answers, JsonRows, Rows, TableRows
from loanscore_app.log.entries import RECORDS_PER_ENTRY, ROWS_PER_ENTRY, Entry
from loanscore_app.log.idempotency import IdempotencyKey
from loanscore_app.log.ids import DAY, entry_id, iso_time, time_of
from loanscore_app.log.marking import marks_and_lending
from loanscore_app.log.portions import in_portions, record_count
from loanscore_app.log.records import LoggedRecord
from loanscore_app.log.shares import Share, in_block_order
from loanscore_app.log.succession import NewAttempts, Rescoring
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
    product: str = ""
    test: RunningTest | None = None
    """The test that is running, whose other arm decides some of the applications."""
    arm: Arm | None = None
    """During a test, the arm to which `decider` belongs, once that is known."""
    rescoring: Rescoring | None = None

    @property
    def deciders(self) -> list[Decider]:
        """Each that may decide one of its applications."""
        return [self.decider, self.test.decider] if self.test else [self.decider]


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
    attempts: NewAttempts
    settled: bool
    """Whether it holds no referral."""


class Pending:
    def __init__(
        self,
        request: DecisionRequest,
        shares: Sequence[Share],
        *,
        stem: str,
        request_ids: Sequence[str],
        rows_per_entry: int,
        first_chunk: int = 0,
    ) -> None:
        """`request_ids` has one for each row. A batch's later blocks number their chunks on."""
        self.request = request
        self._shares = shares
        self._request_ids = request_ids
        self._laid_out_alike = partial(
            Pending, stem=stem, rows_per_entry=rows_per_entry, first_chunk=first_chunk
        )

        self._starts = _starts_of_entries(shares, len(request_ids), rows_per_entry)
        self.entry_ids = [entry_id(stem, first_chunk + chunk) for chunk in range(len(self._starts))]

        decided_at = time_of(stem)
        self.tallies = [
            tally(share, decided_at // DAY, request.product)
            for share in shares
            if not request.trial
        ]
        self._answers_of_shares = [self._stamped(share, decided_at) for share in shares]
        self.answers = self._answers_of_shares[0]
        self._is_divided = shares[0].rows is not None
        if self._is_divided:
            positions = [share.positions for share in shares]
            self.answers = in_block_order(self._answers_of_shares, positions)

    def _stamped(self, share: Share, decided_at: int) -> Answers:
        stamp = Stamp(
            decision_id=_DecisionIds(self.entry_ids, self._starts, share.positions),
            decided_at=iso_time(decided_at),
            trial=self.request.trial or None,
            arm=share.arm.name if share.arm else None,
            test=share.arm.test if share.arm else None,
        )
        decisions = share.decisions
        is_by_row = isinstance(decisions.applications.inputs, list)
        return decisions.records(stamp) if is_by_row else decisions.table(stamp)

    def under_holds(self, holds: Mapping[str, Hold]) -> "Pending":
        """The same block with some of its decisions held. `holds` are by the decisions' ids."""
        start_of_entry = dict(zip(self.entry_ids, self._starts, strict=True))
        held_by_position = {}
        for decision_id, hold in holds.items():
            entry, _, row = decision_id.partition("-")
            held_by_position[start_of_entry[entry] + int(row)] = hold.as_answered()
        shares = [share.under_holds(held_by_position) for share in self._shares]
        return self._laid_out_alike(self.request, shares, request_ids=self._request_ids)

    def entries(self) -> list[NewEntry]:
        return [self.entry(chunk) for chunk in range(len(self.entry_ids))]

    def entry(self, chunk: int) -> NewEntry:
        """Pack one of its entries, which are counted from 0."""
        request, span = self.request, self._span(chunk)
        rows = self._rows(span)
        has_referral = any(
            REFER in share.decisions.judgement.decision[share.part_within(span)].tolist()
            for share in self._shares
        )
        entry = Entry.of(
            self.entry_ids[chunk], rows, caller=request.caller, product=request.product
        )
        return NewEntry(entry, self.attempts(chunk), settled=request.trial or not has_referral)

    def attempts(self, chunk: int) -> NewAttempts:
        span = self._span(chunk)
        if isinstance(self.answers, list):
            ids = [answer["id"] for answer in self.answers[span]]
        else:
            ids = values_of(self.answers["id"][span])
        names = list(map(id_key, ids))
        marks, lends = [NO_ATTEMPT] * len(names), [False] * len(names)
        if any(names) and not self.request.trial:
            marks, lends = marks_and_lending(self._shares, span)
        product, rescoring = self.request.product, self.request.rescoring
        return NewAttempts(product, self.entry_ids[chunk], names, marks, lends, rescoring)

    def _span(self, chunk: int) -> slice:
        is_last = chunk + 1 == len(self._starts)
        end = len(self._request_ids) if is_last else self._starts[chunk + 1]
        return slice(self._starts[chunk], end)

    def _rows(self, span: slice) -> Rows:
        """A span of the block as it is logged: the answers, each with its application."""
        shares = self._shares
        parts = []
        for share, answers in zip(shares, self._answers_of_shares, strict=True):
            part = share.part_within(span)
            # A block in several shares is a batch, whose rows all have one request's id.
            request_ids = self._request_ids[part]
            applications = share.decisions.applications
            if isinstance(answers, list):
                parts.append(self._with_json_inputs(answers, applications, part, request_ids))
            else:
                parts.append(self._with_table_inputs(answers, applications, part, request_ids))
        logged = parts[0]
        if self._is_divided:
            positions = [share.positions[share.part_within(span)] for share in shares]
            logged = in_block_order(parts, positions)
        if isinstance(logged, list):
            return JsonRows(cast("list[LoggedRecord]", logged))
        came_as_json = isinstance(shares[0].decisions.applications.inputs, JsonColumns)
        form = JSON_IN_COLUMNS if came_as_json else TABLE
        return TableRows.described(logged, form, _list_columns(shares), self._inputs_of_arms())

    def _inputs_of_arms(self) -> dict[str, list[str]]:
        """The names of the inputs that each arm of a test has read, if there are several arms."""
        inputs_of_arms = {}
        for share in self._shares:
            if share.arm and len(self._shares) > 1:
                sent: pa.Table = share.decisions.applications.inputs
                inputs_of_arms[share.arm.name] = sent.column_names
        return inputs_of_arms

    def _with_json_inputs(
        self,
        answers: list[Record],
        applications: Applications,
        part: slice,
        request_ids: Sequence[str],
    ) -> Answers:
        """A row with an error was given no decision, so its inputs are not kept."""
        rows = zip(
            answers[part],
            cast("list[Inputs]", applications.inputs)[part],
            applications.X[part].tolist(),
            request_ids,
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
        return records

    def _with_addressee_apart(self, record: LoggedRecord) -> LoggedRecord:
        if "inputs" not in record:
            return record
        inputs = dict(record["inputs"])
        present = [name for name in self.request.addressee_fields if name in inputs]
        addressee = {name: inputs.pop(name) for name in present}
        return {**record, "inputs": inputs, "addressee": addressee}

    def _with_table_inputs(
        self, answers: pa.Table, applications: Applications, part: slice, request_ids: Sequence[str]
    ) -> Answers:
        inputs = applications.inputs
        sent: pa.Table = (inputs.table if isinstance(inputs, JsonColumns) else inputs)[part]
        X = applications.X[part]
        apart = [name for name in self.request.addressee_fields if name in sent.column_names]
        parsed = pa.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1])
        if self._is_divided:
            # The arms of a test may have rows of different lengths.
            parsed = parsed.cast(pa.list_(pa.float64()))
        columns = {"inputs": sent.drop_columns(apart).to_struct_array(), "parsed": parsed}
        if apart:
            columns["addressee"] = sent.select(apart).to_struct_array()
        columns["request_id"] = pa.array(request_ids, pa.string())
        if applications.errors:
            # Taking a masked position gives null, so the inputs of rows with errors are not kept.
            sound_rows = pa.array(np.arange(len(X)), mask=applications.failed[part])
            columns = {name: column.take(sound_rows) for name, column in columns.items()}
        table = answers[part]
        for name, column in columns.items():
            table = table.append_column(name, column)
        return table


def _list_columns(shares: Sequence[Share]) -> list[str]:
    """The columns of a table's `inputs` that hold lists, as JSON text."""
    names = []
    for share in shares:
        applications = share.decisions.applications
        sent: pa.Table = applications.inputs
        names += [name for name in applications.lists if name in sent.column_names]
    return list(dict.fromkeys(names))


def _starts_of_entries(shares: Sequence[Share], row_count: int, rows_per_entry: int) -> list[int]:
    """The first row of each entry. A batch of no rows still has one, to answer its retry from."""
    if row_count <= 1 or not any(share.decisions.applications.lists for share in shares):
        return list(range(0, row_count or 1, rows_per_entry))
    record_counts = np.zeros(row_count, np.int64)
    for share in shares:
        record_counts[share.positions] = _record_counts(share)
    portions = in_portions(
        range(row_count),
        record_counts.tolist().__getitem__,
        most_items=rows_per_entry,
        most_size=RECORDS_PER_ENTRY,
    )
    return [rows[0] for rows in portions]


def _record_counts(share: Share) -> Array:
    inputs = share.decisions.applications.inputs
    if not isinstance(inputs, pa.Table):
        return np.array(list(map(record_count, inputs)))
    counts = np.zeros(len(inputs), np.int64)
    for name in _list_columns([share]):
        counts += pc.count_substring(inputs[name], "{").fill_null(0).to_numpy()
    return counts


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
