"""The route that turns a table of one applicant's records into a list that can be sent."""

from functools import partial

from starlette.responses import Response

from loanscore.deciding.field_labels import labels_of
from loanscore.errors import LimitExceeded, NotFound, quoted
from loanscore.schema.lists import MOST_RECORDS
from loanscore.schema.plain_values import PlainRecords, plain_records
from loanscore.tables.sheet import joined
from loanscore_app.api import bodies, openapi
from loanscore_app.api.audience import interface_of
from loanscore_app.api.call import Call, CurrentCall
from loanscore_app.api.query import require_known
from loanscore_app.api.replies import json_reply
from loanscore_app.api.routes import Access, Routes
from loanscore_app.errors import UnsupportedType

routes = Routes("Scoring")
_SCORER_OR_REVIEWER = Access("score", or_scopes=("review",))


@routes.post("/records", _SCORER_OR_REVIEWER, **openapi.list_route(reply=PlainRecords))
async def records(call: CurrentCall, list: str) -> Response:
    """Read a table as one application's records of a `list`. Nothing is decided or stored."""
    if bodies.media_type(call.head, tables=True) == bodies.JSON:
        raise UnsupportedType(f"This route reads a table. Send {bodies.CSV}, or a workbook.")
    require_known(call.head.query(), "list", *bodies.READING)
    return json_reply(await bodies.work_as_a_batch(call, partial(_read, call, list)))


def _read(call: Call, name: str, body: bytes) -> PlainRecords:
    schemas = call.service.served.schemas
    lists = [one for schema in schemas for one in schema.lists if one.name == name]
    if not lists:
        raise NotFound(f"The live version has no list {quoted(name)}. /schema names its lists.")
    # During a test, a record must have what either arm needs.
    fields = {field.name: field for one in reversed(lists) for field in one.fields}
    wanted = lists[0].reading_only([*fields.values()])
    labels = {
        key: label for schema in reversed(schemas) for key, label in labels_of(schema).items()
    }

    own_labels = [labels[f"{name}.{field}"] for field in wanted.names]
    sheet = joined([*bodies.parse_sheets(call, body, [*wanted.names, *own_labels])])
    if len(sheet) > MOST_RECORDS:
        raise LimitExceeded(f"A list may have {MOST_RECORDS:,} records. Send only the latest.")
    return plain_records(wanted, sheet, labels, interface_of(call.head.headers))
