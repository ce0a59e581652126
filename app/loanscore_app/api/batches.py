"""A batch's body into blocks for the service, and its answers into a reply of the same kind."""

import io
import json
import secrets
from collections import Counter
from itertools import islice
from typing import Any, NamedTuple, cast

import pyarrow as pa
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from loanscore.deciding.decisions import Record
from loanscore.names import match_names
from loanscore.offline.column_shifts import ColumnShift
from loanscore.offline.scored_table import carried_columns, carried_name, scored_table
from loanscore.schema.identifiers import HOW_TO_GIVE
from loanscore.strategy.strategy import DECISIONS
from loanscore.tables.sheet import joined
from loanscore.tables.writing import Format, write_stream
from loanscore_app.api import bodies
from loanscore_app.api.bodies import JSON, service_of
from loanscore_app.errors import MalformedRequest
from loanscore_app.log.pending import DecisionRequest, Trace
from loanscore_app.service.service import in_blocks

_LONGEST_HEADER = 3000
"""Proxies refuse a reply whose headers pass 4 KB."""
_MOST_LISTED = 1000
_WITH_SUMMARY = "multipart/form-data"


class _Reply(NamedTuple):
    content: bytes | memoryview
    counts: Counter[str | None]
    errors: list[Record]
    shifts: list[ColumnShift]


def reply_to_batch(request: Request, asked: DecisionRequest, kind: str, body: bytes) -> Response:
    form = bodies.FORMS[kind]
    asked = asked._replace(key=bodies.idempotency_key(request, form.encode(), body))
    if kind == JSON:
        reply = _answer_json(request, asked, body)
    else:
        reply = _answer_table(request, asked, body, cast("Format", form))
    named = [*DECISIONS, None] + ["skipped"] * bool(reply.counts["skipped"])
    counts = {name or "error": reply.counts[name] for name in named}
    if request.headers.get("accept") == _WITH_SUMMARY:
        return _with_summary(reply, counts, kind)
    headers = {"Loanscore-Counts": ", ".join(f"{name}={n}" for name, n in counts.items())}
    shifts = list(reply.shifts)
    while len(warnings := json.dumps(shifts)) > _LONGEST_HEADER:
        shifts.pop()
    if shifts:
        headers["Loanscore-Warnings"] = warnings
    return Response(reply.content, headers=headers, media_type=kind)


def _with_summary(reply: _Reply, counts: dict[str, int], kind: str) -> Response:
    """For a browser, which can take a form apart but cannot read a workbook or Parquet."""
    boundary = secrets.token_hex(16)
    part = f"--{boundary}\r\nContent-Disposition: form-data; name="
    content = [
        f'{part}"summary"\r\n\r\n'.encode(),
        to_json({"counts": counts, "errors": reply.errors, "warnings": reply.shifts}),
        f'\r\n{part}"scores"; filename="scores"\r\nContent-Type: {kind}\r\n\r\n'.encode(),
        reply.content,
        f"\r\n--{boundary}--\r\n".encode(),
    ]
    return Response(b"".join(content), media_type=f"{_WITH_SUMMARY}; boundary={boundary}")


def _answer_json(request: Request, asked: DecisionRequest, body: bytes) -> _Reply:
    items, carry = bodies.parse_array(request, body), request.query_params.getlist("carry")
    carried = [match_names(carry, i) if isinstance(i, dict) else {} for i in items if carry]
    if carried and (absent := set(carry).difference(*carried)):
        raise MalformedRequest(f"?carry=: no application has the key {min(absent)!r}.")
    answered = service_of(request).decide_batch(
        asked, in_blocks(items), Trace(request.scope["request_id"], len(body))
    )
    parts: list[Any] = answered.parts
    answers = [answer for part in parts for answer in part]
    counts = Counter(answer.get("decision") for answer in answers)
    failed = ((at, answer) for at, answer in enumerate(answers, 1) if "error" in answer)
    errors = [
        {"line": at, "id": answer["id"], "error": answer["error"]}
        for at, answer in islice(failed, min(counts[None], _MOST_LISTED))
    ]
    present = set().union(*answers) if carry else set()
    for answer, item, keys in zip(answers, items, carried, strict=False):
        answer |= {carried_name(n, present): item[keys[n]] if n in keys else None for n in carry}
    # In parts, so that no one call holds the interpreter for long.
    texts = (to_json(part, inf_nan_mode="null")[1:-1] for part in parts)
    return _Reply(b"[%s]" % b",".join(texts), counts, errors, answered.shifts)


def _answer_table(request: Request, asked: DecisionRequest, body: bytes, form: Format) -> _Reply:
    sheets = list(bodies.parse_sheets(request, body, asked.decider.schema.names))
    sheet, carry = joined(sheets), request.query_params.getlist("carry")
    carried_columns(sheet, carry)  # A misspelt name is refused before anything is decided.
    answered = service_of(request).decide_batch(
        asked, sheets, Trace(request.scope["request_id"], len(body))
    )
    table = pa.concat_tables(answered.parts)
    # A retry gets its first answers, even from a release that found other rows in the same file.
    if len(table) == len(sheet):
        table = scored_table(table, sheet, carry)
    counts = Counter(
        {c["values"]: c["counts"] for c in table["decision"].value_counts().to_pylist()}
    )
    counts["skipped"] = sheet.skipped
    write_stream([table], file := io.BytesIO(), form)
    listed = table.select([name for name in ("line", "id", "error") if name in table.column_names])
    errors = listed.filter(table["error"].is_valid())[:_MOST_LISTED].to_pylist()
    warnings = list(answered.shifts)
    if table["id"].null_count == len(table) > 0:
        warnings.append({"column": "id", "detail": f"No row has an id. {HOW_TO_GIVE}"})
    return _Reply(file.getbuffer(), counts, errors, warnings)
