"""Read and parse a request's body, within the stated limits."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import pyarrow as pa

from loanscore import json_text
from loanscore.config import validated
from loanscore.errors import LimitExceeded, quoted
from loanscore.tables import formats
from loanscore.tables.encodings import codec
from loanscore.tables.reading import read_stream
from loanscore.tables.sheet import Limits, ReadOptions, Sheet
from loanscore_app.api.audience import body_name
from loanscore_app.api.call import Call, Head
from loanscore_app.errors import MalformedRequest, UnsupportedType
from loanscore_app.settings import comma_separated

JSON = "application/json"
CSV = formats.CSV.media_type
PARQUET = formats.PARQUET.media_type
XLSX = formats.XLSX.media_type

READING = ("decimal", "dates", "encoding", "ragged", "columns", "sheet")
"""The query parameters that say how to read a table."""

_CHARSET = re.compile(rb'(?i);\s*charset\s*=\s*"?([^";\s]+)')
_Result = TypeVar("_Result")

_SHARE_OF_LIMIT_WORKED_ALONE = 1 / 8
_BYTES_WORTH_RELEASING = 1 << 20
_BYTES_WORTH_SIZING_UP = 2048

# These estimate the memory that JSON takes once it has been parsed into Python's objects.
_BYTES_IN_A_CHARACTER = 4
_BYTES_IN_A_CELL = 100
_CELLS_IN_A_CONTAINER = 4


def media_type(head: Head, *, tables: bool) -> str:
    """Give the body's media type, which must be JSON unless the route also takes `tables`."""
    content_type = head.headers.get(b"content-type", b"").decode("latin-1")
    stated_type, _, _ = content_type.partition(";")
    kind = stated_type.strip().lower() or JSON
    if kind == JSON or (tables and formats.format_of_media_type(kind)):
        return kind
    allowed = f"{JSON}, {CSV}, {PARQUET} or {XLSX}" if tables else JSON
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
            # Arrow would keep the memory that it took, for the next time.
            if alone or len(body) > _BYTES_WORTH_RELEASING:
                pa.default_memory_pool().release_unused()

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


def batch_limits(call: Call) -> Limits:
    settings = call.service.settings
    return Limits(
        bytes=settings.max_batch_bytes,
        rows=settings.max_batch_rows,
        cells=settings.max_batch_cells,
    )


def parse_json(head: Head, body: bytes) -> Any:
    try:
        if charset := _charset(head):
            encoding = codec(charset)
            if encoding != "utf-8-sig":
                body = body.decode(encoding).encode()
        return json_text.parse_json(body)
    except ValueError as error:
        source = body_name(head.headers)
        raise MalformedRequest(f"{source} is not JSON of at most 200 levels: {error}.") from None


def parse_one(call: Call, body: bytes) -> Any:
    """Parse one JSON value. It then waits as Python's objects, so their size is what is counted."""
    if len(body) > _BYTES_WORTH_SIZING_UP:
        size_of_text = _BYTES_IN_A_CHARACTER * len(body)
        size_of_cells = _BYTES_IN_A_CELL * _estimate_cells(body)
        call.transfer.reserve(size_of_text + size_of_cells)
    return parse_json(call.head, body)


def parse_array(call: Call, body: bytes) -> list[Any]:
    limits = batch_limits(call)
    source = body_name(call.head.headers)
    limits.check(source, cells=_estimate_cells(body))
    items = parse_json(call.head, body)
    if not isinstance(items, list):
        raise MalformedRequest(f"{source} must be a JSON array of objects.")
    limits.check(source, rows=len(items))
    return items


def _estimate_cells(body: bytes) -> int:
    """Size JSON up from its punctuation, since parsing it takes many times its size."""
    containers = body.count(b"{") + body.count(b"[")
    return max(body.count(b","), _CELLS_IN_A_CONTAINER * containers)


def parse_sheets(call: Call, body: bytes, expected: list[str]) -> Iterator[Sheet]:
    """Read a table, a block of rows at a time. `expected` names the columns that are wanted."""
    limits = batch_limits(call)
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
