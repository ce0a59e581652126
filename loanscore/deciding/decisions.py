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
from loanscore.deciding.assessor import Scores
from loanscore.deciding.offers import Offer
from loanscore.deciding.reasons import Contribution, Reason
from loanscore.deciding.screen import Caution
from loanscore.schema.applications import Applications
from loanscore.schema.identifiers import Identifier

Record = dict[str, Any]
"""One answer as a JSON object, whose keys are among `FIELDS`."""


@dataclass(frozen=True)
class AnswerField:
    """Marks an attribute of `Decisions` as a field of each answer."""

    kind: Any
    """Its type in JSON."""
    about: str = ""
    when: Literal["always", "logged", "explained", "sometimes"] = "always"

    @property
    def nested(self) -> bool:
        """Tables have no lists, so they hold such a field as JSON text."""
        return get_origin(self.kind) is list or self.kind is Offer

    @property
    def arrow_type(self) -> pa.DataType:
        return {float: pa.float64(), int: pa.int64(), bool: pa.bool_()}.get(self.kind, pa.string())


@dataclass(kw_only=True)
class Decisions:
    """A field holds one value for all rows, or one for each, or None if no answer has it."""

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
    reasons: Annotated[
        Patterns | list[list[Reason] | None] | None, AnswerField(list[Reason], when="explained")
    ] = None
    exact: Annotated[
        bool | None, AnswerField(bool, "False if the points were sampled.", "explained")
    ] = None
    simulated: Annotated[bool | None, AnswerField(bool, when="sometimes")] = None
    trial: Annotated[bool | None, AnswerField(bool, when="sometimes")] = None

    applications: Applications
    """A row with one of its `errors` is answered with that, and not with a decision."""
    scores: Scores

    def records(self) -> list[Record]:
        shared, varying = {}, []
        for name, value in vars(self).items():
            if value is not None and name in FIELDS:
                shared[name] = value  # This also fixes the order of the keys.
                if type(value) not in _SINGLE_VALUES:
                    varying.append((name, value if type(value) is list else value.tolist()))
        records = [shared.copy() for _ in range(len(self.probability))]
        for name, values in varying:
            for record, value in zip(records, values, strict=True):
                if value is None and name != "id":
                    del record[name]
                else:
                    record[name] = value
        for row, error in self.applications.errors.items():
            kept = {name: records[row][name] for name in _KEPT_WITH_ERROR if name in shared}
            records[row] = kept | {"error": error}
        return records

    def pick(self, rows: list[int]) -> "Decisions":
        """Some of them. Their applications must have come as JSON, and have no error."""
        picked: dict[str, Any] = {}
        for name, value in vars(self).items():
            if name in FIELDS and value is not None and type(value) not in _SINGLE_VALUES:
                column = value if type(value) is list else value.tolist()
                picked[name] = [column[row] for row in rows]
        applications = self.applications.pick(rows)
        scores = self.scores.take(np.array(rows))
        return replace(self, **picked, applications=applications, scores=scores)

    def table(self) -> pa.Table:
        rows, errors, columns = len(self.probability), self.applications.errors, {}
        sound = pa.array(np.arange(rows), mask=self.applications.failed)
        for name, shown in FIELDS.items():
            if (value := getattr(self, name)) is not None:
                column = _as_arrow(value, shown, rows)
                blanked = errors and name not in _KEPT_WITH_ERROR
                columns[name] = column.take(sound) if blanked else column
        texts = [errors.get(row) for row in range(rows)] if errors else None
        columns["error"] = pa.array(texts, pa.string()) if texts else pa.nulls(rows, pa.string())
        return pa.table(columns)


FIELDS: dict[str, AnswerField] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Decisions, include_extras=True).items()
    if get_origin(hint) is Annotated
}
NESTED_FIELDS = tuple(name for name, shown in FIELDS.items() if shown.nested)
_KEPT_WITH_ERROR = ("id",)
_SINGLE_VALUES = frozenset([str, float, bool])


def _as_arrow(value: Any, shown: AnswerField, rows: int) -> pa.Array:
    if isinstance(value, LazyColumn):
        return value.arrow()
    if type(value) in _SINGLE_VALUES:
        return pa.repeat(value, rows)
    return pa.array(
        [None if v is None else to_json(v) for v in value] if shown.nested else value,
        shown.arrow_type,
    )


def as_records(table: pa.Table) -> list[Record]:
    """The records of what `Decisions.table` gave. Only `id` may be null in them."""
    loads = cache(from_json)  # Rows with the same warnings share one list.
    records = []
    for row in table.to_pylist():
        record = {name: value for name, value in row.items() if value is not None or name == "id"}
        for name in NESTED_FIELDS:
            if name in record:
                record[name] = loads(record[name])
        records.append(record)
    return records
