"""The one place where errors become replies.

They are the problem documents of RFC 9457, except under `/v2`, whose protocol has its own form.
"""

import re
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from loanscore import errors as library_errors
from loanscore.messages import Interface, worded
from loanscore_app import errors
from loanscore_app.api.audience import interface_of
from loanscore_app.api.call import Head
from loanscore_app.process_log import logger

PROBLEM = "application/problem+json"
_STATUSES: dict[type[Exception], HTTPStatus] = {
    errors.UnknownCaller: HTTPStatus.UNAUTHORIZED,
    errors.ForbiddenCaller: HTTPStatus.FORBIDDEN,
    library_errors.AccessDenied: HTTPStatus.FORBIDDEN,
    library_errors.NotFound: HTTPStatus.NOT_FOUND,
    errors.TooSlow: HTTPStatus.REQUEST_TIMEOUT,
    errors.StillInFlight: HTTPStatus.CONFLICT,
    errors.Conflicting: HTTPStatus.CONFLICT,
    library_errors.ProposalRefused: HTTPStatus.CONFLICT,
    library_errors.RegistryUnwritable: HTTPStatus.CONFLICT,
    library_errors.LimitExceeded: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    errors.UnsupportedType: HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    errors.RateLimited: HTTPStatus.TOO_MANY_REQUESTS,
    errors.Overloaded: HTTPStatus.TOO_MANY_REQUESTS,
    errors.DamagedEntry: HTTPStatus.INTERNAL_SERVER_ERROR,
    errors.LogUnavailable: HTTPStatus.SERVICE_UNAVAILABLE,
    library_errors.NoLiveVersion: HTTPStatus.SERVICE_UNAVAILABLE,
    library_errors.DamagedVersion: HTTPStatus.SERVICE_UNAVAILABLE,
}
_USUAL_STATUS = HTTPStatus.UNPROCESSABLE_ENTITY
"""The status of any error of ours that `_STATUSES` does not list."""
_PLACE_IN_A_LIST = re.compile(r"(.+?)\[([0-9]+)\](?:\.(.+))?")
"""A fault in a list is named as `earlier[3]`, or as `earlier[3].amount`."""
_RETRY_SOON = {"Retry-After": "1"}
_HEADERS_OF_STATUS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: _RETRY_SOON,
    HTTPStatus.SERVICE_UNAVAILABLE: _RETRY_SOON,
}


@dataclass(frozen=True)
class _Problem:
    status: HTTPStatus
    detail: str
    headers: Mapping[str, str] | None = None
    """These replace the headers that the status usually has."""
    faults: Mapping[str, str] | None = None
    """What is wrong with each field of an application."""
    members: Mapping[str, object] = field(default_factory=dict)
    """Further members of its document."""


def problem(error: Exception, head: Head) -> Response:
    """Give the reply to an error. An error that is the service's own fault is also logged."""
    found = _describe(error, head)
    # A message may quote half of a character, which JSON cannot hold.
    detail = found.detail.encode(errors="replace").decode()
    headers = found.headers or _HEADERS_OF_STATUS.get(found.status)

    if head.path.startswith("/v2"):
        status = HTTPStatus.BAD_REQUEST if found.status == _USUAL_STATUS else found.status
        return Response(to_json({"error": detail}), status.value, headers, "application/json")

    document: dict[str, Any] = {
        "type": "about:blank",
        "title": found.status.phrase,
        "status": found.status.value,
        "detail": detail,
        **found.members,
    }
    if found.faults is not None:
        document["errors"] = [
            {"field": name, "pointer": _json_pointer(name), "detail": fault}
            for name, fault in found.faults.items()
        ]
    return Response(to_json(document), found.status.value, headers, PROBLEM)


def _describe(error: Exception, head: Head) -> _Problem:
    interface = interface_of(head.headers)
    if isinstance(error, library_errors.InvalidApplication):
        return _Problem(_USUAL_STATUS, error.in_full(interface), faults=error.faults_for(interface))
    if isinstance(error, library_errors.LoanscoreError):
        status = _STATUSES.get(type(error), _USUAL_STATUS)
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or isinstance(error, errors.Overloaded):
            _log(worded(error.message, Interface.HTTP), head, status)
        headers = _RETRY_SOON if isinstance(error, errors.StillInFlight) else None
        return _Problem(status, worded(error.message, interface), headers, members=_members(error))
    if isinstance(error, HTTPException):
        detail = f"{error.detail}. /docs lists the routes."
        return _Problem(HTTPStatus(error.status_code), detail, error.headers)
    if isinstance(error, RequestValidationError):
        faults = [f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors()]
        return _Problem(_USUAL_STATUS, "; ".join(faults))
    if isinstance(error, ClientDisconnect):
        return _Problem(HTTPStatus.BAD_REQUEST, "The connection closed before the body ended.")

    # An exception's own text may quote an applicant's values, so only its place is logged.
    status = HTTPStatus.INTERNAL_SERVER_ERROR
    frames = "".join(traceback.format_tb(error.__traceback__))
    _log(f"Unexpected {type(error).__name__}", head, status, traceback=frames)
    return _Problem(status, "The service failed. Its process log says where.")


def _members(error: Exception) -> dict[str, object]:
    if isinstance(error, library_errors.Unconfirmed):
        return {"unconfirmed": True}
    if isinstance(error, library_errors.InvalidSetting) and error.line:
        return {"line": error.line}
    return {}


def _log(message: str, head: Head, status: HTTPStatus, **more: str) -> None:
    details = {"request_id": head.request_id, "method": head.method, "status": status.value, **more}
    logger.error(message, extra={"details": details})


def _json_pointer(name: str) -> str:
    """Point at a member of the body, with the escapes of RFC 6901."""
    in_a_list = _PLACE_IN_A_LIST.fullmatch(name)
    steps = filter(None, in_a_list.groups()) if in_a_list else [name]
    return "#/" + "/".join(step.replace("~", "~0").replace("/", "~1") for step in steps)
