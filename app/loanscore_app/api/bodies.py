"""Read what a request carries, within the stated limits."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import pyarrow as pa
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from loanscore import json_text
from loanscore.config import validated
from loanscore.errors import LimitExceeded, quoted
from loanscore.names import suggestion
from loanscore.tables.reading import codec, read_stream
from loanscore.tables.sheet import Limits, ReadOptions, Sheet
from loanscore_app.api.transfers import ARRIVED, Transfer
from loanscore_app.errors import MalformedRequest, UnsupportedType
from loanscore_app.log.idempotency import IdempotencyKey
from loanscore_app.service.service import Service
from loanscore_app.settings import comma_separated

JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
TSV = "text/tab-separated-values"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
FORMS = {
    JSON: "json",
    CSV: "csv",
    "application/csv": "csv",
    TSV: "tsv",
    PARQUET: "parquet",
    "application/x-parquet": "parquet",
    "application/parquet": "parquet",
    XLSX: "xlsx",
}
READING = ("decimal", "dates", "encoding", "ragged", "columns", "sheet")
"""The query parameters that say how to read a table."""
_Result = TypeVar("_Result")
_SOURCE = "The body"
_PACKED = (b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SMALL, _CELL_BYTES = 2048, 100
_LARGE = 1 << 20


def service_of(request: Request) -> Service:
    service: Service = request.scope["service"]
    return service


def json_reply(content: Any) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), media_type=JSON)


def page_reply(page: str | bytes) -> Response:
    """A page that can run no script and fetch nothing."""
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"
    return HTMLResponse(page, headers={"content-security-policy": policy})


def media_type(request: Request, *, tables: bool) -> str:
    sent: str = request.scope["header"](b"content-type", b"").decode("latin-1")
    kind = sent.partition(";")[0].strip().lower() or JSON
    if kind != JSON and not (tables and kind in FORMS):
        allowed = f"{JSON}, {CSV}, {PARQUET} or {XLSX}" if tables else JSON
        raise UnsupportedType(f"Content-Type is {quoted(kind)}. Send {allowed}.")
    return kind


def flag(request: Request, name: str, *, default: bool = False) -> bool:
    value = request.query_params.get(name, str(default)).lower()
    if value not in ("true", "false", "1", "0"):
        raise MalformedRequest(f"?{name}= is true or false, not {quoted(value)}.")
    return value in ("true", "1")


async def read_body(request: Request, limit: int) -> bytes:
    transfer: Transfer = request.scope["transfer"]
    stated = int(request.scope["header"](b"content-length", 0))
    return await transfer.read(request.receive, stated, limit, arrived=ARRIVED in request.scope)


async def in_turn(
    request: Request, work: Callable[[bytes], _Result], read: bytes | None = None
) -> _Result:
    """Read a batch's body, and only then queue for a thread on which to unpack it and work.

    `read` is the body, if it has been read already.
    """
    service = service_of(request)
    service.batches.require_room()
    limit = service.settings.max_batch_bytes
    body = await read_body(request, limit) if read is None else read
    packed = request.scope["header"](b"content-encoding") or body.startswith(_PACKED)
    # Parsed, a body takes many times its size. So only small ones are worked on side by side.
    alone = bool(packed) or len(body) > limit / 8

    def work_and_tidy() -> _Result:
        try:
            return work(unpacked(request, body, limit))
        finally:
            if alone or len(body) > _LARGE:  # Arrow would keep what it took, for the next time.
                pa.default_memory_pool().release_unused()

    with service.batches:
        return await service.batches.run(work_and_tidy, alone=alone)


def unpacked(request: Request, body: bytes, limit: int) -> bytes:
    encoding = request.scope["header"](b"content-encoding", b"identity").lower()
    if encoding == b"identity":
        return body
    if encoding != b"gzip":
        raise UnsupportedType("The only Content-Encoding is gzip.")
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
    except (OSError, EOFError, zlib.error):
        raise MalformedRequest(
            "The body is not whole gzip, though Content-Encoding says so."
        ) from None
    if len(body) > limit:
        raise LimitExceeded(f"The body unpacks to more than {limit:,} bytes. Send it in parts.")
    return body


def charset(request: Request) -> str | None:
    sent = request.scope["header"](b"content-type", b"")
    stated = b";" in sent and re.search(rb'(?i);\s*charset\s*=\s*"?([^";\s]+)', sent)
    return stated[1].decode("latin-1") if stated else None


def require_known(request: Request, *names: str) -> None:
    """A misspelt `?trial=` must not make a real decision."""
    query = request.query_params
    for name in query:
        if name not in names:
            raise MalformedRequest(
                f"This route has no parameter {quoted(name)}{suggestion(name, names)}. "
                f"It takes: {', '.join(names) or 'none'}."
            )
        if name != "carry" and len(set(query.getlist(name))) > 1:
            raise MalformedRequest(f"?{name}= is given more than once.")


def parse_json(request: Request, body: bytes) -> Any:
    try:
        if (stated := charset(request)) and (encoding := codec(stated)) != "utf-8-sig":
            body = body.decode(encoding).encode()
        return json_text.parse_json(body)
    except ValueError as error:
        raise MalformedRequest(f"The body is not JSON of at most 200 levels: {error}.") from None


def limits_of(service: Service) -> Limits:
    settings = service.settings
    return Limits(settings.max_batch_bytes, settings.max_batch_rows, settings.max_batch_cells)


def parse_one(request: Request, body: bytes) -> Any:
    """It waits for its decision as Python objects, so that is the size which is counted."""
    if len(body) > _SMALL:
        request.scope["transfer"].reserve(4 * len(body) + _CELL_BYTES * _cells(body))
    return parse_json(request, body)


def _cells(body: bytes) -> int:
    """Parsed JSON takes many times its size, so it is sized up from its punctuation first."""
    return max(body.count(b","), 4 * (body.count(b"{") + body.count(b"[")))


def parse_array(request: Request, body: bytes) -> list[Any]:
    limits = limits_of(service_of(request))
    limits.check(_SOURCE, cells=_cells(body))
    if not isinstance(items := parse_json(request, body), list):
        raise MalformedRequest("The body must be a JSON array of objects.")
    limits.check(_SOURCE, rows=len(items))
    return items


def parse_sheets(request: Request, body: bytes, expected: list[str]) -> Iterator[Sheet]:
    limits = limits_of(service_of(request))
    given: dict[str, Any] = {"encoding": charset(request)}
    given |= {name: value for name in READING if (value := request.query_params.get(name))}
    given["columns"] = comma_separated(given.get("columns", ""))
    fixed = {"expected": expected, "every_row": True, "limits": limits}
    options = validated(ReadOptions, given | fixed, "The query")
    rows = 0
    for sheet in read_stream(io.BytesIO(body), _SOURCE, options):
        limits.check(_SOURCE, rows=(rows := rows + len(sheet)))
        _require_whole_text(sheet)
        yield sheet


def _require_whole_text(sheet: Sheet) -> None:
    """Parquet's text is read unchecked, and one bad cell would make its log entry unreadable."""
    for name, cells in zip(sheet.table.column_names, sheet.table.columns, strict=True):
        try:
            cells.validate(full=True)
        except pa.ArrowInvalid:
            raise MalformedRequest(
                f"The column {quoted(name)} has text that is not UTF-8. Write the file again."
            ) from None


def idempotency_key(request: Request, *content: bytes) -> IdempotencyKey | None:
    key = request.scope["header"](b"idempotency-key")
    if key is None:
        return None
    if not 0 < len(key := key.strip().strip(b'"')) <= 255:
        raise MalformedRequest("An Idempotency-Key has from 1 to 255 characters.")
    target = request.scope["path"].encode() + b"?" + request.scope["query_string"]
    caller = request.scope["caller"].name
    former = service_of(request).former_names(caller)
    return IdempotencyKey.of(caller, key.decode("latin-1"), target, *content, former=former)
