"""A batch's body into blocks for the service, and its answers into a reply of the same kind."""

import io
import json
from collections import Counter
from typing import Any, cast

import pyarrow as pa
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from loanscore.deciding.scored_table import carried_columns, carried_name, scored_table
from loanscore.deciding.strategy import DECISIONS
from loanscore.names import match_names
from loanscore.tables.sheet import joined
from loanscore.tables.writing import Format, write_stream
from loanscore_app.api import bodies
from loanscore_app.api.bodies import JSON, service_of
from loanscore_app.errors import MalformedRequest
from loanscore_app.log.entries import CHUNK_ROWS
from loanscore_app.log.pending import DecisionRequest, Trace
from loanscore_app.service.service import BatchAnswers

_LONGEST_HEADER = 3000
"""Proxies refuse a reply whose headers pass 4 KB."""


def reply_to_batch(request: Request, asked: DecisionRequest, kind: str, body: bytes) -> Response:
    form = bodies.FORMS[kind]
    asked = asked._replace(key=bodies.idempotency_key(request, form.encode(), body))
    counts = Counter[str | None]()
    answer = _answer_json if kind == JSON else _answer_table
    content, answered = answer(request, asked, body, counts, form)
    named = [*DECISIONS, None] + ["skipped"] * bool(counts["skipped"])
    headers = {"Loanscore-Counts": ", ".join(f"{name or 'error'}={counts[name]}" for name in named)}
    shifts = list(answered.shifts)
    while len(warnings := json.dumps(shifts)) > _LONGEST_HEADER:
        shifts.pop()
    if shifts:
        headers["Loanscore-Warnings"] = warnings
    return Response(content, headers=headers, media_type=kind)


def _answer_json(
    request: Request, asked: DecisionRequest, body: bytes, counts: Counter[str | None], form: str
) -> tuple[bytes | memoryview, BatchAnswers]:
    items, carry = bodies.parse_array(request, body), request.query_params.getlist("carry")
    carried = [match_names(carry, i) if isinstance(i, dict) else {} for i in items if carry]
    if carried and (absent := set(carry).difference(*carried)):
        raise MalformedRequest(f"?carry=: no application has the key {min(absent)!r}.")
    # In parts, here and in the reply, so that no one call holds the interpreter for long.
    blocks = [items[at : at + CHUNK_ROWS] for at in range(0, len(items) or 1, CHUNK_ROWS)]
    answered = service_of(request).decide_batch(
        asked, blocks, Trace(request.scope["request_id"], len(body))
    )
    parts: list[Any] = answered.parts
    answers = [answer for part in parts for answer in part]
    counts.update(answer.get("decision") for answer in answers)
    present = set().union(*answers) if carry else set()
    for answer, item, keys in zip(answers, items, carried, strict=False):
        answer |= {carried_name(n, present): item[keys[n]] if n in keys else None for n in carry}
    texts = (to_json(part, inf_nan_mode="null")[1:-1] for part in parts)
    return b"[%s]" % b",".join(texts), answered


def _answer_table(
    request: Request, asked: DecisionRequest, body: bytes, counts: Counter[str | None], form: str
) -> tuple[bytes | memoryview, BatchAnswers]:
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
    counts.update({c["values"]: c["counts"] for c in table["decision"].value_counts().to_pylist()})
    counts["skipped"] = sheet.skipped
    write_stream([table], file := io.BytesIO(), cast("Format", form))
    return file.getbuffer(), answered
