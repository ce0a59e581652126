"""Routes that say how the service and its models are doing."""

from typing import Any

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from loanscore.errors import LoanscoreError
from loanscore.registry.catalogue import catalogue
from loanscore.registry.manifest import verified
from loanscore_app.api import documents
from loanscore_app.api.bodies import json_reply, service_of
from loanscore_app.log.entries import now
from loanscore_app.monitoring.exposition import CONTENT_TYPE, exposition, prefers_text
from loanscore_app.monitoring.overview import overview
from loanscore_app.service.service import Service

router = APIRouter(tags=["Operations"])
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"


@router.get("/health/live", response_model=documents.Health, openapi_extra={"security": []})
async def alive() -> Response:
    """The process is answering."""
    return json_reply({"status": "alive"})


@router.get("/health/ready", response_model=documents.Health, openapi_extra={"security": []})
def ready(request: Request) -> Response:
    """A model is loaded and warm, and the log is within reach. If not, a 503 says what to do."""
    service_of(request).check_ready()
    return json_reply({"status": "ready"})


@router.get(
    "/metrics", response_model=documents.Metrics, responses={200: {"content": {"text/plain": {}}}}
)
def metrics(request: Request) -> Response:
    """The live version's test figures. Prometheus series when `Accept` prefers text."""
    service = service_of(request)
    if not prefers_text(request.headers.get("accept", "")):
        return json_reply(service.lineup.live.version.metrics())
    try:
        service.check_ready()
        summary = _overview(service)
    except LoanscoreError:  # A scrape must not fail just when it has most to tell.
        summary = None
    text = exposition(service.traffic.summary(), summary, ready=summary is not None)
    return Response(text, headers={"content-type": CONTENT_TYPE})


@router.get("/monitoring", response_model=documents.Monitoring)
def monitoring(request: Request) -> Response:
    """Alarms, traffic, drift by period, outcomes, and the shadow's disagreements."""
    service = service_of(request)
    return json_reply(_overview(service) | {"traffic": service.traffic.summary()})


@router.get("/versions", response_model=documents.Versions)
def versions(request: Request) -> Response:
    """Every version, what is live, and who changed it, when and why."""
    return json_reply(catalogue(service_of(request).registry))


@router.get("/versions/{version}/report", response_class=HTMLResponse)
def report(request: Request, version: str) -> Response:
    """A version's validation report."""
    page = verified(service_of(request).registry.folder(version), "report.html").read_bytes()
    return HTMLResponse(page, headers={"content-security-policy": _REPORT_POLICY})


@router.get("/schema", response_model=documents.Inputs)
async def schema(request: Request) -> Response:
    """What the live version needs from an application, as JSON Schema."""
    live = service_of(request).lineup.live
    return json_reply(
        {
            "version": live.version.name,
            "model": live.name,
            "models": list(live.version.models),
            "simulated": live.version.simulated,
            "application": documents.application_schema(live.schema),
        }
    )


def _overview(service: Service) -> dict[str, Any]:
    return overview(service.database, service.lineup, service.settings, now())
