"""The answers to one or many applications. An answer's fields are declared here and nowhere else.

JSON replies, tables, the API's reference and the log's export are all made from `FIELDS`.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, Literal, get_origin, get_type_hints

import numpy as np
import pyarrow as pa
from pydantic_core import from_json, to_json

from loanscore.arrays import Floats, Ints
from loanscore.deciding.answer_columns import Figures, Labels, LazyColumn, Patterns
from loanscore.deciding.explanations import Contribution
from loanscore.deciding.phrasebook import Reason
from loanscore.schema.applications import Applications
from loanscore.schema.identifiers import Identifier
from loanscore.strategy.judge import Judgement
from loanscore.strategy.offers import Offer
from loanscore.version.screen import Caution

Record = dict[str, Any]
"""One answer as a JSON object, whose keys are among `FIELDS`."""


@dataclass(frozen=True)
class AnswerField:
    """Marks an attribute of `Decisions` as a field of each answer."""

    kind: Any
    """Its type in JSON."""
    about: str = ""
    """Its description in the API's reference."""
    when: Literal["always", "logged", "explained", "sometimes"] = "always"
    """Which answers have it: all, those of the service, those of `/explain`, or only some."""

    @property
    def nested(self) -> bool:
        """Tables have no lists, so they hold such a field as JSON text."""
        return get_origin(self.kind) is list or self.kind is Offer

    @property
    def arrow_type(self) -> pa.DataType:
        return {float: pa.float64(), int: pa.int64(), bool: pa.bool_()}.get(self.kind, pa.string())


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """Some applications' answers, by column.

    A field holds one value that all the answers share, or a value for each, or None if no answer
    has it. The order of the fields here is their order in a reply.
    """

    decision_id: Annotated[LazyColumn | None, AnswerField(str, when="logged")] = None
    id: Annotated[list[Identifier] | pa.Array, AnswerField(Identifier, "As it was sent.", "logged")]
    decided_at: Annotated[str | None, AnswerField(str, when="logged")] = None
    version: Annotated[str, AnswerField(str)]
    model: Annotated[str, AnswerField(str)]
    probability: Annotated[Floats, AnswerField(float, "Of default.")]
    score: Annotated[Ints, AnswerField(int)]
    decision: Annotated[Labels, AnswerField(Literal["approve", "decline", "refer"])]
    cutoff: Annotated[float, AnswerField(float)]
    strategy: Annotated[str, AnswerField(str, "Its id.", "sometimes")]
    grade: Annotated[Labels | None, AnswerField(str, when="sometimes")] = None
    rate: Annotated[Figures | None, AnswerField(float, "The grade's.", "sometimes")] = None
    limit: Annotated[Figures | None, AnswerField(float, "The grade's.", "sometimes")] = None
    expected_loss: Annotated[Figures | None, AnswerField(float, when="sometimes")] = None
    rules: Annotated[
        Patterns | None, AnswerField(list[str], "The codes that fired.", "sometimes")
    ] = None
    undecided: Annotated[
        Patterns | None, AnswerField(list[str], "Rules that a gap left open.", "sometimes")
    ] = None
    offer: Annotated[list[Offer | None] | None, AnswerField(Offer, when="sometimes")] = None
    warnings: Annotated[Patterns, AnswerField(list[Caution])]
    base_score: Annotated[float | None, AnswerField(float, when="explained")] = None
    contributions: Annotated[
        list[list[Contribution]] | None, AnswerField(list[Contribution], when="explained")
    ] = None
    reasons: Annotated[Patterns | None, AnswerField(list[Reason], when="explained")] = None
    exact: Annotated[
        bool | None, AnswerField(bool, "False if the points were sampled.", "explained")
    ] = None
    simulated: Annotated[bool | None, AnswerField(bool, when="sometimes")] = None
    trial: Annotated[bool | None, AnswerField(bool, when="sometimes")] = None

    applications: Applications
    """A row that has one of their `errors` is answered with that, and not with a decision."""
    judgement: Judgement

    def __len__(self) -> int:
        return len(self.probability)

    def _present(self) -> dict[str, Any]:
        """The fields that any of these answers have."""
        own = vars(self)
        return {name: own[name] for name in FIELDS if own[name] is not None}

    def records(self) -> list[Record]:
        """The answers as JSON objects."""
        # Each record starts as a copy of this, which gives it the shared values and the order.
        template = self._present()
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
        return records

    def table(self) -> pa.Table:
        """The answers as a table, whose last column is `error`."""
        errors = self.applications.errors
        # Taking a masked position gives null, which blanks the rows that have an error.
        sound_rows = pa.array(np.arange(len(self)), mask=self.applications.failed)
        columns = {}
        for name, value in self._present().items():
            column = _as_arrow(value, FIELDS[name], len(self))
            columns[name] = column.take(sound_rows) if errors and name != "id" else column
        if errors:
            columns["error"] = pa.array([errors.get(row) for row in range(len(self))], pa.string())
        else:
            columns["error"] = pa.nulls(len(self), pa.string())
        return pa.table(columns)

    def pick(self, rows: list[int]) -> "Decisions":
        """Some of them. Their applications must have come as JSON, and have no error."""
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


FIELDS: dict[str, AnswerField] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Decisions, include_extras=True).items()
    if get_origin(hint) is Annotated
}
NESTED_FIELDS = tuple(name for name, field in FIELDS.items() if field.nested)
_SHARED_TYPES = frozenset([str, float, bool])
"""A field of one of these types holds one value for all the answers."""


def _as_arrow(value: Any, field: AnswerField, row_count: int) -> pa.Array:
    if isinstance(value, LazyColumn):
        return value.arrow()
    if type(value) in _SHARED_TYPES:
        return pa.repeat(value, row_count)
    if field.nested:
        value = [None if item is None else to_json(item) for item in value]
    return pa.array(value, field.arrow_type)


def as_records(table: pa.Table) -> list[Record]:
    """Turn what `Decisions.table` gave into what `Decisions.records` would have given."""
    # Rows with the same text, such as the same warnings, share one parsed list.
    parse = cache(from_json)
    records = []
    for row in table.to_pylist():
        record = {name: value for name, value in row.items() if value is not None or name == "id"}
        for name in NESTED_FIELDS:
            if name in record:
                record[name] = parse(record[name])
        records.append(record)
    return records
