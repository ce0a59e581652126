"""Call a running service. Each request has an idempotency key, so a retry decides nothing anew."""

from __future__ import annotations

import math
import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import quote

import httpx

from loanscore import errors
from loanscore.client import frames, tries
from loanscore.client.bodies import JSON, PARQUET, as_json, as_parquet
from loanscore.client.lists import key_in_schema, with_list
from loanscore.client.replies import Answer, Reply, Scores

if TYPE_CHECKING:
    import pandas as pd

IdempotencyKey = str | int | uuid.UUID | None
USUAL_PATIENCE = 30.0
_Result = TypeVar("_Result")
_NOT_IN_A_HEADER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")


class Client:
    """A connection to a running service.

    >>> with Client("http://localhost:8000", key=KEY) as client:
    ...     client.predict({"income": 54000, "home": "rent"})

    `patience` is how many seconds a request may take, with all of its tries, and `timeout` is the
    most for one try. By default the patience is 30 seconds, and each part of a data frame also has
    `timeout` seconds in which to be scored. With `patience=0`, there is one try.

    `product` names the product to call, if the service has several.

    Other options, such as `verify`, are `httpx.Client`'s. Threads may share one client.

    Each call takes its route's query parameters as keywords, such as `trial=True`. Give an
    `idempotency_key` of your own to make a call safe to repeat from another process too.
    """

    def __init__(
        self,
        url: str = "http://localhost:8000",
        key: str | uuid.UUID | None = None,
        *,
        product: str | None = None,
        timeout: float = 180,
        patience: float | None = None,
        **options: Any,
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise errors.InvalidSetting(
                "The service's address must begin with http:// or https://."
            )
        if product is not None:
            url = f"{url.rstrip('/')}/products/{quote(product, safe='')}"
        secret = _as_text(key).strip()
        if not (secret.isascii() and secret.isprintable()):
            raise errors.InvalidSetting("The key has a character that no key has. Copy it again.")
        self._http = httpx.Client(base_url=url, timeout=timeout, **options)
        if secret:
            self._http.headers["Authorization"] = f"Bearer {secret}"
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
        """Decide one application, as /predict does. None and NaN are gaps.

        A list of records is a list of dicts, or a data frame.
        """
        return self._decide_one("predict", application, idempotency_key, query)

    def explain(
        self,
        application: Mapping[str, Any],
        *,
        idempotency_key: IdempotencyKey = None,
        **query: Any,
    ) -> Answer:
        """Decide one application, with each input's points, as /explain does."""
        return self._decide_one("explain", application, idempotency_key, query)

    def score(
        self,
        frame: pd.DataFrame,
        *,
        lists: Mapping[str, pd.DataFrame] | None = None,
        key: str | Mapping[str, str] | None = None,
        idempotency_key: IdempotencyKey = None,
        **query: Any,
    ) -> pd.DataFrame:
        """Give the answers under the frame's index. A bad row has an `error` and no decision.

        `lists` has the records of each list that is not in the frame's own cells. They are joined
        by the column that joined them in training, or by `key`: one column, or one for each list.

        `attrs["warnings"]` names any column that is, as a whole, far from training.
        """
        import pandas as pd

        if not isinstance(frame, pd.DataFrame):
            raise errors.UnreadableTable(f"Give a pandas data frame, not a {type(frame).__name__}.")
        for name, records in (lists or {}).items():
            given_key = key.get(name) if isinstance(key, Mapping) else key
            column = given_key or key_in_schema(name, self._application_schema())
            frame = with_list(frame, name, records, column)

        retry_key = _idempotency_key(idempotency_key)
        replies: list[Scores] = []
        try:
            for rows in frames.parts(frame, with_reasons=bool(query.get("reasons"))):
                replies.extend(self._score_rows(frame, rows, retry_key, query))
        except errors.LoanscoreError as error:
            if replies:
                error.add_note(
                    f"Some rows are logged. To go on, repeat with idempotency_key={retry_key!r}."
                )
            raise
        return frames.joined(replies, frame.index)

    def _application_schema(self) -> dict[str, Any]:
        request = self._http.build_request("GET", "schema")
        return self._send(request, Reply.application_schema, key=None, slow=False)

    def _score_rows(
        self, frame: pd.DataFrame, rows: range, key: str, query: Mapping[str, Any]
    ) -> Iterator[Scores]:
        """Score some of a frame's rows. If they are past the service's limits, send each half."""
        request = self._request(
            "predict/batch",
            as_parquet(frame.iloc[rows.start : rows.stop]),
            media_type=PARQUET,
            key=f"{key}:{rows.start}-{rows.stop}",
            query=query,
        )
        try:
            yield self._send(request, Reply.scores, key=key, slow=True)
        except errors.LimitExceeded:
            if len(rows) < 2:
                raise
            half = len(rows) // 2
            yield from self._score_rows(frame, rows[:half], key, query)
            yield from self._score_rows(frame, rows[half:], key, query)

    def _decide_one(
        self,
        route: str,
        application: Mapping[str, Any],
        given_key: IdempotencyKey,
        query: Mapping[str, Any],
    ) -> Answer:
        # A row of a data frame has `items` too, and is as good as a dict.
        is_a_frame = hasattr(application, "columns")
        if is_a_frame or not hasattr(application, "items"):
            raise errors.InvalidSetting(
                "Give one application as a dict. For a data frame, use `score`."
            )
        key = _idempotency_key(given_key)
        request = self._request(route, as_json(application), media_type=JSON, key=key, query=query)
        return self._send(request, Reply.answer, key=key, slow=False)

    def _request(
        self, route: str, body: bytes, *, media_type: str, key: str, query: Mapping[str, Any]
    ) -> httpx.Request:
        headers = {b"Content-Type": media_type.encode(), b"Idempotency-Key": key.encode().strip()}
        given = {name: value for name, value in query.items() if value is not None}
        return self._http.build_request("POST", route, content=body, headers=headers, params=given)

    def _send(
        self,
        request: httpx.Request,
        read: Callable[[Reply], _Result],
        *,
        key: str | None,
        slow: bool,
    ) -> _Result:
        """Send a request until it is answered. `key` is the one that the caller would repeat.

        A `slow` request may keep a healthy service busy for longer than the usual patience.
        """
        seconds_for_one_try = self._http.timeout.read or math.inf
        if self._patience is None:
            patience = USUAL_PATIENCE
            grace = seconds_for_one_try if slow else 0.0
        elif self._patience <= 0:
            patience = 0.0
            grace = seconds_for_one_try
        else:
            patience = self._patience
            grace = 0.0
        try:
            return tries.send(self._http, request, read, patience=patience, grace=grace)
        except tries.OutOfTime as cause:
            message = f"The service gave no answer ({cause})."
            if key:
                message += (
                    " It may have logged a decision: to get that one, repeat with "
                    f"idempotency_key={key!r}."
                )
            raise errors.ServiceUnavailable(message) from None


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
