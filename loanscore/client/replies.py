"""Read a reply. It may be a proxy's and not the service's, so nothing in it is taken on trust."""

from __future__ import annotations

import io
import json
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple

import httpx

from loanscore import errors

if TYPE_CHECKING:
    import pandas as pd

Answer = dict[str, Any]
_TEMPORARY_STATUSES = {
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
}
_ERROR_OF_STATUS: dict[int, type[errors.LoanscoreError]] = {
    HTTPStatus.UNAUTHORIZED: errors.AccessDenied,
    HTTPStatus.FORBIDDEN: errors.AccessDenied,
    HTTPStatus.NOT_FOUND: errors.NotFound,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: errors.LimitExceeded,
}


class NotAnAnswer(Exception):
    """A reply that claims success and holds something else, such as a proxy's own page."""


class Scores(NamedTuple):
    """The answers to one batch."""

    table: pd.DataFrame
    warnings: list[dict[str, Any]]


class Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    content: bytes

    @property
    def is_temporary(self) -> bool:
        """Whether it is a refusal that another try may get past."""
        return self.status in _TEMPORARY_STATUSES or "Retry-After" in self.headers

    def answer(self) -> Answer:
        answer = _json_object(self.content)
        if "decision_id" not in answer or "decision" not in answer:
            raise self._not_an_answer()
        return answer

    def scores(self) -> Scores:
        import pandas as pd
        import pyarrow as pa

        try:
            table = pd.read_parquet(io.BytesIO(self.content)).drop(columns="line")
            warnings = json.loads(self.headers.get("Loanscore-Warnings", "[]"))
        except (pa.ArrowException, OSError, ValueError, KeyError):
            raise self._not_an_answer() from None
        return Scores(table, warnings)

    def application_schema(self) -> dict[str, Any]:
        described = _json_object(self.content).get("application")
        if not isinstance(described, dict):
            raise self._not_an_answer("schema")
        return described

    def _not_an_answer(self, wanted: str = "decision") -> NotAnAnswer:
        kind = errors.quoted(self.headers.get("Content-Type", "no type"))
        return NotAnAnswer(f"a {self.status} of {kind} holds no {wanted}; check the address")

    def refusal(self, usual: type[errors.LoanscoreError]) -> errors.LoanscoreError:
        """Give the library's error for a refusal. `usual` is for a status that has no other."""
        problem = _json_object(self.content)
        detail = problem.get("detail")
        if not (detail and isinstance(detail, str)):
            detail = f"The service answered {self.status}."
        if self.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return errors.ServiceUnavailable(detail)
        with suppress(KeyError, TypeError):
            faults = {str(fault["field"]): str(fault["detail"]) for fault in problem["errors"]}
            if faults:
                return errors.InvalidApplication(faults)
        error_class = _ERROR_OF_STATUS.get(self.status, usual)
        return error_class(detail)

    def retry_after(self) -> float:
        """Give the seconds to wait. The header has either seconds or a time."""
        given = self.headers.get("Retry-After", "0")
        with suppress(ValueError, OverflowError):
            if given.isdecimal():
                return float(given)
            moment = parsedate_to_datetime(given).timestamp()
            return max(moment - time.time(), 0)
        return 0


def _json_object(content: bytes) -> dict[str, Any]:
    """Give the object that the content holds, or else an empty one."""
    try:
        parsed = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}
