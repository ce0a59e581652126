"""Routes that say how the service and its models are doing."""

from datetime import datetime

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from loanscore.errors import LoanscoreError
from loanscore.offline.backtest import Backtest
from loanscore.registry.catalogue import catalogue
from loanscore.registry.manifest import verified
from loanscore.version.summary import Metrics
from loanscore_app.api import openapi
from loanscore_app.api.bodies import json_reply, page_reply, require_known, service_of
from loanscore_app.api.routes import ANYONE, DECISIONS, METRICS, READ, Access, Routes
from loanscore_app.log.accesses import note_access
from loanscore_app.log.ids import DAY, now, time_span
from loanscore_app.monitoring.distributions import input_distribution, score_distribution
from loanscore_app.monitoring.exposition import CONTENT_TYPE, exposition, prefers_text
from loanscore_app.monitoring.figures import Distribution
from loanscore_app.monitoring.recent_backtest import recent_backtest
from loanscore_app.monitoring.windows import recent_traffic

routes = Routes("Operations")


@routes.get("/health/live", ANYONE, response_model=openapi.Health, openapi_extra={"security": []})
async def alive() -> Response:
    """The process is answering."""
    return json_reply({"status": "alive"})


@routes.get("/health/ready", ANYONE, response_model=openapi.Health, openapi_extra={"security": []})
def ready(request: Request) -> Response:
    """A decision could be given now. If not, a 503 says what to do."""
    service_of(request).check_ready()
    return json_reply({"status": "ready"})


@routes.get(
    "/metrics", METRICS, response_model=Metrics, responses={200: {"content": {"text/plain": {}}}}
)
def metrics(request: Request) -> Response:
    """The live version's test figures. Prometheus series when `Accept` prefers text."""
    service = service_of(request)
    if not prefers_text(request.headers.get("accept", "")):
        return json_reply(service.served.live.version.metrics())
    try:
        service.check_ready()
        summary = service.overview()
    except LoanscoreError:  # A scrape must not fail just when it has most to tell.
        summary = None
    text = exposition(service.traffic.summary(), summary, ready=summary is not None)
    return Response(text, headers={"content-type": CONTENT_TYPE})


@routes.get("/monitoring", READ, response_model=openapi.Monitoring)
def monitoring(request: Request) -> Response:
    """Alarms, traffic, drift by period, outcomes, and the shadow's disagreements."""
    service = service_of(request)
    return json_reply({**service.overview(), "traffic": service.traffic.summary()})


@routes.get("/monitoring/distribution", READ, response_model=Distribution)
def distribution(
    request: Request, input: str | None = None, version: str | None = None, model: str | None = None
) -> Response:
    """An input's spread in training and in each period. With no `input`, the scores'."""
    require_known(request, "input", "version", "model")
    service = service_of(request)
    decider = service.served.decider(version, model)
    yardstick = service.served.yardstick(decider.version.name)
    with service.database.reading() as connection:
        traffic = recent_traffic(connection, service.settings.period, now() // DAY)
    if input:
        return json_reply(input_distribution(yardstick, input, traffic))
    return json_reply(score_distribution(yardstick, decider.name, traffic))


@routes.get("/versions", READ, response_model=openapi.Versions)
def versions(request: Request) -> Response:
    """Every version, what was put live and by whom, and what is really `answering`."""
    service = service_of(request)
    served = {"answering": service.served.answering(), "fault": service.served.fault}
    return json_reply({**catalogue(service.registry), **served})


@routes.get("/versions/{version}/report", READ, response_class=HTMLResponse)
def report(request: Request, version: str) -> Response:
    """A version's validation report."""
    page = verified(service_of(request).registry.folder(version), "report.html")
    return page_reply(page)


@routes.get("/schema", Access(), response_model=openapi.LiveInputs)
async def schema(request: Request) -> Response:
    """What the live version needs from an application, as JSON Schema."""
    live = service_of(request).served.live
    return json_reply(
        {
            "version": live.version.name,
            "model": live.name,
            "strategy": live.strategy.id,
            "models": list(live.version.models),
            "simulated": live.version.summary.simulated,
            "application": openapi.application_schema(live.schema),
        }
    )


@routes.get("/strategy", DECISIONS, response_model=openapi.Json)
async def strategy(request: Request) -> Response:
    """The strategy that is answering, with its `id`."""
    live = service_of(request).served.live.strategy
    return json_reply({"id": live.id, **live.content})


@routes.get("/strategy/backtest", READ, response_model=Backtest)
async def backtest(request: Request, since: datetime | None = None) -> Response:
    """The live strategy on up to 50,000 logged applications. `proposed` is the shadow, if any."""
    require_known(request, "since")
    service, who = service_of(request), request.scope["caller"].name
    live, start = service.served.live, max(time_span(since, None)[0], 0)

    def run() -> Backtest:
        found = recent_backtest(service.database, live, service.served.shadow or live, start)
        read = {"what": live.strategy.id, "request_id": request.scope["request_id"]}
        note_access(service.database, who, "backtest", count=found["rows"], **read)
        return found

    with service.batches:
        return json_reply(await service.batches.run(run))
