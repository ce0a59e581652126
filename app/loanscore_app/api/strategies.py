"""Routes that show the strategy, check an edited one, and back-test what is in force."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from starlette.responses import PlainTextResponse, Response
from typing_extensions import TypedDict

from loanscore.config import parse_config
from loanscore.deciding.decider import Decider
from loanscore.errors import InvalidSetting, NotFound
from loanscore.registry.differences import Difference, differences, settings_of
from loanscore.registry.planning import require_no_escape_from_limits
from loanscore.strategy.reading import WrittenStrategy, read_strategy
from loanscore.strategy.rulebook import Rulebook
from loanscore.strategy.strategy import Strategy
from loanscore.strategy.suitability import doubts_about, require_fit
from loanscore.strategy.text import as_toml, line_of
from loanscore_app.api import bodies, openapi, reply_shapes
from loanscore_app.api.call import CurrentCall
from loanscore_app.api.query import require_known
from loanscore_app.api.replies import json_reply
from loanscore_app.api.routes import PROPOSE, Access, Routes
from loanscore_app.log.accesses import note_access
from loanscore_app.log.ids import time_span
from loanscore_app.monitoring.recent_backtest import recent_backtest

routes = Routes("Strategy")
MOST_BYTES_IN_A_STRATEGY = 2 << 20
_MOST_DOUBTS = 5
StrategyText = Annotated[str, StringConstraints(pattern=r"\S")]
_MAY_SEE = Access("read", or_scopes=("review", "propose", "approve"), stored=True)
_MAY_BACKTEST = Access("read", or_scopes=("propose",), stored=True)


class Edited(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    strategy: StrategyText = Field(description="The text of a strategy, in TOML.")


class Doubt(TypedDict):
    line: int | None
    text: str


class Checked(TypedDict):
    id: str
    doubts: list[Doubt]
    """Names and categories that may only be misspelt."""
    differences: list[Difference]
    """From the strategy that is live."""


@contextmanager
def written_strategy(text: str) -> Iterator[WrittenStrategy]:
    """Read a strategy's text. A mistake that is found in it meanwhile is given its line."""
    source = "The strategy's text"
    written = WrittenStrategy(parse_config(text, source), source)
    try:
        yield written
    except InvalidSetting as error:
        if not error.path:
            raise
        raise InvalidSetting(error.message, line=line_of(error.path, text)) from None


@routes.get("/strategy", _MAY_SEE, response_model=openapi.Json)
async def strategy(call: CurrentCall) -> Response:
    """The strategy that is answering, with its `id`."""
    live_strategy = call.service.served.live.strategy
    return json_reply({"id": live_strategy.id, **live_strategy.content})


@routes.get("/strategy/text", _MAY_SEE, response_class=PlainTextResponse)
def strategy_text(call: CurrentCall, of: Literal["live", "test", "shadow"] = "live") -> Response:
    """A strategy that is running, as TOML to edit. It lacks the comments of its first file."""
    require_known(call.head.query(), "of")
    served = call.service.served
    live, test = served.arms()
    decider = {"live": live, "test": test.decider if test else None, "shadow": served.shadow}[of]
    if not decider:
        raise NotFound(f"No {of} is running.")
    return PlainTextResponse(as_toml(decider.strategy))


@routes.post("/strategy/check", PROPOSE, **openapi.check_route(Edited, reply=Checked))
async def check(call: CurrentCall) -> Response:
    """Check a strategy against the live version. A mistake gets a 422, with its `line`."""
    require_known(call.head.query())
    edited = await bodies.read_object(call, Edited, MOST_BYTES_IN_A_STRATEGY)
    live = call.service.served.live

    def work() -> Response:
        with written_strategy(edited.strategy) as written:
            new = read_strategy(written, live.version.scale, live.strategy.cutoff)
            require_fit(new, live.version, written.source)
            if new != live.strategy:
                require_no_escape_from_limits(new)
        changes = differences(_settings(live, live.strategy), _settings(live, new))
        known = [
            *live.schema.names,
            *live.schema.sent_names,
            *live.judge.rulebook.scope.derived_texts,
        ]
        found = doubts_about(Rulebook(new, live.version), live.version, known)
        doubts = [
            Doubt(line=line_of(doubt.path, edited.strategy), text=doubt.text)
            for doubt in islice(found, _MOST_DOUBTS)
        ]
        return json_reply(Checked(id=new.id, doubts=doubts, differences=changes))

    with call.service.explanations:
        return await asyncio.to_thread(work)


@routes.get("/strategy/backtest", _MAY_BACKTEST, response_model=reply_shapes.ComparedWithShadow)
async def backtest(call: CurrentCall, since: datetime | None = None) -> Response:
    """The live strategy on up to 50,000 logged applications. `proposed` is the shadow, if any."""
    require_known(call.head.query(), "since")
    service = call.service
    live = service.served.live
    start, _ = time_span(since, None)

    def work() -> Response:
        other = service.served.shadow or live
        result = recent_backtest(service.database, live, other, max(start, 0), service.settings)
        note_access(
            service.database,
            call.caller.name,
            "backtest",
            what=live.strategy.id,
            count=result["rows"],
            request_id=call.head.request_id,
        )
        changes = differences(_settings(live, live.strategy), _settings(other, other.strategy))
        return json_reply({**result, "differences": changes})

    with service.batches:
        return await service.batches.run(work)


def _settings(decider: Decider, strategy: Strategy) -> dict[str, object]:
    return settings_of(decider.version.name, decider.name, strategy)
