"""Serve the console and `/docs`. Neither holds data, and neither loads anything from elsewhere."""

from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles

from loanscore.errors import NoLiveVersion
from loanscore_app.api import openapi
from loanscore_app.api.call import Call, CurrentCall
from loanscore_app.api.replies import json_reply
from loanscore_app.api.routes import PAGE, Access, Routes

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
async def own_scopes(call: CurrentCall) -> Response:
    """Give the caller's own scopes, so that the console need not find them out by being refused."""
    if not call.key:
        return JSONResponse({"name": None, "scopes": []})
    if not call.key.covers(call.service.product):
        return JSONResponse({"name": call.key.name, "scopes": [], "products": call.key.products})
    return JSONResponse({"name": call.key.name, "scopes": call.key.scopes})


def _html_file(name: str) -> Response:
    return FileResponse(_CONSOLE_FILES / name, headers={"content-security-policy": _CONTENT_POLICY})
