"""Call a running service. Each request has an idempotency key, so a retry decides nothing anew."""

from __future__ import annotations

import io
import json
import math
import random
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any, Self

import httpx

from loanscore import errors

if TYPE_CHECKING:
    import pandas as pd

Answer = dict[str, Any]
_PARQUET = "application/vnd.apache.parquet"
_PASSING = {408, 429, 502, 503, 504}
_ERRORS: dict[int, type[errors.LoanscoreError]] = {
    401: errors.AccessDenied,
    403: errors.AccessDenied,
    404: errors.NotFound,
    413: errors.LimitExceeded,
}
_ROWS, _ROWS_WITH_REASONS, _CELLS = 50_000, 1000, 2_000_000
_NESTED = ("rules", "undecided", "offer", "warnings", "reasons")


class Client:
    """
    >>> with Client("http://localhost:8000", key=KEY) as client:
    ...     client.predict({"income": 54000, "home": "rent"})

    `timeout` is for one try, and `patience` for how long it goes on trying, in seconds. Other
    options, such as `verify`, are `httpx.Client`'s. Threads may share one.

    Each call takes its route's query parameters as keywords, such as `trial=True`. Give an
    `idempotency_key` of your own to make a call safe to repeat from another process too.
    """

    def __init__(
        self,
        url: str = "http://localhost:8000",
        key: str | None = None,
        *,
        timeout: float = 180,
        patience: float = 30,
        **options: Any,
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise errors.InvalidSetting(
                "The service's address must begin with http:// or https://."
            )
        if key and not ((key := key.strip()).isascii() and key.isprintable()):
            raise errors.InvalidSetting("The key has a character that no key has. Copy it again.")
        self._http = httpx.Client(base_url=url, timeout=timeout, **options)
        self._http.headers.update({"Authorization": f"Bearer {key}"} if key else {})
        self._patience = patience

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def predict(
        self, application: Mapping[str, Any], *, idempotency_key: str | None = None, **query: Any
    ) -> Answer:
        """The answer of /predict. None and NaN are gaps."""
        return self._one("predict", application, idempotency_key, query)

    def explain(
        self, application: Mapping[str, Any], *, idempotency_key: str | None = None, **query: Any
    ) -> Answer:
        """The answer of /explain."""
        return self._one("explain", application, idempotency_key, query)

    def score(
        self, frame: pd.DataFrame, *, idempotency_key: str | None = None, **query: Any
    ) -> pd.DataFrame:
        """Answers under the frame's index. A bad row has an `error` and no decision.

        `attrs["warnings"]` names any column that is, as a whole, far from training.
        """
        import pandas as pd

        if not isinstance(frame, pd.DataFrame):
            raise errors.UnreadableTable(f"Give a pandas data frame, not a {type(frame).__name__}.")
        key, replies = idempotency_key or uuid.uuid4().hex, list[httpx.Response]()
        most = _ROWS_WITH_REASONS if query.get("reasons") else _ROWS
        parts = math.ceil(max(len(frame) / most, frame.size / _CELLS, 1))
        try:
            for part in range(
                parts
            ):  # Of even sizes, so that none is too short to show a notation.
                start, end = (len(frame) * at // parts for at in (part, part + 1))
                replies.extend(self._rows(frame, start, end, key, query))
        except errors.LoanscoreError as error:
            if replies:
                error.add_note(
                    f"Some rows are logged. To go on, repeat with idempotency_key={key!r}."
                )
            raise
        tables = [pd.read_parquet(io.BytesIO(reply.content)) for reply in replies]
        answers = pd.concat(tables).drop(columns="line").set_axis(frame.index)
        for name in set(_NESTED).intersection(answers):
            answers[name] = answers[name].astype(object).map(json.loads, na_action="ignore")
        shifts = (json.loads(reply.headers.get("Loanscore-Warnings", "[]")) for reply in replies)
        answers.attrs["warnings"] = [*{s["column"]: s for some in shifts for s in some}.values()]
        return answers

    def _rows(
        self, frame: pd.DataFrame, start: int, end: int, key: str, query: Mapping[str, Any]
    ) -> Iterator[httpx.Response]:
        """What is past the service's limits is sent again in halves."""
        body = _as_parquet(frame.iloc[start:end])
        try:
            yield self._post("predict/batch", body, _PARQUET, key, query, f":{start}-{end}")
        except errors.LimitExceeded:
            if end - start < 2:
                raise
            yield from self._rows(frame, start, middle := (start + end) // 2, key, query)
            yield from self._rows(frame, middle, end, key, query)

    def _one(
        self, route: str, application: Mapping[str, Any], key: str | None, query: Mapping[str, Any]
    ) -> Answer:
        if not hasattr(application, "items") or hasattr(application, "columns"):
            raise errors.InvalidSetting(
                "Give one application as a dict. For a data frame, use `score`."
            )
        values = {str(name): _plain(value) for name, value in application.items()}
        body = json.dumps(values, default=str).encode()
        reply = self._post(route, body, "application/json", key or uuid.uuid4().hex, query)
        return dict(reply.json())

    def _post(
        self, route: str, body: bytes, kind: str, key: str, query: Mapping[str, Any], part: str = ""
    ) -> httpx.Response:
        headers = httpx.Headers(
            {"Content-Type": kind, "Idempotency-Key": key + part}, encoding="utf-8"
        )
        given = {name: value for name, value in query.items() if value is not None}
        deadline, pause = None, 0.02
        while True:
            try:
                reply = self._http.post(route, content=body, headers=headers, params=given)
            except httpx.TransportError as error:
                cause, wait = f"{type(error).__name__}: {error}", 0.0
            else:
                if reply.is_success:
                    return reply
                if reply.status_code not in _PASSING and "Retry-After" not in reply.headers:
                    raise _refusal(reply, kind)
                cause, wait = str(_refusal(reply, kind)), _retry_after(reply)
            deadline = deadline or time.monotonic() + self._patience
            wait, pause = wait + pause * random.uniform(0.5, 1), min(2 * pause, 2)
            if time.monotonic() + wait > deadline:
                raise errors.ServiceUnavailable(
                    f"The service gave no answer ({cause}). It may have logged a decision: to get "
                    f"that one, repeat with idempotency_key={key!r}."
                )
            time.sleep(wait)


def _retry_after(reply: httpx.Response) -> float:
    """It is given in seconds, or as a time."""
    given = reply.headers.get("Retry-After", "0")
    with suppress(ValueError):
        if given.isdecimal():
            return float(given)
        return max(parsedate_to_datetime(given).timestamp() - time.time(), 0)
    return 0


def _refusal(reply: httpx.Response, kind: str) -> errors.LoanscoreError:
    status = reply.status_code
    problem: dict[str, Any] = {"detail": f"The service answered {status}."}
    if "problem+json" in reply.headers.get("Content-Type", ""):
        problem = reply.json()
    if faults := problem.get("errors"):
        return errors.InvalidApplication({fault["field"]: fault["detail"] for fault in faults})
    if status >= 500:
        return errors.ServiceUnavailable(problem["detail"])
    usual = errors.UnreadableTable if kind == _PARQUET else errors.InvalidSetting
    return _ERRORS.get(status, usual)(problem["detail"])


def _plain(value: Any) -> Any:
    """NumPy's and pandas' values as JSON's."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if type(value).__name__ in ("float32", "datetime64"):  # As it prints, with no digits added.
        value = float(str(value)) if value.dtype.kind == "f" else value.astype("M8[D]").item()
    value = (
        float(value) if isinstance(value, Decimal) else getattr(value, "tolist", lambda: value)()
    )
    if isinstance(value, date):
        return value.isoformat()
    return None if isinstance(value, float) and math.isnan(value) else value


def _as_parquet(frame: pd.DataFrame) -> bytes:
    """A column of Parquet has one type, so one that mixes numbers and text goes as text."""
    import pyarrow as pa
    from pyarrow import parquet

    columns = []
    for _, values in frame.items():
        try:
            columns.append(pa.array(values, from_pandas=True))
        except (pa.ArrowException, OverflowError, TypeError):
            cells = map(_plain, values)
            columns.append(pa.array([None if v is None else str(v) for v in cells], pa.string()))
    parquet.write_table(pa.table(columns, list(map(str, frame.columns))), file := io.BytesIO())
    return file.getvalue()
