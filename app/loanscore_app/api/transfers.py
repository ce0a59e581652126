"""Bodies on their way in and out. Each has a deadline, and all together a bound on their memory."""

import asyncio
import time
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Send

from loanscore.errors import LimitExceeded
from loanscore_app.errors import Overloaded, TooSlow

PIECE = 1 << 16
"""A body of no more bytes is not counted, so large ones can never crowd out an application."""
ARRIVED = "body_arrived"
"""Set in a request's scope once the server holds its whole body."""
_LEAST_BYTES_A_SECOND = 50_000
_LINGERING_PAUSE = 1.0
"""Seconds of silence after which a caller who has its reply is taken to have stopped sending."""


class Buffers:
    def __init__(self, limit: int, patience: float) -> None:
        self.limit, self.patience, self.held = limit, patience, 0


class Transfer:
    """One request's share of the buffers. `close` gives it back."""

    __slots__ = ("_buffers", "_held", "_invited", "_read")

    def __init__(self, buffers: Buffers) -> None:
        self._buffers, self._held = buffers, 0
        self._invited = False
        self._read = False

    def close(self) -> None:
        self._hold(0)

    def _hold(self, size: int) -> None:
        self._buffers.held += size - self._held
        self._held = size

    def reserve(self, size: int) -> None:
        """Count this request as `size` bytes, if it is large. One alone always has room."""
        if size > PIECE:
            self._hold(size)
            if self._buffers.held > max(self._buffers.limit, size):
                raise Overloaded("Too many large bodies are on their way. Try again shortly.")

    def _allowed(self, started: float, moved: int) -> float:
        """Seconds to wait for the next piece. A trickle runs out of time too."""
        patience = self._buffers.patience
        return min(patience, started + patience + moved / _LEAST_BYTES_A_SECOND - time.monotonic())

    async def read(self, receive: Receive, stated: int, limit: int, *, arrived: bool) -> bytes:
        """A body that has `arrived` needs no timer, which would cost a twentieth of a decision."""
        parts, size, more, started = [], 0, True, time.monotonic()
        self._invited = True
        while more and max(stated, size) <= limit:
            message = await (
                receive() if arrived else _within(self._allowed(started, size), receive)
            )
            if message["type"] != "http.request":
                raise ClientDisconnect
            parts.append(message.get("body", b""))
            size, more = size + len(parts[-1]), message.get("more_body", False)
            self._read = not more
            self.reserve(size)
        if max(stated, size) > limit:
            raise LimitExceeded(f"The body is larger than this route's limit of {limit:,} bytes.")
        return b"".join(parts)

    def leaves_unread(self, headers: dict[bytes, bytes]) -> bool:
        """Say whether a request with these headers has a body that was not read to its end."""
        has_body = b"transfer-encoding" in headers or headers.get(b"content-length", b"0") != b"0"
        return has_body and not self._read

    async def discard_rest(self, receive: Receive, headers: dict[bytes, bytes]) -> None:
        """Take what the caller is still sending, for a limited time, and drop it.

        To close a connection on which data arrives resets it, and the caller may lose its reply.
        """
        if b"expect" in headers and not self._invited:
            return  # The caller waits for a `100 Continue`, and so sends nothing.
        with suppress(TimeoutError, TooSlow):
            async with asyncio.timeout(self._buffers.patience):
                while (await _within(_LINGERING_PAUSE, receive)).get("more_body"):
                    pass

    async def send_large(self, send: Send, message: Message) -> None:
        """In pieces, so that a caller who does not read holds the reply only until the deadline."""
        body, started = memoryview(message["body"]), time.monotonic()
        self._hold(len(body))
        for at in range(0, len(body), 4 * PIECE):
            more = at + 4 * PIECE < len(body) or message.get("more_body", False)
            piece = {**message, "body": bytes(body[at : at + 4 * PIECE]), "more_body": more}
            try:
                async with asyncio.timeout(self._allowed(started, at)):
                    await send(piece)
            except TimeoutError:
                raise TooSlow("The caller stopped reading its reply.") from None


async def _within(seconds: float, receive: Receive) -> Message:
    try:
        async with asyncio.timeout(seconds):
            return await receive()
    except TimeoutError:
        raise TooSlow("The body stopped coming, or came too slowly. Send it again.") from None
