"""What every request passes through: access, the reply to any error, and the counters."""

import asyncio
from collections.abc import Awaitable
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from loanscore_app.api.access import DEMO_CALLER, LOCAL_CALLER, RateLimits, admit
from loanscore_app.api.call import Call, Head, scope_with
from loanscore_app.api.inference_protocol import LIVE_INFER_PATH, infer_with_live_model
from loanscore_app.api.pages import redirect_to_console
from loanscore_app.api.problems import problem
from loanscore_app.api.routes import AccessByPath
from loanscore_app.api.scoring import explain, predict
from loanscore_app.api.transfers import SMALL_BODY, Buffers, Transfer
from loanscore_app.service.keys import Key
from loanscore_app.service.service import Service
from loanscore_app.service.worker import Worker

_SAFETY_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_DIRECT_POSTS = {"/predict": predict, "/explain": explain, LIVE_INFER_PATH: infer_with_live_model}
"""The gate calls these handlers itself, since FastAPI's routing costs more than a decision."""


class Gate:
    def __init__(self, routes: ASGIApp, access: AccessByPath, worker: Worker) -> None:
        self._routes = routes
        self._access = access
        self._worker = worker
        settings = worker.shared.settings
        self._rate_limits = RateLimits(settings.rate_limit)
        self._buffers = Buffers(settings.max_buffered_bytes, settings.transfer_timeout)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._routes(scope, receive, send)
            return

        head = Head(scope)
        transfer = Transfer(self._buffers, scope, receive, head.headers)
        worker = self._worker
        product = worker.main.product if head.product is None else head.product
        service = worker.services.get(product)
        reply = _OutgoingReply(send, head, transfer, service or worker.main)
        try:
            key = self._admit(head, product, is_demo=bool(service and service.is_demo))
            service = service or await asyncio.to_thread(worker.find, product)
            call = Call(worker, service, head, transfer, key)
            if head.method == "POST" and head.path in _DIRECT_POSTS:
                response = await _DIRECT_POSTS[head.path](call)
                await response(scope, receive, reply.send)
            elif not head.path:
                await redirect_to_console(call)(scope, receive, reply.send)
            else:
                await self._routes(scope_with(call, scope), receive, reply.send)
        except Exception as error:
            # This also logs the error, so it is called even if its reply cannot be sent.
            response = problem(error, head)
            if reply.has_begun:
                # The reply broke off, and the server closes the connection itself.
                return
            await response(scope, receive, reply.send)
        finally:
            transfer.close()

        if reply.closes_connection:
            await transfer.discard_rest()
            await reply.end()

    def _admit(self, head: Head, product: str, *, is_demo: bool) -> Key | None:
        access = self._access.of(head.path)
        local_caller = DEMO_CALLER if is_demo else LOCAL_CALLER
        key = admit(self._worker.shared.keys, access, head, product, local_caller)
        if key and not access.page:
            self._rate_limits.count(key)
        return key


class _OutgoingReply:
    """Sends one reply, with the headers that every reply has, and counts it."""

    __slots__ = (
        "_head",
        "_send",
        "_service",
        "_started",
        "_transfer",
        "closes_connection",
        "has_begun",
    )

    def __init__(self, send: Send, head: Head, transfer: Transfer, service: Service) -> None:
        self._started = perf_counter()
        self._send = send
        self._head = head
        self._transfer = transfer
        self._service = service
        self.has_begun = False
        self.closes_connection = False

    def send(self, message: Message) -> Awaitable[None]:
        if not self.has_begun:
            return self._begin(message)
        if self.closes_connection:
            # The server closes as soon as the reply ends, so the end is held back for `end`.
            message = {**message, "more_body": True}
        if len(message.get("body", b"")) > SMALL_BODY:
            return self._transfer.send_large(self._send, message)
        return self._send(message)

    async def end(self) -> None:
        """End a reply that closes its connection."""
        await self._send({"type": "http.response.body"})

    def _begin(self, message: Message) -> Awaitable[None]:
        """Send the status and the headers."""
        self.has_begun = True
        headers = message["headers"]
        headers += _SAFETY_HEADERS
        headers.append((b"x-request-id", self._head.request_id.encode()))
        if self._transfer.leaves_body_unread():
            # Otherwise the caller's next request would be taken for the rest of that body.
            self.closes_connection = True
            headers.append((b"connection", b"close"))

        # The reply is counted before it leaves, so that the caller's next scrape includes it.
        seconds = perf_counter() - self._started
        route, service = _counted_as(self._head.path), self._service
        service.shared.traffic.count(service.product, route, message["status"], seconds)
        return self._send(message)


def _counted_as(path: str) -> str:
    """Give the route under which a path is counted. Paths that hold an id or a name share one."""
    if path.endswith("/infer"):
        return "/v2"
    if path.startswith("/decisions"):
        return "/decisions"
    return path
