"""What every request passes through: access, the reply to any error, and the counters."""

from time import perf_counter

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from loanscore_app.api.access import admit
from loanscore_app.api.problems import problem
from loanscore_app.api.routes import AccessByPath
from loanscore_app.api.scoring import predict
from loanscore_app.service.service import Service

_SAFETY = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


class Gate:
    def __init__(self, routes: ASGIApp, access: AccessByPath, service: Service) -> None:
        self.routes = routes
        self.access = access
        self.service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.routes(scope, receive, send)
        started, status = perf_counter(), 0
        path, method = scope["path"].removeprefix(scope.get("root_path", "")), scope["method"]

        async def send_and_count(message: Message) -> None:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] += _SAFETY
                # Counted before the reply leaves, so that the caller's next scrape includes it.
                route = "/decisions" if path.startswith("/decisions") else path
                self.service.traffic.count(route, status, perf_counter() - started)
            await send(message)

        try:
            headers, client = dict(scope["headers"]), (scope.get("client") or ("",))[0]
            scope["caller"] = admit(
                self.service.keys, self.access.of(path), method, client, headers
            )
            scope["service"], scope["header"] = self.service, headers.get
            if path == "/predict" and method == "POST":
                # The same handler that FastAPI would call. Its routing costs more than a decision.
                response = await predict(Request(scope, receive))
                await response(scope, receive, send_and_count)
            else:
                await self.routes(scope, receive, send_and_count)
        except Exception as error:
            response = problem(error)
            if not status:
                await response(scope, receive, send_and_count)
        return None
