"""What a request carries. The gate makes one `Call` of it, and every handler is given that."""

import random
import re
from typing import Annotated, Final, NamedTuple

from fastapi import Depends
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.types import Scope

from loanscore.registry.products import DEFAULT
from loanscore_app.api.transfers import Transfer
from loanscore_app.service.keys import Key
from loanscore_app.service.service import Service
from loanscore_app.service.worker import Worker

_SCOPE_KEY = "loanscore.call"
_PRODUCT_IN_PATH = re.compile(r"/products/([^/]+)")
_REQUEST_ID = re.compile(rb"[!-~]{1,200}")


class Head:
    """All that is known of a request before its caller is admitted and its body is read."""

    __slots__ = (
        "client",
        "full_path",
        "headers",
        "method",
        "path",
        "product",
        "query_string",
        "request_id",
        "root_path",
    )

    def __init__(self, scope: Scope) -> None:
        self.method: Final[str] = scope["method"]
        self.full_path: Final[str] = scope["path"]
        root_path = scope.get("root_path", "")
        path = self.full_path.removeprefix(root_path)
        product = None
        if named := _PRODUCT_IN_PATH.match(path):
            root_path += named[0]
            path = path[named.end() :]
            product = "" if named[1].lower() == DEFAULT else named[1].lower()
        self.product: Final = product
        """The product that the path names, if it names one."""
        self.root_path: Final[str] = root_path
        """What stands before the route: the path that a proxy adds, and that of the product."""
        self.path: Final[str] = path
        """The path as the routes know it."""
        self.query_string: Final[bytes] = scope["query_string"]
        self.headers: Final[dict[bytes, bytes]] = dict(scope["headers"])
        """The names are in lower case. A header that is repeated has its last value."""

        address = scope.get("client")
        self.client: Final[str] = address[0] if address else ""
        """The caller's IP address."""

        request_id = self.headers.get(b"x-request-id")
        if not (request_id and _REQUEST_ID.fullmatch(request_id)):
            request_id = b"%016x" % random.getrandbits(64)
        self.request_id: Final = request_id.decode()
        """The caller's own id for the request, if that is fit to be logged, or else a new id."""

    def query(self) -> QueryParams:
        return QueryParams(self.query_string)


class Call(NamedTuple):
    """A request that the gate has admitted."""

    worker: Worker
    service: Service
    """That of the product which is called."""
    head: Head
    transfer: Transfer
    """It reads the request's body."""
    key: Key | None
    """The caller's key. It is None for a stranger, who can reach only routes that hold no data."""

    @property
    def caller(self) -> Key:
        """The caller's key, on a route that admits no stranger."""
        assert self.key is not None
        return self.key

    def check_ready(self) -> None:
        """Raise unless the product in the path could decide now or, with none there, any could."""
        checked = self.worker if self.head.product is None else self.service
        checked.check_ready()

    def callers_services(self) -> list[Service]:
        """The service of the product in the path or, with none there, of each that the key has."""
        if self.head.product is not None:
            return [self.service]
        services = self.worker.services.values()
        return [service for service in services if self.caller.covers(service.product)]


def scope_with(call: Call, scope: Scope) -> Scope:
    """Give a copy of an ASGI scope that carries the call through FastAPI to its handler."""
    return {**scope, "root_path": call.head.root_path, _SCOPE_KEY: call}


# FastAPI would run this on a thread if it were not a coroutine.
async def call_of(request: Request) -> Call:
    call: Call = request.scope[_SCOPE_KEY]
    return call


CurrentCall = Annotated[Call, Depends(call_of)]
"""FastAPI gives the call to a handler's parameter of this type."""
