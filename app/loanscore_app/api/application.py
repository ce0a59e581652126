"""The ASGI application. `loanscore serve` runs it."""

import asyncio
import gc
import logging.config
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

import loanscore
from loanscore.errors import LoanscoreError, NoLiveVersion
from loanscore.interface import speak_as
from loanscore_app import process_log
from loanscore_app.api import decisions, inference_protocol, openapi, operations, pages, scoring
from loanscore_app.api.bodies import json_reply, service_of
from loanscore_app.api.gate import Gate
from loanscore_app.api.problems import problem
from loanscore_app.api.routes import AccessByPath, Routes
from loanscore_app.service.service import Service
from loanscore_app.settings import ServiceSettings, service_settings

_reference = Routes("Pages")


def create_app(settings: ServiceSettings | None = None) -> Gate:
    logging.config.dictConfig(process_log.configuration("loanscore"))
    speak_as("http")
    service = Service(settings or service_settings())

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await asyncio.to_thread(service.start)
        _tune_interpreter()
        yield
        await asyncio.to_thread(service.stop)

    routes = FastAPI(
        title="loanscore",
        summary="Loan-default decisions, with reasons.",
        version=loanscore.__version__,
        lifespan=lifespan,
        openapi_url=None,
        redirect_slashes=False,
        responses=openapi.PROBLEMS,
    )
    groups = (
        scoring.routes,
        decisions.routes,
        operations.routes,
        inference_protocol.routes,
        pages.routes,
        _reference,
    )
    for group in groups:
        routes.include_router(group.router)
    pages.mount_files(routes)
    for kind in (LoanscoreError, HTTPException, RequestValidationError):
        routes.add_exception_handler(kind, _as_problem)
    # Starlette would answer an unexpected error in plain text before the gate could.
    routes.middleware_stack = routes.build_middleware_stack().app  # type: ignore[attr-defined]
    return Gate(routes, AccessByPath(groups), service)


async def _as_problem(request: Request, error: Exception) -> Response:
    return problem(error, request.scope)


@_reference.page("/openapi.json")
def _openapi(request: Request) -> Response:
    """The live version's fields are data, so a caller without a key does not get them."""
    schema = None
    with suppress(NoLiveVersion):
        schema = service_of(request).served.live.schema if request.scope["caller"] else None
    document = request.app.openapi()
    schemas = document["components"]["schemas"] | {
        "Application": openapi.application_schema(schema),
        "ApplicationTable": openapi.table_schema(schema.example() if schema else {}),
    }
    bearer = {"key": {"type": "http", "scheme": "bearer"}}
    components = {"schemas": schemas, "securitySchemes": bearer}
    servers = [{"url": request.scope.get("root_path") or "/"}]
    more = {"components": components, "security": [{"key": []}], "servers": servers}
    return json_reply(document | more)


def _tune_interpreter() -> None:
    # A batch's thread gives way to a single request after 0.2 ms, not Python's usual 5.
    sys.setswitchinterval(0.0002)
    # At the usual threshold of 700, a third of a JSON batch's time goes on collecting garbage.
    gc.freeze()
    gc.set_threshold(10_000)
