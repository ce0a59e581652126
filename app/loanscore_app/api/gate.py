"""What every request passes through: its id, access, the reply to any error, and the counters."""

import random
import re
from time import perf_counter

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from loanscore_app.api.access import DEMO, LOCAL, RateLimits, admit
from loanscore_app.api.inference_protocol import LIVE, infer
from loanscore_app.api.problems import problem
from loanscore_app.api.routes import AccessByPath
from loanscore_app.api.scoring import explain, predict
from loanscore_app.api.transfers import ARRIVED, PIECE, Buffers, Transfer
from loanscore_app.service.service import Service

_SAFETY = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_DIRECT = {"/predict": predict, "/explain": explain, f"/v2/models/{LIVE}/infer": infer}
_is_request_id = re.compile(rb"[!-~]{1,200}").fullmatch


class Gate:
    def __init__(self, routes: ASGIApp, access: AccessByPath, service: Service) -> None:
        self.routes, self.access, self.service = routes, access, service
        settings = service.settings
        self._rates = RateLimits(settings.rate_limit)
        self._buffers = Buffers(settings.max_buffered_bytes, settings.transfer_timeout)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.routes(scope, receive, send)
        started, status, service = perf_counter(), 0, self.service
        path, method = scope["path"].removeprefix(scope.get("root_path", "")), scope["method"]
        headers, transfer = dict(scope["headers"]), Transfer(self._buffers)
        request_id = headers.get(b"x-request-id")
        if not (request_id and _is_request_id(request_id)):
            request_id = b"%016x" % random.getrandbits(64)
        scope.update(
            service=service, header=headers.get, transfer=transfer, request_id=request_id.decode()
        )

        closing = False

        async def send_and_count(message: Message) -> None:
            nonlocal status, closing
            if not status:
                status = message["status"]
                message["headers"] += [*_SAFETY, (b"x-request-id", request_id)]
                # The caller's next request would be taken for the rest of this one's body.
                closing = ARRIVED not in scope and transfer.leaves_unread(headers)
                if closing:
                    message["headers"].append((b"connection", b"close"))
                # Counted before the reply leaves, so that the caller's next scrape includes it.
                route = "/decisions" if path.startswith("/decisions") else path
                route = "/v2" if path.endswith("/infer") else route
                service.traffic.count(route, status, perf_counter() - started)
                return await send(message)
            if closing:  # The server closes as soon as the reply ends, so its end is held back.
                message = {**message, "more_body": True}
            if len(message.get("body", b"")) > PIECE:
                return await transfer.send_large(send, message)
            return await send(message)

        try:
            client, access = (scope.get("client") or ("",))[0], self.access.of(path)
            local = DEMO if service.is_demo else LOCAL
            caller = scope["caller"] = admit(service.keys, access, method, client, headers, local)
            if caller and not access.page:
                self._rates.count(caller)
            if method == "POST" and path in _DIRECT:
                # The same handler that FastAPI would call. Its routing costs more than a decision.
                response = await _DIRECT[path](Request(scope, receive))
                await response(scope, receive, send_and_count)
            else:
                await self.routes(scope, receive, send_and_count)
        except Exception as error:
            response = problem(error, scope)
            if status:
                return None  # The reply broke off, and the server closes the connection itself.
            await response(scope, receive, send_and_count)
        finally:
            transfer.close()
        if closing:
            await transfer.discard_rest(receive, headers)
            await send({"type": "http.response.body"})
        return None
