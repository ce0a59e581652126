"""Turn a batch's body into blocks for the service, and its answers into a reply of that kind."""

import io
import json
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, TypedDict, cast

import pyarrow as pa
from pydantic_core import to_json
from starlette.responses import Response

from loanscore.deciding.answers import Record
from loanscore.deciding.decisions import as_json_objects
from loanscore.messages import Message, Option, Phrase, worded
from loanscore.names import find_column, match_names
from loanscore.offline.column_shifts import ColumnShift
from loanscore.offline.scored_table import carried_columns, carried_name, scored_table
from loanscore.schema.identifiers import HOW_TO_GIVE, Identifier
from loanscore.strategy.strategy import DECISIONS
from loanscore.tables.as_sent import spreadsheet_rows, write_with_semicolons
from loanscore.tables.formats import CSV, TSV, TableFormat, format_of_media_type
from loanscore.tables.json_cells import as_json, values_of
from loanscore.tables.sheet import Sheet, joined
from loanscore_app.api import bodies
from loanscore_app.api.asking import idempotency_key
from loanscore_app.api.audience import interface_of
from loanscore_app.api.call import Call
from loanscore_app.api.query import flag
from loanscore_app.errors import MalformedRequest
from loanscore_app.log.encodings import Answers, records_of
from loanscore_app.log.pending import DecisionRequest, Trace
from loanscore_app.log.shares import joined_answers
from loanscore_app.service.service import in_blocks

_LONGEST_HEADER = 3000
"""Proxies refuse a reply whose headers pass 4 KB."""
_MOST_LISTED_ERRORS = 1000
_MULTIPART = "multipart/form-data"
_HOW_TO_GIVE_IDS = Phrase(usual=HOW_TO_GIVE, in_file="Name their column under “Id column”.")


class _BadRow(TypedDict):
    line: int
    row: int
    """Where a spreadsheet program shows it. That is above its line if a cell has a line break."""
    id: Identifier
    error: str


@dataclass(frozen=True, kw_only=True)
class _Scores:
    """A batch's answers, written in the form of its body, and a summary of them."""

    content: bytes | memoryview
    counts: dict[str, int]
    errors: list[_BadRow]
    """The line, the id and the error of the first rows that could not be decided."""
    warnings: list[ColumnShift]


def reply_to_batch(
    call: Call, asked: DecisionRequest, body: bytes, *, kind: str, accept: str | None
) -> Response:
    """Decide a batch. `kind` is the body's media type, and `accept` the header of that name."""
    table_format = format_of_media_type(kind)
    is_lines = kind == bodies.JSON_LINES
    name_of_json = "jsonl" if is_lines else "json"
    format_name = table_format.name if table_format else name_of_json
    asked = asked._replace(key=idempotency_key(call, format_name.encode(), body))
    if table_format:
        scores = _score_table(call, asked, body, table_format)
    else:
        scores = _score_json(call, asked, body, is_lines=is_lines)
    if accept == _MULTIPART:
        return _with_summary_as_a_part(scores, kind)
    return _with_summary_in_headers(scores, kind)


def _with_summary_in_headers(scores: _Scores, kind: str) -> Response:
    counts = ", ".join(f"{name}={count}" for name, count in scores.counts.items())
    headers = {"Loanscore-Counts": counts}
    warnings = list(scores.warnings)
    while len(json.dumps(warnings)) > _LONGEST_HEADER:
        warnings.pop()
    if warnings:
        headers["Loanscore-Warnings"] = json.dumps(warnings)
    return Response(scores.content, headers=headers, media_type=kind)


def _with_summary_as_a_part(scores: _Scores, kind: str) -> Response:
    """Reply to a browser, which can take a form apart but cannot read a workbook or Parquet."""
    summary = {"counts": scores.counts, "errors": scores.errors, "warnings": scores.warnings}
    boundary = secrets.token_hex(16)
    new_part = f"--{boundary}\r\nContent-Disposition: form-data; name="
    pieces = [
        f'{new_part}"summary"\r\n\r\n'.encode(),
        to_json(summary),
        f'\r\n{new_part}"scores"; filename="scores"\r\nContent-Type: {kind}\r\n\r\n'.encode(),
        scores.content,
        f"\r\n--{boundary}--\r\n".encode(),
    ]
    return Response(b"".join(pieces), media_type=f"{_MULTIPART}; boundary={boundary}")


def _named_counts(by_decision: Mapping[str | None, int], *, skipped: int = 0) -> dict[str, int]:
    """Give the counts that a reply states. `by_decision` counts the bad rows under None."""
    counts = {decision: by_decision.get(decision, 0) for decision in DECISIONS}
    counts["error"] = by_decision.get(None, 0)
    if skipped:
        counts["skipped"] = skipped
    return counts


def _score_json(call: Call, asked: DecisionRequest, body: bytes, *, is_lines: bool) -> _Scores:
    if "id" in call.head.query():
        raise MalformedRequest(
            Option("id"), " is for tables. In JSON, give each id under the key id."
        )
    applications = bodies.parse_lines(call, body) if is_lines else bodies.parse_array(call, body)
    carry = call.head.query().getlist("carry")
    # A misspelt name is refused before anything is decided.
    carried_keys = _find_carried_keys(carry, applications) if carry else []

    trace = Trace(call.head.request_id, len(body))
    interface = interface_of(call.head.headers)
    answered = call.service.decide_batch(asked, in_blocks(applications), trace, interface=interface)
    parts = answered.parts
    decisions = [decision for part in parts for decision in _member(part, "decision")]
    counts = _named_counts(Counter(decisions))
    errors = _first_json_errors(parts) if counts["error"] else []
    if carry:
        parts = list(map(records_of, parts))
        answers = [answer for part in parts for answer in part]
        _add_carried_values(carry, answers, applications, carried_keys)
    content = b"".join(_written(parts, "\n")) if is_lines else _as_one_array(parts)
    return _Scores(content=content, counts=counts, errors=errors, warnings=answered.shifts)


