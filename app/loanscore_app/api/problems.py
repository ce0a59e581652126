"""The one place where errors become replies: RFC 9457 problem documents."""

import logging
import traceback
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from loanscore import errors as mistakes
from loanscore_app import errors

PROBLEM = "application/problem+json"
_STATUSES: dict[type[Exception], int] = {
    errors.UnknownCaller: 401,
    errors.ForbiddenCaller: 403,
    mistakes.NotFound: 404,
    errors.StillInFlight: 409,
    mistakes.LimitExceeded: 413,
    errors.UnsupportedType: 415,
    errors.Overloaded: 429,
    errors.LogUnavailable: 503,
    mistakes.NoLiveVersion: 503,
    mistakes.DamagedVersion: 503,
}
_RETRY = {"Retry-After": "1"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 409: _RETRY, 429: _RETRY, 503: _RETRY}


def problem(error: Exception) -> Response:
    if isinstance(error, mistakes.InvalidApplication):
        faults = [
            {
                "field": name,
                "pointer": "#/" + name.replace("~", "~0").replace("/", "~1"),
                "detail": fault,
            }
            for name, fault in error.faults.items()
        ]
        return _document(422, str(error), errors=faults)
    if isinstance(error, mistakes.LoanscoreError):
        return _document(_STATUSES.get(type(error), 422), str(error))
    if isinstance(error, HTTPException):
        return _document(
            error.status_code, f"{error.detail}. /docs lists the routes.", error.headers
        )
    if isinstance(error, RequestValidationError):
        return _document(422, "; ".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors()))
    if isinstance(error, ClientDisconnect):
        return _document(400, "The connection closed before the body ended.")
    # An exception's own text may quote an applicant's values, so only its place is logged.
    frames = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("loanscore").error("Unexpected %s at:\n%s", type(error).__name__, frames)
    return _document(500, "The service failed. Its process log says where.")


def _document(
    status: int, detail: str, headers: Mapping[str, str] | None = None, **more: Any
) -> Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    body |= {"detail": detail.encode(errors="replace").decode(), **more}
    return Response(to_json(body), status, headers or _HEADERS.get(status), PROBLEM)
