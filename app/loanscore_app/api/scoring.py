"""Routes that give decisions."""

import io
import json
from collections import Counter
from typing import Any, cast

from fastapi import APIRouter
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from loanscore.deciding.screen import DECISIONS
from loanscore.errors import LimitExceeded
from loanscore.tables.writing import Format, write_stream
from loanscore_app.api import bodies, documents
from loanscore_app.api.bodies import JSON, json_reply, service_of
from loanscore_app.log.entries import CHUNK_ROWS, Entry, now
from loanscore_app.service.batches import Batch
from loanscore_app.service.service import Choice

router = APIRouter(tags=["Scoring"])


@router.post("/predict", **documents.single(documents.Answer))
async def predict(request: Request) -> Response:
    """Decide one application. The decision is logged before it is sent."""
    with service_of(request).requests:
        return await _decide(request, explain=False)


@router.post("/explain", **documents.single(documents.Explanation))
async def explain(request: Request) -> Response:
    """Decide one application, with each input's points and up to four reasons."""
    with service_of(request).explanations:
        return await _decide(request, explain=True)


@router.post("/predict/batch", **documents.batch())
async def predict_batch(request: Request) -> Response:
    """Decide many, answered in kind and in order. A bad row carries `error` and spoils no other."""
    service, kind = service_of(request), bodies.media_type(request, tables=True)
    choice = await _choose(request)
    with service.batches:
        body = await bodies.read_body(request, service.settings.max_batch_bytes)
        return await service.batches.run(_reply_to_batch, request, body, kind, choice)


async def _choose(request: Request) -> Choice:
    service = service_of(request)
    if not request.scope["query_string"]:
        return Choice(service.lineup.live, False)
    query = request.query_params
    return await service.choose(
        query.get("version"), query.get("model"), bodies.flag(request, "trial")
    )


async def _decide(request: Request, *, explain: bool) -> Response:
    service = service_of(request)
    bodies.media_type(request, tables=False)
    limit = service.settings.max_body_bytes
    application = bodies.parse_json(
        bodies.unpacked(request, await bodies.read_body(request, limit), limit)
    )
    claim = None
    if request.scope["header"](b"idempotency-key") is not None:
        claim = bodies.claim_of(request, json.dumps(application, sort_keys=True).encode())
    choice, caller = await _choose(request), request.scope["caller"].name
    return json_reply(await service.decide(application, choice, caller, claim, explain=explain))


def _reply_to_batch(request: Request, body: bytes, kind: str, choice: Choice) -> Response:
    parts, counts = _decide_batch(request, body, kind, choice), Counter[str | None]()
    if kind == JSON:  # Part by part, so that no one call holds the interpreter for long.
        content: bytes | memoryview = b"[%s]" % b",".join(to_json(part)[1:-1] for part in parts)
        counts.update(answer.get("decision") for part in parts for answer in part)
    else:
        write_stream(parts, file := io.BytesIO(), cast("Format", bodies.FORMS[kind]))
        content = file.getbuffer()
        for part in parts:
            counts.update(
                {c["values"]: c["counts"] for c in part["decision"].value_counts().to_pylist()}
            )
    summary = ", ".join(f"{name or 'error'}={counts[name]}" for name in (*DECISIONS, None))
    return Response(content, headers={"Loanscore-Counts": summary}, media_type=kind)


def _decide_batch(request: Request, body: bytes, kind: str, choice: Choice) -> list[Any]:
    """The answers in parts: lists of objects for JSON, and otherwise tables."""
    service, form = service_of(request), bodies.FORMS[kind]
    body = bodies.unpacked(request, body, service.settings.max_batch_bytes)
    claim = bodies.claim_of(request, form.encode(), body)
    if claim and (earlier := service.earlier(claim)):
        return _replayed(earlier, form)
    reasons, caller = bodies.flag(request, "reasons"), request.scope["caller"].name
    batch = Batch(choice.decider, caller, now(), choice.trial, reasons, service.log_fields)
    parts: list[Any]
    if kind == JSON:
        items = bodies.parse_array(body, bodies.limits_of(service))
        _check_reasons(request, reasons * len(items))
        parts = [
            items[start : start + CHUNK_ROWS] for start in range(0, len(items) or 1, CHUNK_ROWS)
        ]
        answers = [batch.add_items(part) for part in parts]
    else:
        parts = list(bodies.parse_sheets(request, body, choice.decider.schema.names))
        _check_reasons(request, reasons * sum(sheet.rows for sheet in parts))
        answers = [batch.add_sheet(*pair) for pair in choice.decider.schema.parse_blocks(parts)]
    if earlier := service.log_batch(batch, claim):
        return _replayed(earlier, form)
    if not choice.trial and (shadow := service.lineup.shadow):
        for part, answered in zip(parts, answers, strict=True):
            service.shadow.offer(choice.decider, shadow, part, answered)
    return answers


def _check_reasons(request: Request, rows: int) -> None:
    if rows > (limit := service_of(request).settings.max_batch_reasons):
        raise LimitExceeded(f"?reasons=true takes up to {limit:,} rows. Send them in parts.")


def _replayed(entries: list[Entry], form: str) -> list[Any]:
    if form == "json":
        return [entry.records(inputs=False) for entry in entries]
    return [entry.table().drop_columns("inputs") for entry in entries]