def _member(answers: Answers, name: str) -> list[Any]:
    """What each answer has under a name, or else None."""
    if isinstance(answers, list):
        return [answer.get(name) for answer in answers]
    return values_of(answers[name])


def _find_carried_keys(carry: list[str], applications: list[Any]) -> list[dict[str, str]]:
    """Give, for each application, its own spelling of each carried name that it has."""
    carried_keys = [
        match_names(carry, application) if isinstance(application, dict) else {}
        for application in applications
    ]
    absent = set(carry).difference(*carried_keys)
    if applications and absent:
        raise MalformedRequest(Option("carry"), f": no application has the key {min(absent)!r}.")
    return carried_keys


def _add_carried_values(
    carry: list[str],
    answers: list[Record],
    applications: list[Any],
    carried_keys: list[dict[str, str]],
) -> None:
    taken_names = set[str]().union(*answers)
    name_in_answer = {name: carried_name(name, taken_names) for name in carry}
    for answer, application, keys in zip(answers, applications, carried_keys, strict=False):
        # The caller chooses these names, so they are none of an answer's declared fields.
        members = cast("dict[str, object]", answer)
        for name in carry:
            members[name_in_answer[name]] = application[keys[name]] if name in keys else None


def _first_json_errors(parts: list[Answers]) -> list[_BadRow]:
    rows = (zip(_member(part, "id"), _member(part, "error"), strict=True) for part in parts)
    errors = (
        _BadRow(line=line, row=line, id=identifier, error=error)
        for line, (identifier, error) in enumerate(chain.from_iterable(rows), start=1)
        if error
    )
    return list(islice(errors, _MOST_LISTED_ERRORS))


def _as_one_array(parts: list[Answers]) -> bytes:
    pieces = list(_written(parts, ","))
    if pieces:
        pieces[-1] = pieces[-1][: -len(",")]
    return b"".join([b"[", *pieces, b"]"])


def _written(parts: list[Answers], ending: str) -> Iterator[bytes | pa.Buffer]:
    """The JSON of each part that has any answers, with `ending` after each answer."""
    for part in filter(len, parts):
        if isinstance(part, list):
            yield ending.encode().join([*map(as_json, part), b""])
        else:
            yield as_json_objects(part, ending)


def _expected_columns(call: Call, asked: DecisionRequest) -> list[str]:
    """A nested column is read only if it is expected, so the shadow's lists are named too."""
    shadow = call.service.served.shadow
    shadows_lists = shadow.schema.lists if shadow and not asked.trial else ()
    sent_names = [name for decider in asked.deciders for name in decider.schema.sent_names]
    return [*dict.fromkeys(sent_names), *(one.name for one in shadows_lists)]


def _score_table(call: Call, asked: DecisionRequest, body: bytes, form: TableFormat) -> _Scores:
    blocks = list(bodies.parse_sheets(call, body, _expected_columns(call, asked)))
    query = call.head.query()
    if wanted_id := query.get("id"):
        id_column = find_column(wanted_id, blocks[0].table.column_names, Option("id"))
        blocks = [replace(block, id_column=id_column) for block in blocks]
    sheet = joined(blocks)
    keeps_semicolons = flag(query, "as_sent") and sheet.notation.semicolons
    carry = query.getlist("carry")
    # A misspelt name is refused before anything is decided.
    carried_columns(sheet, carry)

    trace = Trace(call.head.request_id, len(body))
    interface = interface_of(call.head.headers)
    answered = call.service.decide_batch(asked, blocks, trace, interface=interface)
    table = joined_answers(answered.parts)
    # A retry gets its first answers, even from a release that found other rows in the same file.
    if len(table) == len(sheet):
        table = scored_table(table, sheet, carry)

    file = io.BytesIO()
    if keeps_semicolons:
        write_with_semicolons(table, sheet, file)
    else:
        form.write([table], file)

    warnings = list(answered.shifts)
    if len(table) and table["id"].null_count == len(table):
        detail = worded(Message("No row has an id. ", _HOW_TO_GIVE_IDS), interface)
        warnings.append({"column": "id", "detail": detail})
    tallies = table["decision"].value_counts().to_pylist()
    by_decision = {tally["values"]: tally["counts"] for tally in tallies}
    return _Scores(
        content=file.getbuffer(),
        counts=_named_counts(by_decision, skipped=sheet.skipped),
        errors=_first_table_errors(table, sheet, is_text=form in (CSV, TSV)),
        warnings=warnings,
    )


def _first_table_errors(table: pa.Table, sheet: Sheet, *, is_text: bool) -> list[_BadRow]:
    has_an_error = table["error"].is_valid()
    if table["error"].null_count == len(table):
        return []
    bad_rows = table.select(["id", "error"])
    if len(table) == len(sheet):
        rows = spreadsheet_rows(sheet) if is_text else sheet.lines
        bad_rows = bad_rows.add_column(0, "line", table["line"]).add_column(
            1, "row", pa.array(rows)
        )
    errors: list[_BadRow] = bad_rows.filter(has_an_error)[:_MOST_LISTED_ERRORS].to_pylist()
    return errors
