"""The two usual kinds of reply."""

from typing import Any

from pydantic_core import to_json
from starlette.responses import HTMLResponse, Response

from loanscore_app.api.bodies import JSON

_SEALED_PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"


def json_reply(content: Any) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), media_type=JSON)


def page_reply(page: str | bytes) -> Response:
    """Reply with a page that can run no script and fetch nothing."""
    return HTMLResponse(page, headers={"content-security-policy": _SEALED_PAGE_POLICY})
