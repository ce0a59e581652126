"""Read and parse a request's body, within the stated limits."""

import asyncio
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import pyarrow as pa

from loanscore import json_text
from loanscore.config import validated
from loanscore.errors import InvalidApplication, LimitExceeded, quoted
from loanscore.tables import formats
from loanscore.tables.encodings import codec
from loanscore.tables.reading import read_stream
from loanscore.tables.sheet import Limits, ReadOptions, Sheet
from loanscore_app.api.audience import USUAL_BODY_NAME, body_name
from loanscore_app.api.call import Call, Head
from loanscore_app.api.transfers import SMALL_BODY
from loanscore_app.errors import MalformedRequest, UnsupportedType
from loanscore_app.memory import release_unused_memory
from loanscore_app.settings import comma_separated

JSON = "application/json"
JSON_LINES = "application/x-ndjson"
CSV = formats.CSV.media_type
PARQUET = formats.PARQUET.media_type
XLSX = formats.XLSX.media_type

READING = ("decimal", "dates", "encoding", "ragged", "columns", "sheet")
"""The query parameters that say how to read a table."""

_TYPES_OF_JSON_LINES = (JSON_LINES, "application/jsonl")
_CHARSET = re.compile(rb'(?i);\s*charset\s*=\s*"?([^";\s]+)')
_Result = TypeVar("_Result")
_Object = TypeVar("_Object")

_SHARE_OF_LIMIT_WORKED_ALONE = 1 / 8
_BYTES_WORTH_RELEASING = 1 << 20
_BYTES_WORTH_SIZING_UP = 2048

# These estimate the memory that JSON takes once it has been parsed into Python's objects.
_BYTES_IN_A_CHARACTER = 4
_BYTES_IN_A_CELL = 100
_BYTES_FOR_AN_ALLOWED_CELL = 10
"""One application may have a cell for every so many bytes that its body may have."""


def media_type(head: Head, *, tables: bool, lines: bool = False) -> str:
    """Give the body's media type. It must be JSON, unless the route takes `tables` or `lines`."""
    content_type = head.headers.get(b"content-type", b"").decode("latin-1")
    stated_type, _, _ = content_type.partition(";")
    kind = stated_type.strip().lower() or JSON
    if kind == JSON or (tables and formats.format_of_media_type(kind)):
        return kind
    if lines and kind in _TYPES_OF_JSON_LINES:
        return JSON_LINES
    allowed = f"{JSON}, {JSON_LINES}" if lines else JSON
    if tables:
        allowed += f", {CSV}, {PARQUET} or {XLSX}"
    raise UnsupportedType(f"Content-Type is {quoted(kind)}. Send {allowed}.")


def _charset(head: Head) -> str | None:
    content_type = head.headers.get(b"content-type", b"")
    # Few requests state a charset, and this test is quicker than the search.
    if b";" not in content_type:
        return None
    found = _CHARSET.search(content_type)
    return found[1].decode("latin-1") if found else None


async def work_as_a_batch(
    call: Call, work: Callable[[bytes], _Result], *, already_read: bytes | None = None
) -> _Result:
    """Read a batch's body, and only then queue for a thread on which to unpack it and work."""
    batches = call.service.batches
    batches.require_room()
    limit = call.service.settings.max_batch_bytes
    body = await call.transfer.read(limit) if already_read is None else already_read

    # A parsed body takes many times its size, so only small ones are worked on side by side.
    is_packed = bool(call.head.headers.get(b"content-encoding")) or formats.is_compressed(body)
    alone = is_packed or len(body) > limit * _SHARE_OF_LIMIT_WORKED_ALONE

    def work_and_release_memory() -> _Result:
        try:
            return work(unpacked(call.head, body, limit))
        finally:
            if alone or len(body) > _BYTES_WORTH_RELEASING:
                release_unused_memory()

    with batches:
        return await batches.run(work_and_release_memory, alone=alone)


def unpacked(head: Head, body: bytes, limit: int) -> bytes:
    """Undo the body's Content-Encoding. The result may have up to `limit` bytes."""
    encoding = head.headers.get(b"content-encoding", b"identity").lower()
    if encoding == b"identity":
        return body
    if encoding != b"gzip":
        raise UnsupportedType("The only Content-Encoding is gzip.")
    source = body_name(head.headers)
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
    except (OSError, EOFError, zlib.error):
        raise MalformedRequest(
            f"{source} is not whole gzip, though Content-Encoding says so."
        ) from None
    if len(content) > limit:
        raise LimitExceeded(f"{source} unpacks to more than {limit:,} bytes. Send it in parts.")
    return content


