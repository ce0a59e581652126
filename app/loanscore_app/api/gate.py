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
from loanscore_app.api.transfers import PIECE, Buffers, Transfer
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

        async def send_and_count(message: Message) -> None:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] += [*_SAFETY, (b"x-request-id", request_id)]
                # Counted before the reply leaves, so that the caller's next scrape includes it.
                route = "/decisions" if path.startswith("/decisions") else path
                route = "/v2" if path.endswith("/infer") else route
                service.traffic.count(route, status, perf_counter() - started)
            elif len(message.get("body", b"")) > PIECE:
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
            if not status:
                await response(scope, receive, send_and_count)
        finally:
            transfer.close()
        return None
