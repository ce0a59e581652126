"""The route by which a lender reports how its loans went."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
from starlette.responses import Response

from loanscore.errors import InvalidApplication
from loanscore.json_text import RepeatedKeys
from loanscore.messages import Interface, worded
from loanscore.names import match_names
from loanscore.schema.columns import ParsedColumn, parse_column
from loanscore.schema.fields import DateField
from loanscore.schema.notation import TableNotation
from loanscore.schema.schema import Schema
from loanscore.tables.sheet import Sheet, joined
from loanscore.tape.fields import number_fields
from loanscore.values.notation import UNKNOWN_NOTATION, Notation
from loanscore_app.api import bodies, openapi
from loanscore_app.api.call import Call, CurrentCall
from loanscore_app.api.query import flag, require_known
from loanscore_app.api.replies import json_reply
from loanscore_app.api.routes import Access, Routes
from loanscore_app.errors import MalformedRequest
from loanscore_app.log.outcomes import Recorded, store_outcomes

routes = Routes("Decisions")
_ROWS_UNPACKED_AT_ONCE = 5000
_COLUMNS = ["decision_id", "defaulted", "observed_at", "amount", "loss"]


@routes.post("/outcomes", Access("score", stored=True), **openapi.outcomes_route())
async def outcomes(call: CurrentCall) -> Response:
    """Report which loans defaulted. A repeat counts once, and a correction replaces it."""
    kind = bodies.media_type(call.head, tables=True)
    require_known(call.head.query(), "trial", *bodies.READING)
    recorded = await bodies.work_as_a_batch(call, partial(_store, call, kind))
    return json_reply(recorded)


def _store(call: Call, kind: str, body: bytes) -> Recorded:
    """Store the outcomes. A row that cannot be read is passed on as a ValueError, and rejected."""
    served = call.service.served
    schema = served.live.schema
    trial = flag(call.head.query(), "trial")
    rows: Iterator[object]
    if kind == bodies.JSON:
        rows = (_row_of_json(schema, item) for item in bodies.parse_array(call, body))
        notation = UNKNOWN_NOTATION
    else:
        sheet = joined(list(bodies.parse_sheets(call, body, _COLUMNS)))
        headers = match_names(_COLUMNS, sheet.table.column_names)
        rows = _rows_of_table(schema, sheet, headers)
        notation = _notation_of_dates(sheet, headers)
    return store_outcomes(
        call.service.database, rows, notation, decider_of=served.decider_of, trial=trial
    )


def _row_of_json(schema: Schema, item: object) -> object:
    if isinstance(item, RepeatedKeys):
        return ValueError(f"{item.repeated[0]}: is given more than once.")
    if not isinstance(item, dict):
        return item
    row = {name: item[key] for name, key in match_names(_COLUMNS, item).items()}
    try:
        row["id"] = schema.identifier(item)
    except InvalidApplication as error:
        return ValueError(str(error))
    return row


def _rows_of_table(schema: Schema, sheet: Sheet, headers: dict[str, str]) -> Iterator[object]:
    """Give the table's rows. `headers` has the table's own name for each column that it has."""
    ids, faults_of_ids = schema.sheet_ids(sheet)
    has_no_id = len(ids) > 0 and ids.null_count == len(ids)
    if "defaulted" not in headers or ("decision_id" not in headers and has_no_id):
        raise MalformedRequest("The table needs the columns defaulted, and decision_id or id.")

    columns = {name: sheet.column(header).text for name, header in headers.items()}
    faults_of_money: dict[int, str] = {}
    for name, parsed in _sums_of_money(sheet, headers).items():
        columns[name] = pa.array(parsed.values, from_pandas=True)
        own_faults = parsed.worded_faults(Interface.HTTP)
        faults_of_money |= {row: f"{name}: {fault}." for row, fault in own_faults.items()}
    faults = faults_of_money | faults_of_ids | sheet.faults
    parts = pa.table(columns).append_column("id", ids).to_batches(_ROWS_UNPACKED_AT_ONCE)
    rows = (row for part in parts for row in part.to_pylist())
    return (
        ValueError(worded(faults[place], Interface.HTTP)) if place in faults else row
        for place, row in enumerate(rows)
    )


def _sums_of_money(sheet: Sheet, headers: dict[str, str]) -> dict[str, ParsedColumn]:
    """They are read by column, as on a tape, so that the cells settle their decimal mark."""
    fields = number_fields("," if sheet.notation.semicolons else ".")
    columns = [(fields[name], sheet.column(headers[name])) for name in headers if name in fields]
    notation = TableNotation(columns, sheet.notation)
    return {field.name: parse_column(field, cells, notation) for field, cells in columns}


def _notation_of_dates(sheet: Sheet, headers: dict[str, str]) -> Notation:
    field = DateField(name="observed_at")
    if field.name not in headers:
        return UNKNOWN_NOTATION
    dates = sheet.column(headers[field.name])
    return TableNotation([(field, dates)], sheet.notation).of(field)
