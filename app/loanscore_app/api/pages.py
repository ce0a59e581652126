"""Serve the console and `/docs`. Neither holds data, and neither loads anything from elsewhere."""

from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.staticfiles import StaticFiles

from loanscore_app.api.routes import PAGE, Routes

routes = Routes("Pages")
_STATIC = Path(str(files("loanscore_app.console"))) / "static"
_POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)


def mount_files(application: FastAPI) -> None:
    swagger = StaticFiles(directory=str(files("fastapi_offline") / "static"))
    application.mount("/static/swagger", swagger)
    application.mount("/static", StaticFiles(directory=_STATIC))


routes.access["/static/{file:path}"] = routes.access["/favicon.ico"] = PAGE


@routes.page("/")
async def console(request: Request) -> Response:
    return FileResponse(_STATIC / "index.html", headers={"content-security-policy": _POLICY})


@routes.page("/docs")
async def reference(request: Request) -> Response:
    return FileResponse(_STATIC / "docs.html", headers={"content-security-policy": _POLICY})


@routes.page("/static/access.json")
async def own_scopes(request: Request) -> Response:
    """The caller's own scopes, so that the console need not find them out by being refused."""
    caller = request.scope["caller"]
    return JSONResponse({"name": caller and caller.name, "scopes": caller.scopes if caller else []})
