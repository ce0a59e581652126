"""Serve the console and `/docs`. Neither holds data, and neither loads anything from elsewhere."""

from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.staticfiles import StaticFiles

_STATIC = Path(__file__).with_name("static")
_PAGES = {"/": "index.html", "/docs": "docs.html"}
_POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-src blob:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)


def add_pages(routes: FastAPI) -> None:
    for path in _PAGES:
        routes.add_route(path, _page)
    routes.add_route("/static/access.json", _access)
    routes.mount("/static/swagger", StaticFiles(directory=str(files("fastapi_offline") / "static")))
    routes.mount("/static", StaticFiles(directory=_STATIC))


async def _page(request: Request) -> Response:
    name = _PAGES["/docs" if request.url.path.endswith("/docs") else "/"]
    return FileResponse(_STATIC / name, headers={"content-security-policy": _POLICY})


async def _access(request: Request) -> Response:
    """The caller's own scopes, so that the console need not find them out by being refused."""
    caller = request.scope["caller"]
    return JSONResponse({"name": caller and caller.name, "scopes": caller.scopes if caller else []})
