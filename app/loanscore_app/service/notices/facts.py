"""All that a notice's template may name."""

import math
from datetime import date, datetime, timedelta
from typing import NamedTuple

from typing_extensions import TypedDict

from loanscore.deciding.decider import Decider
from loanscore.names import match_names
from loanscore.registry.notice_settings import NoticeSettings
from loanscore.schema.applications import Inputs
from loanscore.schema.identifiers import Identifier
from loanscore.strategy.offers import Offer
from loanscore_app.log.logged import Logged
from loanscore_app.log.records import LoggedRecord
from loanscore_app.service.notices.reasons import Grounds


class Decline(NamedTuple):
    logged: Logged
    ruled_at: str | None
    """When a person declined it, or None if nobody has reviewed it."""
    reviewers_reasons: list[str]


class Addressee(TypedDict):
    name: str
    address: list[str]


class NoticeFacts(TypedDict):
    """Lenders' own templates use these names, so none may be taken away. Dates are in ISO form."""

    id: Identifier
    decision_id: str
    date: str
    """The day on which it was finally declined."""
    issued_on: str
    reasons: list[str]
    offer: Offer | None
    offer_expires: str | None
    score: int
    score_range: tuple[int, int]
    score_date: str
    key_factors: list[str]
    inputs: Inputs
    creditor: str
    address: str
    agency: str
    currency: str
    bureau: dict[str, str] | None
    addressee: Addressee | None


def facts_of(
    decline: Decline,
    grounds: Grounds,
    decider: Decider,
    settings: NoticeSettings,
    *,
    issued_at: str,
) -> NoticeFacts:
    answer = decline.logged.record
    decided_on = _day_of(answer["decided_at"])
    offer = None if decline.ruled_at else answer.get("offer")
    offer_expires = None
    if offer and settings.offer_days:
        offer_expires = str(decided_on + timedelta(days=settings.offer_days))
    return NoticeFacts(
        id=answer["id"],
        decision_id=answer["decision_id"],
        date=str(_day_of(decline.ruled_at or answer["decided_at"])),
        issued_on=str(_day_of(issued_at)),
        reasons=grounds.reasons,
        offer=offer,
        offer_expires=offer_expires,
        score=answer["score"],
        score_range=_score_range(decider),
        score_date=str(decided_on),
        key_factors=grounds.key_factors,
        inputs=answer["inputs"],
        creditor=settings.creditor,
        address=settings.address,
        agency=settings.agency,
        currency=settings.currency,
        bureau=settings.bureau.model_dump() if settings.bureau else None,
        addressee=_addressee(answer, settings),
    )


def _day_of(time: str) -> date:
    return datetime.fromisoformat(time).date()


def _score_range(decider: Decider) -> tuple[int, int]:
    """The model gives no score outside this range."""
    scores = decider.version.scale.points(decider.model.log_odds_bounds)
    return math.floor(scores.min()), math.ceil(scores.max())


def _addressee(answer: LoggedRecord, settings: NoticeSettings) -> Addressee | None:
    if settings.addressee is None:
        return None
    # A field that is also an input, or that the log keeps anyway, is among the inputs.
    sent = answer["inputs"] | answer.get("addressee", {})
    keys = match_names(settings.addressee_fields, sent)

    def joined(fields: tuple[str, ...]) -> str:
        parts = [_as_text(sent[keys[name]]) for name in fields if name in keys]
        return " ".join(filter(None, parts))

    sent_lines = list(map(joined, settings.addressee.address))
    # A line in the middle may be for a flat's number. With no street or no town, it is no address.
    if sent_lines and not (sent_lines[0] and sent_lines[-1]):
        sent_lines = []
    lines = [line.strip() for line in "\n".join(sent_lines).splitlines() if line.strip()]
    return Addressee(name=joined(settings.addressee.name), address=lines)


def _as_text(value: object) -> str:
    """A part of a name or an address. A table may hold a house number as a float."""
    if isinstance(value, str):
        return value.strip()
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return ""
