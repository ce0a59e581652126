"""Call a running service. Each request has an idempotency key, so a retry decides nothing anew."""

from __future__ import annotations

import json
import math
import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self, TypeVar

import httpx

from loanscore import errors
from loanscore.client import tries
from loanscore.client.bodies import JSON, PARQUET, as_json, as_parquet
from loanscore.client.replies import Answer, Reply, Scores

if TYPE_CHECKING:
    import pandas as pd

IdempotencyKey = str | int | uuid.UUID | None
USUAL_PATIENCE = 30.0
_Result = TypeVar("_Result")
_ROWS, _ROWS_WITH_REASONS, _CELLS = 50_000, 1000, 2_000_000
_NESTED = ("rules", "undecided", "offer", "warnings", "reasons")
_NOT_IN_A_HEADER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")


class Client:
    """
    >>> with Client("http://localhost:8000", key=KEY) as client:
    ...     client.predict({"income": 54000, "home": "rent"})

    `patience` is how many seconds a request may take, with all of its tries, and `timeout` is the
    most for one try. By default the patience is 30 seconds, and each part of a data frame also has
    `timeout` seconds in which to be scored. With `patience=0`, there is one try.

    Other options, such as `verify`, are `httpx.Client`'s. Threads may share one client.

    Each call takes its route's query parameters as keywords, such as `trial=True`. Give an
    `idempotency_key` of your own to make a call safe to repeat from another process too.
    """

    def __init__(
        self,
        url: str = "http://localhost:8000",
        key: str | uuid.UUID | None = None,
        *,
        timeout: float = 180,
        patience: float | None = None,
        **options: Any,
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise errors.InvalidSetting(
                "The service's address must begin with http:// or https://."
            )
        secret = _as_text(key).strip()
        if not (secret.isascii() and secret.isprintable()):
            raise errors.InvalidSetting("The key has a character that no key has. Copy it again.")
        self._http = httpx.Client(base_url=url, timeout=timeout, **options)
        self._http.headers.update({"Authorization": f"Bearer {secret}"} if secret else {})
        self._patience = patience

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def predict(
        self,
        application: Mapping[str, Any],
        *,
        idempotency_key: IdempotencyKey = None,
        **query: Any,
    ) -> Answer:
        """The answer of /predict. None and NaN are gaps."""
        return self._one("predict", application, idempotency_key, query)

    def explain(
        self,
        application: Mapping[str, Any],
        *,
        idempotency_key: IdempotencyKey = None,
        **query: Any,
    ) -> Answer:
        """The answer of /explain."""
        return self._one("explain", application, idempotency_key, query)

    def score(
        self, frame: pd.DataFrame, *, idempotency_key: IdempotencyKey = None, **query: Any
    ) -> pd.DataFrame:
        """Answers under the frame's index. A bad row has an `error` and no decision.

        `attrs["warnings"]` names any column that is, as a whole, far from training.
        """
        import pandas as pd

        if not isinstance(frame, pd.DataFrame):
            raise errors.UnreadableTable(f"Give a pandas data frame, not a {type(frame).__name__}.")
        key, replies = _idempotency_key(idempotency_key), list[Scores]()
        most = _ROWS_WITH_REASONS if query.get("reasons") else _ROWS
        parts = math.ceil(max(len(frame) / most, frame.size / _CELLS, 1))
        try:
            # The parts are of even sizes, so that none is too short to show a notation.
            for part in range(parts):
                start, end = (len(frame) * at // parts for at in (part, part + 1))
                replies.extend(self._rows(frame, start, end, key, query))
        except errors.LoanscoreError as error:
            if replies:
                error.add_note(
                    f"Some rows are logged. To go on, repeat with idempotency_key={key!r}."
                )
            raise
        answers = pd.concat([reply.table for reply in replies]).set_axis(frame.index)
        for name in set(_NESTED).intersection(answers):
            answers[name] = answers[name].astype(object).map(json.loads, na_action="ignore")
        by_column = {shift["column"]: shift for reply in replies for shift in reply.warnings}
        answers.attrs["warnings"] = list(by_column.values())
        return answers

    def _rows(
        self, frame: pd.DataFrame, start: int, end: int, key: str, query: Mapping[str, Any]
    ) -> Iterator[Scores]:
        """What is past the service's limits is sent again in halves."""
        body = as_parquet(frame.iloc[start:end])
        request = self._request("predict/batch", body, PARQUET, f"{key}:{start}-{end}", query)
        try:
            yield self._send(request, Reply.scores, key, slow=True)
        except errors.LimitExceeded:
            if end - start < 2:
                raise
            middle = (start + end) // 2
            yield from self._rows(frame, start, middle, key, query)
            yield from self._rows(frame, middle, end, key, query)

    def _one(
        self,
        route: str,
        application: Mapping[str, Any],
        given_key: IdempotencyKey,
        query: Mapping[str, Any],
    ) -> Answer:
        if not hasattr(application, "items") or hasattr(application, "columns"):
            raise errors.InvalidSetting(
                "Give one application as a dict. For a data frame, use `score`."
            )
        key = _idempotency_key(given_key)
        request = self._request(route, as_json(application), JSON, key, query)
        return self._send(request, Reply.answer, key, slow=False)

    def _request(
        self, route: str, body: bytes, kind: str, key: str, query: Mapping[str, Any]
    ) -> httpx.Request:
        headers = {b"Content-Type": kind.encode(), b"Idempotency-Key": key.encode().strip()}
        given = {name: value for name, value in query.items() if value is not None}
        return self._http.build_request("POST", route, content=body, headers=headers, params=given)

    def _send(
        self, request: httpx.Request, read: Callable[[Reply], _Result], key: str, *, slow: bool
    ) -> _Result:
        """A `slow` request may keep a healthy service busy for longer than the usual patience."""
        one_try = self._http.timeout.read or math.inf
        if self._patience is None:
            patience, grace = USUAL_PATIENCE, one_try if slow else 0.0
        elif self._patience <= 0:
            patience, grace = 0.0, one_try
        else:
            patience, grace = self._patience, 0.0
        try:
            return tries.send(self._http, request, read, patience=patience, grace=grace)
        except tries.OutOfTime as cause:
            raise errors.ServiceUnavailable(
                f"The service gave no answer ({cause}). It may have logged a decision: to get "
                f"that one, repeat with idempotency_key={key!r}."
            ) from None


def _as_text(key: object) -> str:
    if isinstance(key, bytes):
        return key.decode("latin-1")
    return "" if key is None else str(key)


def _idempotency_key(given: IdempotencyKey) -> str:
    """Give the caller's own key as text, or else a new key."""
    key = _as_text(given)
    if _NOT_IN_A_HEADER.search(key):
        raise errors.InvalidSetting("An idempotency_key must be one line of text.")
    return key or uuid.uuid4().hex
