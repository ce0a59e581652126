"""Serve the console and `/docs`. Neither holds data, and neither loads anything from elsewhere."""

from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles

from loanscore.errors import NoLiveVersion
from loanscore.registry.products import shown_name
from loanscore_app.api import openapi
from loanscore_app.api.call import Call, CurrentCall
from loanscore_app.api.replies import json_reply
from loanscore_app.api.routes import PAGE, Access, Routes
from loanscore_app.monitoring.book import has_any_loan

_CONSOLE_FILES = Path(str(files("loanscore_app.console"))) / "static"
_CONTENT_POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)

routes = Routes("Pages")
routes.declare("", PAGE)
routes.declare("/static/{file:path}", PAGE)
# A browser asks for this icon unbidden. It should be told that there is none, and not be refused.
routes.declare("/favicon.ico", PAGE)


def mount_files(application: FastAPI) -> None:
    swagger_files = str(files("fastapi_offline") / "static")
    application.mount("/static/swagger", StaticFiles(directory=swagger_files))
    application.mount("/static", StaticFiles(directory=_CONSOLE_FILES))


@routes.page("/")
async def console() -> Response:
    return _html_file("index.html")


def redirect_to_console(call: Call) -> Response:
    """The console's own links lead to a product's routes only if its address ends with a slash."""
    return RedirectResponse(f"{call.head.root_path}/")


@routes.page("/docs")
async def reference() -> Response:
    return _html_file("docs.html")


@routes.page("/openapi.json")
def openapi_document(call: CurrentCall, request: Request) -> Response:
    # The live version's fields are data, so a caller without a key does not get them.
    live_schemas = []
    if call.key:
        with suppress(NoLiveVersion):
            live_schemas = call.service.served.schemas
    document = openapi.completed(
        request.app.openapi(),
        live_schemas,
        call.head.root_path,
        addressee_fields=call.service.served.addressee_fields,
    )
    return json_reply(document)


@routes.page("/static/access.json", Access(page=True, across_products=True))
async def own_access(call: CurrentCall) -> Response:
    """Say what the caller may do, so that the console need not find that out by being refused.

    `products` are those of its key that are in use, and `product` is the one in the path.
    """
    key = call.key
    services = call.worker.services.values()
    allowed = [service for service in services if key and key.covers(service.product)]
    in_use = [one for one in allowed if one.product or one.served.answering()] or allowed
    access = {
        "name": key.name if key else None,
        "scopes": key.scopes if key else [],
        "product": shown_name(call.service.product) if key else None,
        "products": [shown_name(service.product) for service in in_use],
    }
    return JSONResponse(access)


@routes.page("/static/contents.json", Access(stored=True))
def contents(call: CurrentCall) -> Response:
    """Say which of the console's pages have something to show for this product."""
    service = call.service
    promotions = service.registry.promotions()
    with service.database.reading() as connection:
        has_loans = has_any_loan(connection)
    return JSONResponse(
        {"book": has_loans, "proposals": bool(promotions.proposals or promotions.tests)}
    )


def _html_file(name: str) -> Response:
    return FileResponse(_CONSOLE_FILES / name, headers={"content-security-policy": _CONTENT_POLICY})
