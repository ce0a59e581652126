"""The answers to one or many applications, held by column."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypedDict, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json

from loanscore.arrays import Floats, Ints
from loanscore.deciding.answer_columns import Figures, Labels, LazyColumn, Patterns
from loanscore.deciding.answers import FIELDS, NESTED_FIELDS, AnswerField, Held, Record
from loanscore.deciding.explanations import Contribution
from loanscore.deciding.reason_lists import ReasonLists
from loanscore.schema.applications import Applications
from loanscore.schema.identifiers import Identifier
from loanscore.strategy.judge import Judgement
from loanscore.strategy.offers import Offer
from loanscore.strategy.strategy import APPROVE, DECISIONS, REFER
from loanscore.tables.json_cells import JsonColumn, as_json, values_of, written_values


class Stamp(TypedDict, total=False):
    """The fields that answers get only when they are logged."""

    decision_id: LazyColumn
    decided_at: str
    trial: bool | None
    arm: str | None
    test: str | None


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """It has a member for each of an answer's FIELDS, except those of a `Stamp`.

    A member holds one value that all the answers share, or a value for each, or None if no answer
    has that field.
    """

    id: list[Identifier] | pa.Array
    version: str
    model: str
    probability: Floats
    score: Ints
    decision: Labels
    cutoff: float
    strategy: str
    grade: Labels | None = None
    rate: Figures | None = None
    limit: Figures | None = None
    expected_loss: Figures | None = None
    payment: Figures | None = None
    lifetime_probability: Figures | None = None
    expected_profit: Figures | None = None
    assumes: Patterns | None = None
    rules: Patterns | None = None
    undecided: Patterns | None = None
    offer: list[Offer | None] | None = None
    held: list[Held | None] | None = None
    warnings: Patterns
    base_score: float | None = None
    contributions: list[list[Contribution]] | None = None
    reasons: ReasonLists | None = None
    exact: bool | None = None
    simulated: bool | None = None

    applications: Applications
    """A row that has one of their `errors` is answered with that, and not with a decision."""
    judgement: Judgement

    def __len__(self) -> int:
        return len(self.probability)

    def _present(self, stamp: Stamp | None = None) -> dict[str, Any]:
        """The fields that any of these answers have."""
        own = vars(self) | stamp if stamp else vars(self)
        return {name: own[name] for name in FIELDS if own.get(name) is not None}

    def records(self, stamp: Stamp | None = None) -> list[Record]:
        """The answers as JSON objects."""
        # Each record starts as a copy of this, which gives it the shared values and the order.
        template = self._present(stamp)
        records = [template.copy() for _ in range(len(self))]
        for name, column in template.items():
            if type(column) in _SHARED_TYPES:
                continue
            values = column if type(column) is list else column.tolist()
            for record, value in zip(records, values, strict=True):
                if value is None and name != "id":
                    del record[name]
                else:
                    record[name] = value
        for row, error in self.applications.errors.items():
            records[row] = {"id": records[row]["id"], "error": error}
        return cast("list[Record]", records)

    def table(self, stamp: Stamp | None = None) -> pa.Table:
        """The answers as a table, whose last column is `error`."""
        errors = self.applications.errors
        # Taking a masked position gives null, which blanks the rows that have an error.
        sound_rows = pa.array(np.arange(len(self)), mask=self.applications.failed)
        columns = {}
        for name, value in self._present(stamp).items():
            column = _as_arrow(value, FIELDS[name], len(self))
            columns[name] = column.take(sound_rows) if errors and name != "id" else column
        if errors:
            columns["error"] = pa.array([errors.get(row) for row in range(len(self))], pa.string())
        else:
            columns["error"] = pa.nulls(len(self), pa.string())
        return pa.table(columns)

    def under_holds(self, holds: Mapping[int, Held]) -> "Decisions":
        """The same, with nothing lent in these rows: an approval is referred, and an offer goes.

        A hold comes from an application's past, which only the log knows. So it is no step of a
        strategy, and it follows them all.
        """
        if not holds:
            return self
        decision = self.judgement.decision.copy()
        offers = list(self.offer) if self.offer else None
        held = list(self.held or [None] * len(self))
        for row, hold in holds.items():
            held[row] = hold
            if decision[row] == APPROVE:
                decision[row] = REFER
            if offers:
                offers[row] = None
        return replace(
            self,
            decision=Labels(DECISIONS, decision),
            offer=offers,
            held=held,
            judgement=self.judgement._replace(decision=decision),
        )

    def pick(self, rows: list[int]) -> "Decisions":
        """Some of them. Their applications must have come as JSON."""
        positions = np.array(rows)
        picked: dict[str, Any] = {}
        for name, column in self._present().items():
            if type(column) is list:
                picked[name] = [column[row] for row in rows]
            elif type(column) not in _SHARED_TYPES:
                picked[name] = column.take(positions)
        applications = self.applications.pick(rows)
        judgement = self.judgement.take(positions)
        return replace(self, **picked, applications=applications, judgement=judgement)


_SHARED_TYPES = frozenset([str, float, bool])
"""A field of one of these types holds one value for all the answers."""


def _as_arrow(value: Any, field: AnswerField, row_count: int) -> pa.Array:
    if isinstance(value, LazyColumn):
        return value.arrow()
    if type(value) in _SHARED_TYPES:
        return pa.repeat(value, row_count)
    if field.nested:
        return pa.array([None if item is None else as_json(item) for item in value], pa.string())
    if type(value) is list:
        return JsonColumn(value).cells()
    return pa.array(value, field.arrow_type)


def as_records(table: pa.Table) -> list[Record]:
    """Turn what `Decisions.table` gave into what `Decisions.records` would have given."""
    # Rows with the same text, such as the same warnings, share one parsed list.
    parse = cache(from_json)
    records: list[dict[str, Any]] = [{} for _ in range(len(table))]
    for name, cells in zip(table.column_names, table.columns, strict=True):
        values = values_of(cells)
        if name in NESTED_FIELDS:
            values = [None if text is None else parse(text) for text in values]
        for record, value in zip(records, values, strict=True):
            if value is not None or name == "id":
                record[name] = value
    return cast("list[Record]", records)


def as_json_objects(table: pa.Table, ending: str) -> pa.Buffer:
    """Write each row as the JSON of its record in `as_records`, followed by `ending`."""
    pieces: list[pa.Array | str] = ["{"]
    is_after_id = False
    for name, column in zip(table.column_names, table.columns, strict=True):
        cells = column.combine_chunks()
        if name != "id" and cells.null_count == len(cells):
            continue
        value = [cells] if name in NESTED_FIELDS else written_values(cells)
        if name == "id":
            is_after_id = True
            member = ['"id":', _joined(value).fill_null("null")]
        elif is_after_id:
            # Only the id is sure to be there, so each comma stands on the side that faces it.
            member = [f',"{name}":', *value]
        else:
            member = [f'"{name}":', *value, ","]
        # A member with a null piece joins to null, and so is left out whole.
        pieces += [_joined(member).fill_null("")] if cells.null_count and name != "id" else member
    objects = _joined([*pieces, "}" + ending])
    _, offsets, text = objects.buffers()
    end = np.frombuffer(offsets, np.int32)[len(objects)]
    return text[:end]


def _joined(pieces: list[pa.Array | str]) -> pa.Array:
    """Each row's pieces as one text. Texts that stand side by side are joined only once."""
    merged: list[pa.Array | str] = []
    for piece in pieces:
        if merged and isinstance(piece, str) and isinstance(merged[-1], str):
            merged[-1] += piece
        else:
            merged.append(piece)
    return pc.binary_join_element_wise(*merged, "")
