"""Bodies on their way in and out. Each has a deadline, and together they have a bound on memory."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from loanscore.errors import LimitExceeded
from loanscore.messages import Phrase
from loanscore_app.api.audience import body_name
from loanscore_app.errors import Overloaded, TooSlow

SMALL_BODY = 1 << 16
"""A body of up to this many bytes is not counted, so large ones never crowd out an application."""
BODY_ARRIVED = "body_arrived"
"""`Connection` adds this key to a request's ASGI scope once the server holds the whole body."""
_BYTES_IN_A_SENT_PIECE = 1 << 18
_LEAST_BYTES_A_SECOND = 50_000
_LINGERING_PAUSE = 1.0
"""After this many seconds of silence, a caller who has its reply is taken to have stopped."""
_THE_LIMIT = Phrase(usual="this route's limit", in_file="the limit")


@dataclass
class Buffers:
    """The memory that all of a worker's large bodies share."""

    limit: int
    """The most bytes that they may hold together."""
    patience: float
    """The seconds for which a caller may stall."""
    held: int = 0

    def add(self, size: int) -> None:
        """Count more bytes as held, or fewer if `size` is negative."""
        self.held += size


class Transfer:
    """Moves one request's body and its reply. `close` gives back its share of the buffers."""

    __slots__ = ("_buffers", "_has_begun", "_has_ended", "_headers", "_held", "_receive", "_scope")

    def __init__(
        self, buffers: Buffers, scope: Scope, receive: Receive, headers: dict[bytes, bytes]
    ) -> None:
        self._buffers = buffers
        self._scope = scope
        self._receive = receive
        self._headers = headers
        self._held = 0
        self._has_begun = False
        """Whether a handler has begun to read the request's body."""
        self._has_ended = False
        """Whether the request's body has been read to its end."""

    def close(self) -> None:
        if self._held:
            self._hold(0)

    def reserve(self, size: int) -> None:
        """Count this request as `size` bytes, if that is large. A lone request always has room."""
        if size > SMALL_BODY:
            self._hold(size)
            if self._buffers.held > max(self._buffers.limit, size):
                raise Overloaded("Too many large bodies are on their way. Try again shortly.")

    async def read(self, limit: int) -> bytes:
        """Read the request's whole body, which may have up to `limit` bytes."""
        stated_size = int(self._headers.get(b"content-length", 0))
        self._has_begun = True
        if stated_size > limit:
            raise self._too_large(limit)

        # A body that has arrived needs no timer, which would cost a twentieth of a decision.
        has_arrived = BODY_ARRIVED in self._scope
        started = time.monotonic()
        pieces = []
        size = 0
        while True:
            if has_arrived:
                message = await self._receive()
            else:
                message = await self._receive_within(self._seconds_allowed(started, size))
            if message["type"] != "http.request":
                raise ClientDisconnect

            piece = message.get("body", b"")
            pieces.append(piece)
            size += len(piece)
            self._has_ended = not message.get("more_body", False)
            self.reserve(size)
            if size > limit:
                raise self._too_large(limit)
            if self._has_ended:
                return b"".join(pieces)

    def leaves_body_unread(self) -> bool:
        """Say whether part of the request's body may still be on its way."""
        if self._has_ended or BODY_ARRIVED in self._scope:
            return False
        is_chunked = b"transfer-encoding" in self._headers
        return is_chunked or self._headers.get(b"content-length", b"0") != b"0"

    async def discard_rest(self) -> None:
        """Take what the caller is still sending, for a limited time, and drop it.

        Closing a connection on which data arrives resets it, and the caller may lose its reply.
        """
        if b"expect" in self._headers and not self._has_begun:
            # The caller waits for a `100 Continue`, and so sends nothing.
            return
        with suppress(TimeoutError, TooSlow):
            async with asyncio.timeout(self._buffers.patience):
                while True:
                    message = await self._receive_within(_LINGERING_PAUSE)
                    if not message.get("more_body"):
                        return

    async def send_large(self, send: Send, message: Message) -> None:
        """Send a body in pieces, so that a caller who does not read it runs out of time."""
        body = memoryview(message["body"])
        started = time.monotonic()
        self._hold(len(body))
        for start in range(0, len(body), _BYTES_IN_A_SENT_PIECE):
            end = start + _BYTES_IN_A_SENT_PIECE
            more_follows = end < len(body) or message.get("more_body", False)
            piece = {**message, "body": bytes(body[start:end]), "more_body": more_follows}
            try:
                async with asyncio.timeout(self._seconds_allowed(started, start)):
                    await send(piece)
            except TimeoutError:
                raise TooSlow("The caller stopped reading its reply.") from None

    def _hold(self, size: int) -> None:
        self._buffers.add(size - self._held)
        self._held = size

    def _seconds_allowed(self, started: float, bytes_moved: int) -> float:
        """Give the time for the next piece. A trickle runs out of time, just as a stall does."""
        patience = self._buffers.patience
        deadline = started + patience + bytes_moved / _LEAST_BYTES_A_SECOND
        return min(patience, deadline - time.monotonic())

    async def _receive_within(self, seconds: float) -> Message:
        try:
            async with asyncio.timeout(seconds):
                return await self._receive()
        except TimeoutError:
            name = body_name(self._headers)
            raise TooSlow(f"{name} stopped coming, or came too slowly. Send it again.") from None

    def _too_large(self, limit: int) -> LimitExceeded:
        name = body_name(self._headers)
        return LimitExceeded(f"{name} is larger than ", _THE_LIMIT, f" of {limit:,} bytes.")