def parse_json(head: Head, body: bytes) -> Any:
    try:
        return json_text.parse_json(_as_utf8(head, body))
    except ValueError as error:
        source = body_name(head.headers)
        raise MalformedRequest(f"{source} is not JSON of at most 200 levels: {error}.") from None


def _as_utf8(head: Head, body: bytes) -> bytes:
    if charset := _charset(head):
        encoding = codec(charset)
        if encoding != "utf-8-sig":
            return body.decode(encoding).encode()
    return body


async def read_object(
    call: Call, kind: type[_Object], limit: int, *, may_be_empty: bool = False
) -> _Object:
    """Read a body that is one JSON object with the members of `kind`."""
    if not may_be_empty:
        media_type(call.head, tables=False)
    body = await read_one(call, limit)
    sent = {} if may_be_empty and not body.strip() else parse_json(call.head, body)
    if isinstance(sent, json_text.RepeatedKeys):
        raise MalformedRequest(f"{sent.repeated[0]}: is given more than once.")
    return validated(kind, sent, USUAL_BODY_NAME)


async def read_one(call: Call, limit: int) -> bytes:
    """Read and unpack a body that is one JSON value, and count the memory that parsing will take.

    The value will wait as Python's objects, which are many times the size of its text.
    """
    body = await call.transfer.read(limit)
    if b"content-encoding" in call.head.headers:
        body = await asyncio.to_thread(unpacked, call.head, body, limit)
    if len(body) <= _BYTES_WORTH_SIZING_UP:
        return body

    if len(body) <= SMALL_BODY:
        cells = json_text.estimate_cells(body)
    else:
        call.transfer.reserve(len(body))
        cells = await asyncio.to_thread(json_text.estimate_cells, body)
        most_cells = limit // _BYTES_FOR_AN_ALLOWED_CELL
        if cells > most_cells:
            raise LimitExceeded(
                f"{body_name(call.head.headers)} has more than {most_cells:,} values. Send fewer "
                "records, or only the fields that /schema names."
            )
    call.transfer.reserve(_BYTES_IN_A_CHARACTER * len(body) + _BYTES_IN_A_CELL * cells)
    return body


def parse_array(call: Call, body: bytes) -> list[Any]:
    limits = call.service.settings.batch_limits
    source = body_name(call.head.headers)
    limits.check(source, cells=json_text.estimate_cells(body))
    items = parse_json(call.head, body)
    if not isinstance(items, list):
        raise MalformedRequest(f"{source} must be a JSON array of objects.")
    limits.check(source, rows=len(items))
    return items


def parse_lines(call: Call, body: bytes) -> list[Any]:
    """Parse JSON Lines. A line that is not JSON gives its fault, and an empty one gives nothing."""
    source = body_name(call.head.headers)
    try:
        text = _as_utf8(call.head, body).strip()
    except ValueError as error:
        raise MalformedRequest(f"{source} is not text in its charset: {error}.") from None
    limits = call.service.settings.batch_limits
    limits.check(source, rows=text.count(b"\n") + 1, cells=json_text.estimate_cells(text))
    return [_parse_line(line) for line in io.BytesIO(text) if not line.isspace()]


def _parse_line(line: bytes) -> Any:
    try:
        return json_text.parse_json(line)
    except ValueError as error:
        return InvalidApplication({"application": f"is not JSON ({error})"})


def parse_sheets(call: Call, body: bytes, expected: list[str]) -> Iterator[Sheet]:
    """Read a table, a block of rows at a time. `expected` names the columns that are wanted."""
    limits = call.service.settings.batch_limits
    options = _read_options(call.head, expected, limits)
    source = body_name(call.head.headers)
    row_count = 0
    for sheet in read_stream(io.BytesIO(body), source, options):
        row_count += len(sheet)
        limits.check(source, rows=row_count)
        _require_whole_text(sheet)
        yield sheet


def _read_options(head: Head, expected: list[str], limits: Limits) -> ReadOptions:
    query = head.query()
    options: dict[str, Any] = {"encoding": _charset(head)}
    for name in READING:
        if value := query.get(name):
            options[name] = value
    options["columns"] = comma_separated(options.get("columns", ""))
    options.update(expected=expected, every_row=True, limits=limits)
    return validated(ReadOptions, options, "The query")


def _require_whole_text(sheet: Sheet) -> None:
    """Refuse text that is not UTF-8.

    Parquet's text is read unchecked, and one bad cell would make its log entry unreadable.
    """
    for name, cells in zip(sheet.table.column_names, sheet.table.columns, strict=True):
        try:
            cells.validate(full=True)
        except pa.ArrowInvalid:
            raise MalformedRequest(
                f"The column {quoted(name)} has text that is not UTF-8. Write the file again."
            ) from None
