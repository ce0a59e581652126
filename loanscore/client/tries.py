"""Send one request again and again, until it is answered or its time is up."""

import math
import random
import time
from collections.abc import Callable
from typing import TypeVar

import httpx

from loanscore.client.bodies import PARQUET
from loanscore.client.replies import NotAnAnswer, Reply
from loanscore.errors import InvalidSetting, UnreadableTable

_Result = TypeVar("_Result")
_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 2.0
_SHORTEST_TRY = 0.001
"""A timeout of 0 would mean a socket that does not wait at all."""


class OutOfTime(Exception):
    """No try was answered. The message says what became of the last one."""


def send(
    http: httpx.Client,
    request: httpx.Request,
    read: Callable[[Reply], _Result],
    *,
    patience: float,
    grace: float,
) -> _Result:
    """Give what `read` makes of the first sound reply, within `patience` seconds from now.

    Up to `grace` seconds of waiting for replies do not count against the patience. So slow work
    is waited for, and yet a service that is down is given up as soon as ever.
    """
    deadline = time.monotonic() + patience
    pause = _FIRST_PAUSE
    is_a_table = request.headers.get("Content-Type") == PARQUET
    usual_error = UnreadableTable if is_a_table else InvalidSetting
    while True:
        started = time.monotonic()
        asked_wait = 0.0
        try:
            reply = _try_once(http, request, until=deadline + grace)
            if httpx.codes.is_success(reply.status):
                return read(reply)
        except httpx.RequestError as error:
            cause = f"{type(error).__name__}: {error}"
        except NotAnAnswer as error:
            cause = str(error)
        else:
            refusal = reply.refusal(usual_error)
            if not reply.is_temporary:
                raise refusal
            cause = str(refusal)
            asked_wait = reply.retry_after()

        excused = min(time.monotonic() - started, grace)
        deadline += excused
        grace -= excused

        # The pauses vary, so that callers who failed together do not all come back together.
        wait = asked_wait + pause * random.uniform(0.5, 1)
        if time.monotonic() + wait > deadline:
            raise OutOfTime(cause)
        time.sleep(wait)
        pause = min(2 * pause, _LONGEST_PAUSE)


def _try_once(http: httpx.Client, request: httpx.Request, *, until: float) -> Reply:
    """Send the request, and read its whole reply by the time `until`."""
    seconds_left = max(until - time.monotonic(), _SHORTEST_TRY)
    if seconds_left < math.inf:
        timeouts = http.timeout.as_dict()
        request.extensions["timeout"] = {
            step: min(seconds or math.inf, seconds_left) for step, seconds in timeouts.items()
        }
    response = http.send(request, stream=True)
    pieces = []
    try:
        for piece in response.iter_bytes():
            pieces.append(piece)
            # httpx times each silence by itself, so a reply that trickles would never time out.
            if time.monotonic() > until:
                raise httpx.ReadTimeout("the reply came too slowly")
    finally:
        response.close()
    return Reply(response.status_code, response.headers, b"".join(pieces))
