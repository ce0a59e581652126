"""Routes that propose a change to what is live, and settle a proposal. None reads a named file."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StringConstraints
from starlette.responses import Response

from loanscore.errors import Unconfirmed
from loanscore.messages import Phrase
from loanscore.registry import proposals
from loanscore.registry.history import Author
from loanscore.registry.planning import Wish, planned
from loanscore.registry.proposals import Draft, Settled
from loanscore_app.api import bodies, openapi
from loanscore_app.api.call import Call, CurrentCall
from loanscore_app.api.query import flag, require_known
from loanscore_app.api.replies import json_reply
from loanscore_app.api.routes import PROPOSE, Access, Routes
from loanscore_app.api.strategies import MOST_BYTES_IN_A_STRATEGY, StrategyText, written_strategy
from loanscore_app.errors import ForbiddenCaller, MalformedRequest
from loanscore_app.monitoring.arms import ComparedTest
from loanscore_app.service import proposing
from loanscore_app.service.proposing import Holder, NewProposal, ShownProposal

routes = Routes("Proposals")
_APPROVE = Access("approve", stored=True)
_MAY_READ = Access("read", or_scopes=("propose", "approve"), stored=True)
_MOST_BYTES_IN_A_REASON = 1 << 16
_HOW_TO_CONFIRM = Phrase(usual=' Over HTTP, send "accept_new_inputs": true.', in_form="")
_Text = Annotated[str, StringConstraints(max_length=2000, pattern=r"^[^\x00]*$")]
_Fraction = Annotated[float, Field(strict=True, gt=0, lt=1)]


class Grounds(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    why: _Text = ""
    by: _Text | None = Field(None, description="In whose name you act. Your key is recorded too.")


class WantedChange(Grounds):
    version: _Text | None = Field(None, description="A name, or `latest`. The default is `live`.")
    model: _Text | None = None
    cutoff: _Fraction | None = None
    strategy: StrategyText | None = Field(None, description="The text of a strategy, in TOML.")
    share: _Fraction | None = Field(None, description="Only test it, on this share.")
    accept_new_inputs: StrictBool = False
    end_approvals: StrictBool = Field(False, description="Propose to require approvals no longer.")


_PROPOSING = openapi.proposal_route(
    WantedChange, {"cutoff": 0.125, "why": "Arrears are rising"}, reply=NewProposal
)
_SETTLING = openapi.proposal_route(
    Grounds, {"why": "Agreed in committee"}, reply=ShownProposal, needs_body=False
)


@routes.get("/proposals", _MAY_READ, response_model=list[ShownProposal])
def list_proposals(call: CurrentCall) -> Response:
    """Every proposal, oldest first. Those that are open have their `evidence`."""
    require_known(call.head.query())
    return json_reply(proposing.listed(call.service.registry))


@routes.get("/proposals/{proposal_id}", _MAY_READ, response_model=ShownProposal)
def proposal(call: CurrentCall, proposal_id: str) -> Response:
    """A proposal, with its evidence."""
    require_known(call.head.query())
    return json_reply(_as_it_stands(call, proposal_id))


@routes.get("/tests", _MAY_READ, response_model=list[ComparedTest])
def tests(call: CurrentCall) -> Response:
    """Every test on live traffic with the figures of its arms, the latest first."""
    require_known(call.head.query())
    service = call.service
    return json_reply(service.overview()["tests"] if service.served.tests else [])


@routes.post("/proposals", _MAY_READ, **_PROPOSING)
async def propose(call: CurrentCall) -> Response:
    """Propose a change. It goes live only when a key of another name approves it.

    That is so even where approvals are not required. Sending it again gives the same proposal.
    """
    # The gate knows only the path, which those who may just read share.
    if not call.caller.allows("propose"):
        raise ForbiddenCaller("This key lacks the scope `propose`.")
    is_trial = _is_trial(call)
    wanted = await bodies.read_object(call, WantedChange, MOST_BYTES_IN_A_STRATEGY)
    registry = call.service.registry

    def work() -> Response:
        if is_trial:
            author = Author(by=wanted.by, why=wanted.why, key=call.caller.name, is_remote=True)
            draft = _drafted(call, wanted, author)
            unstored = {"proposal": draft.proposal["id"], **draft.proposal}
            return json_reply({**unstored, "evidence": draft.evidence, "trial": True})
        proposals.require_writable(registry)
        holder = _holder(call, wanted)
        proposed = holder.submit(_drafted(call, wanted, holder.author("propose")))
        return json_reply(proposing.shown_as_new(registry, proposed.proposal))

    with call.service.batches:
        return await call.service.batches.run(work)


@routes.post("/proposals/{proposal_id}/approve", _APPROVE, **_SETTLING)
async def approve(call: CurrentCall, proposal_id: str) -> Response:
    """Put somebody else's proposal into force. One that has lapsed or is settled gets a 409."""
    return await _settle(call, proposal_id, Holder.approve)


