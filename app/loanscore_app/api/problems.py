"""The one place where errors become replies: RFC 9457 problem documents, but for `/v2`."""

import traceback
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Scope

from loanscore import errors as mistakes
from loanscore_app import errors
from loanscore_app.process_log import logger

PROBLEM = "application/problem+json"
_STATUSES: dict[type[Exception], int] = {
    errors.UnknownCaller: 401,
    errors.ForbiddenCaller: 403,
    mistakes.NotFound: 404,
    errors.TooSlow: 408,
    errors.RateLimited: 429,
    errors.DamagedEntry: 500,
    errors.StillInFlight: 409,
    errors.Conflicting: 409,
    mistakes.LimitExceeded: 413,
    errors.UnsupportedType: 415,
    errors.Overloaded: 429,
    errors.LogUnavailable: 503,
    mistakes.NoLiveVersion: 503,
    mistakes.DamagedVersion: 503,
}
_RETRY = {"Retry-After": "1"}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: _RETRY,
    503: _RETRY,
}


def problem(error: Exception, scope: Scope) -> Response:
    """The reply to an error. One that is the service's own fault is also logged."""
    path = scope["path"].removeprefix(scope.get("root_path", ""))
    reply = _protocol_error if path.startswith("/v2") else _problem_document
    status = _STATUSES.get(type(error), 422)
    details = {"request_id": scope["request_id"], "method": scope["method"]}
    if status >= 500 or isinstance(error, errors.Overloaded):
        logger.error(str(error), extra={"details": details | {"status": status}})
    if isinstance(error, mistakes.InvalidApplication):
        faults = [
            {
                "field": name,
                "pointer": "#/" + name.replace("~", "~0").replace("/", "~1"),
                "detail": fault,
            }
            for name, fault in error.faults.items()
        ]
        return reply(422, str(error), errors=faults)
    if isinstance(error, mistakes.LoanscoreError):
        return reply(status, str(error), _RETRY if type(error) is errors.StillInFlight else None)
    if isinstance(error, HTTPException):
        return reply(error.status_code, f"{error.detail}. /docs lists the routes.", error.headers)
    if isinstance(error, RequestValidationError):
        return reply(422, "; ".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors()))
    if isinstance(error, ClientDisconnect):
        return reply(400, "The connection closed before the body ended.")
    # An exception's own text may quote an applicant's values, so only its place is logged.
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error(
        "Unexpected %s",
        type(error).__name__,
        extra={"details": details | {"status": 500, "traceback": frames}},
    )
    return reply(500, "The service failed. Its process log says where.")


def _problem_document(
    status: int, detail: str, headers: Mapping[str, str] | None = None, **more: Any
) -> Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    body |= {"detail": detail.encode(errors="replace").decode(), **more}
    return Response(to_json(body), status, headers or _HEADERS.get(status), PROBLEM)


def _protocol_error(
    status: int, detail: str, headers: Mapping[str, str] | None = None, **more: Any
) -> Response:
    body = to_json({"error": detail.encode(errors="replace").decode()})
    sent = headers or _HEADERS.get(status)
    return Response(body, 400 if status == 422 else status, sent, "application/json")
