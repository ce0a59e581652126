"""The ASGI application. `loanscore serve` runs it."""

import asyncio
import gc
import logging.config
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

import loanscore
from loanscore.errors import LoanscoreError
from loanscore_app import process_log
from loanscore_app.api import (
    applications,
    decisions,
    forecasts,
    inference_protocol,
    lists,
    loans,
    openapi,
    operations,
    outcomes,
    pages,
    proposals,
    referrals,
    scoring,
    strategies,
)
from loanscore_app.api.call import call_of
from loanscore_app.api.gate import Gate
from loanscore_app.api.problems import problem
from loanscore_app.api.routes import AccessByPath
from loanscore_app.service.worker import Worker
from loanscore_app.settings import ServiceSettings, service_settings

_ROUTE_GROUPS = (
    scoring.routes,
    lists.routes,
    referrals.routes,
    decisions.routes,
    applications.routes,
    outcomes.routes,
    loans.routes,
    operations.routes,
    forecasts.routes,
    strategies.routes,
    proposals.routes,
    inference_protocol.routes,
    pages.routes,
)
_THREAD_SWITCH_SECONDS = 0.0002
"""A batch's thread gives way to a single request this soon. Python's usual interval is 5 ms."""
_OBJECTS_BETWEEN_COLLECTIONS = 10_000
"""At Python's usual 700, a third of a JSON batch's time goes on collecting garbage."""


def create_app(settings: ServiceSettings | None = None) -> Gate:
    logging.config.dictConfig(process_log.configuration("loanscore"))
    worker = Worker(settings or service_settings())
    return Gate(_routes(worker), AccessByPath(_ROUTE_GROUPS), worker)


def _routes(worker: Worker) -> FastAPI:
    """Make the application that stands behind the gate. It also starts and stops the service."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await asyncio.to_thread(worker.start)
        _tune_interpreter()
        yield
        await asyncio.to_thread(worker.stop)

    routes = FastAPI(
        title="loanscore",
        summary="Loan-default decisions, with reasons.",
        version=loanscore.__version__,
        lifespan=lifespan,
        openapi_url=None,
        redirect_slashes=False,
        responses=openapi.PROBLEMS,
    )
    for group in _ROUTE_GROUPS:
        routes.include_router(group.router)
    pages.mount_files(routes)
    for kind in (LoanscoreError, HTTPException, RequestValidationError):
        routes.add_exception_handler(kind, _as_problem)

    # Starlette's outermost layer would answer an unexpected error in plain text, before the gate
    # could answer it. So that layer is left out.
    outermost_layer = routes.build_middleware_stack()
    routes.middleware_stack = outermost_layer.app  # type: ignore[attr-defined]
    return routes


async def _as_problem(request: Request, error: Exception) -> Response:
    call = await call_of(request)
    return problem(error, call.head)


def _tune_interpreter() -> None:
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