@routes.post("/proposals/{proposal_id}/reject", _APPROVE, **_SETTLING)
async def reject(call: CurrentCall, proposal_id: str) -> Response:
    """Turn a proposal down."""
    return await _settle(call, proposal_id, Holder.reject)


@routes.post("/proposals/{proposal_id}/withdraw", PROPOSE, **_SETTLING)
async def withdraw(call: CurrentCall, proposal_id: str) -> Response:
    """Take back a proposal of your own."""
    return await _settle(call, proposal_id, Holder.withdraw)


def _drafted(call: Call, wanted: WantedChange, author: Author) -> Draft:
    registry = call.service.registry
    names_a_change = any((wanted.version, wanted.model, wanted.cutoff, wanted.strategy))
    if wanted.end_approvals and not (names_a_change or wanted.share):
        return proposals.drafted_end(registry, author)
    if wanted.end_approvals or not names_a_change:
        raise MalformedRequest(
            "Give a version, a strategy, a cutoff or a model. Or give end_approvals, by itself."
        )
    current = registry.promotions()
    with written_strategy(wanted.strategy) if wanted.strategy else nullcontext() as written:
        wish = Wish(
            version=wanted.version,
            model=wanted.model,
            cutoff=wanted.cutoff,
            strategy=written,
            share=wanted.share,
            accept_new_inputs=wanted.accept_new_inputs,
        )
        try:
            plan = planned(registry, current, wish)
        except Unconfirmed as error:
            raise Unconfirmed(error.message, _HOW_TO_CONFIRM) from None
    backtester = partial(
        proposing.backtest_on_the_log,
        call.service.database,
        settings=call.service.settings,
        who=call.caller.name,
        request_id=call.head.request_id,
    )
    return proposals.drafted(registry, current, plan, author, backtester)


async def _settle(call: Call, proposal_id: str, act: Callable[[Holder, str], Settled]) -> Response:
    is_trial = _is_trial(call)
    grounds = await bodies.read_object(call, Grounds, _MOST_BYTES_IN_A_REASON, may_be_empty=True)

    def work() -> Response:
        if is_trial:
            return json_reply({**_as_it_stands(call, proposal_id), "trial": True})
        proposals.require_writable(call.service.registry)
        settled = act(_holder(call, grounds), proposal_id)
        return json_reply(proposing.shown(call.service.registry, settled.proposal))

    with call.service.requests:
        return await asyncio.to_thread(work)


def _holder(call: Call, grounds: Grounds) -> Holder:
    return Holder(
        call.service.registry, call.caller, by=grounds.by, why=grounds.why, is_remote=True
    )


def _as_it_stands(call: Call, proposal_id: str) -> ShownProposal:
    registry = call.service.registry
    return proposing.shown(registry, proposals.find(registry, registry.promotions(), proposal_id))


def _is_trial(call: Call) -> bool:
    query = call.head.query()
    require_known(query, "trial")
    return flag(query, "trial")
