"""The route that forecasts the open loans' losses."""

from starlette.responses import Response

from loanscore.lifetime.scenario import Scenario, constant_multiple
from loanscore_app.api.call import CurrentCall
from loanscore_app.api.query import require_known
from loanscore_app.api.replies import json_reply
from loanscore_app.api.routes import READ, Routes
from loanscore_app.forecast.figures import Forecast
from loanscore_app.forecast.forecast import project
from loanscore_app.log.accesses import note_access

routes = Routes("Operations")


@routes.get("/forecast", READ, response_model=Forecast)
async def forecast(call: CurrentCall, multiple: float | None = None) -> Response:
    """The open loans' expected defaults and losses. `multiple` scales each month's defaults."""
    require_known(call.head.query(), "multiple")
    service = call.service
    live = service.served.live
    scenario = Scenario() if multiple is None else constant_multiple(multiple)

    def run_and_note_access() -> Forecast:
        result = project(
            service.database,
            live=live,
            version_of=service.served.version,
            scenario_after=lambda _: scenario,
        ).summary()
        note_access(
            service.database,
            call.caller.name,
            "forecast",
            what=result["scenario"] or "no scenario",
            count=result["open_loans"],
            request_id=call.head.request_id,
        )
        return result

    with service.batches:
        return json_reply(await service.batches.run(run_and_note_access))
