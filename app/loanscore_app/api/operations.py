"""Routes that say how the service and its models are doing."""

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from loanscore.errors import LoanscoreError
from loanscore.registry.catalogue import catalogue
from loanscore.registry.manifest import verified
from loanscore.registry.products import ListedProduct, listed_products, shown_name
from loanscore.version.figures import Metrics
from loanscore_app.api import openapi, reply_shapes
from loanscore_app.api.application_schema import application_schema
from loanscore_app.api.call import CurrentCall
from loanscore_app.api.query import require_known
from loanscore_app.api.replies import json_reply, page_reply
from loanscore_app.api.routes import ANY_KEY, ANYONE, METRICS, READ, Access, Routes
from loanscore_app.log.ids import DAY, now
from loanscore_app.monitoring.distributions import input_distribution, score_distribution
from loanscore_app.monitoring.exposition import (
    CONTENT_TYPE,
    ProductFigures,
    exposition,
    prefers_text,
)
from loanscore_app.monitoring.figures import Distribution
from loanscore_app.monitoring.overview import Overview
from loanscore_app.monitoring.windows import recent_traffic
from loanscore_app.service.cases import legend_of
from loanscore_app.service.service import Service

routes = Routes("Operations")


@routes.get("/health/live", ANYONE, **openapi.health_route())
async def alive() -> Response:
    """The process is answering."""
    return json_reply({"status": "alive"})


@routes.get("/health/ready", ANYONE, **openapi.health_route())
def ready(call: CurrentCall) -> Response:
    """A decision could be given now. If not, a 503 says what to do."""
    call.check_ready()
    return json_reply({"status": "ready"})


@routes.get(
    "/metrics", METRICS, response_model=Metrics, responses={200: {"content": {"text/plain": {}}}}
)
def metrics(call: CurrentCall, request: Request) -> Response:
    """The live version's test figures. Prometheus series when `Accept` prefers text."""
    if not prefers_text(request.headers.get("accept", "")):
        return json_reply(call.service.served.live.version.metrics())
    services = call.callers_services()
    # A product that is still being set up cannot decide, which is no reason to wake anybody.
    services = [one for one in services if not one.registry.awaits_first_promotion()] or services
    traffic = call.worker.shared.traffic.summaries([service.product for service in services])
    has_products = any(call.worker.services)
    figures = [
        ProductFigures(
            label=shown_name(service.product) if has_products else "",
            traffic=traffic[service.product],
            overview=_overview_if_ready(service),
        )
        for service in services
    ]
    return Response(exposition(figures), headers={"content-type": CONTENT_TYPE})


def _overview_if_ready(service: Service) -> Overview | None:
    try:
        service.check_ready()
        return service.overview()
    except LoanscoreError:
        # A scrape must not fail just when it has the most to tell.
        return None


@routes.get("/products", Access(across_products=True), response_model=list[ListedProduct])
def products(call: CurrentCall) -> Response:
    """The products that this key may call. Every route is also served under `/products/NAME`."""
    services = {shown_name(service.product): service for service in call.callers_services()}
    listed = listed_products([service.registry for service in services.values()])
    for product in listed:
        served = services[product["name"]].served
        product["error"] = product["error"] or served.fault or served.damage
    return json_reply(listed)


@routes.get("/monitoring", READ, response_model=reply_shapes.Monitoring)
def monitoring(call: CurrentCall) -> Response:
    """Alarms, traffic, drift by period, outcomes, and the figures of any test or shadow."""
    service = call.service
    traffic = service.shared.traffic.summaries([service.product])[service.product]
    return json_reply({**service.overview(), "traffic": traffic})


@routes.get("/monitoring/distribution", READ, response_model=Distribution)
def distribution(
    call: CurrentCall,
    input: str | None = None,
    version: str | None = None,
    model: str | None = None,
) -> Response:
    """An input's spread in training and in each period. With no `input`, the scores'."""
    require_known(call.head.query(), "input", "version", "model")
    service = call.service
    decider = service.served.decider(version, model)
    yardstick = service.served.yardstick(decider.version.name)
    today = now() // DAY
    with service.database.reading() as connection:
        traffic = recent_traffic(connection, service.settings.period, today)
    if input:
        return json_reply(input_distribution(yardstick, input, traffic))
    return json_reply(score_distribution(yardstick, decider.name, traffic))


@routes.get("/versions", READ, response_model=reply_shapes.Versions)
def versions(call: CurrentCall) -> Response:
    """Every version, what was put live and by whom, and what is really `answering`."""
    served = call.service.served
    in_this_worker = {
        "answering": served.answering(),
        "about_the_shadow": served.about_the_shadow(),
        "fault": served.fault,
    }
    return json_reply({**catalogue(call.service.registry), **in_this_worker})


@routes.get("/versions/{version}/report", READ, response_class=HTMLResponse)
def report(call: CurrentCall, version: str) -> Response:
    """A version's validation report."""
    folder = call.service.registry.folder(version)
    return page_reply(verified(folder, "report.html"))


@routes.get("/schema", ANY_KEY, response_model=reply_shapes.LiveInputs)
async def schema(call: CurrentCall) -> Response:
    """What the live version needs from an application, as JSON Schema."""
    served = call.service.served
    live = served.live
    return json_reply(
        {
            "version": live.version.name,
            "model": live.name,
            "strategy": live.strategy.id,
            "models": list(live.version.models),
            "simulated": live.version.summary.simulated,
            "application": application_schema(served.schemas),
            "legend": legend_of(served.deciders, served.currency),
        }
    )
