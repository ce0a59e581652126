"""The underwriters' one queue over several products, and their latest rulings."""

import heapq
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

from typing_extensions import TypedDict

from loanscore.deciding.causes import Cause
from loanscore.registry.products import shown_name
from loanscore.schema.identifiers import Identifier
from loanscore_app.log.ids import DAY, Place, locate, now, rows_by_entry, time_of, time_span
from loanscore_app.log.listing import Wanted, page_of
from loanscore_app.log.logged import MadeBy
from loanscore_app.log.lookup import each_entry
from loanscore_app.log.records import Review, ShownRecord
from loanscore_app.log.reviews import latest_reviews
from loanscore_app.service.cases import causes_under_the_strategy, interpreter_of
from loanscore_app.service.service import Service

AGES_IN_DAYS = (1, 3, 7)
_MOST_READ_AT_ONCE = 1000
_LONGEST_SEARCH_SECONDS = 3


class Referral(TypedDict):
    product: str
    decision_id: str
    id: Identifier
    decided_at: str
    probability: float
    amount: Any
    """As it was sent. It is null if the strategy names no amount."""
    currency: str
    why: list[Cause]


class Queue(TypedDict):
    referrals: list[Referral]
    next: str | None
    """While there may be more, the value of `after` for the next page."""


class Counts(TypedDict):
    waiting: int
    is_whole: bool
    """It is false if the queue is so long that only its oldest referrals were counted."""
    oldest: str | None
    by_product: dict[str, int]
    by_topic: dict[str, int]
    """A referral is counted under each topic of its causes."""
    by_days: dict[str, int]
    """How many have waited for at least 1, 3 and 7 days."""


class RuledDecision(TypedDict):
    product: str
    decision_id: str
    id: Identifier
    decided_at: str
    decision: str
    """The service's own answer."""
    review: Review


class Rulings(TypedDict):
    rulings: list[RuledDecision]
    next: str | None
    """While there may be more, the value of `before` for the next page."""


@dataclass(frozen=True, kw_only=True)
class Filter:
    topic: str | None = None
    days: float = 0
    """The least time for which a referral has waited."""


class _Waiting(NamedTuple):
    service: Service
    record: ShownRecord
    topics: set[str]

    @property
    def place(self) -> Place | None:
        return locate(self.record["decision_id"])


def queue_of(services: Sequence[Service], wanted: Filter, *, after: str | None, most: int) -> Queue:
    """The open referrals that follow the decision `after`, oldest first."""
    deadline = time.monotonic() + _LONGEST_SEARCH_SECONDS
    # One more is read than is shown, so that the last page does not lead to an empty one.
    at_once = _MOST_READ_AT_ONCE if wanted.topic else most + 1
    found: list[_Waiting] = []
    for waiting in _in_order(services, after, days=wanted.days, at_once=at_once):
        if not wanted.topic or wanted.topic in waiting.topics:
            if len(found) == most:
                return Queue(referrals=_described(found), next=found[-1].record["decision_id"])
            found.append(waiting)
        if time.monotonic() > deadline:
            return Queue(referrals=_described(found), next=waiting.record["decision_id"])
    return Queue(referrals=_described(found), next=None)


def counts_of(services: Sequence[Service]) -> Counts:
    deadline = time.monotonic() + _LONGEST_SEARCH_SECONDS
    at = now()
    by_product = Counter[str]()
    by_topic = Counter[str]()
    by_days = dict.fromkeys(AGES_IN_DAYS, 0)
    oldest = None
    is_whole = True
    for service, record, topics in _in_order(services, None, days=0, at_once=_MOST_READ_AT_ONCE):
        oldest = oldest or record["decided_at"]
        by_product[shown_name(service.product)] += 1
        by_topic.update(topics)
        waited = at - time_of(record["decision_id"])
        for days in AGES_IN_DAYS:
            if waited >= days * DAY:
                by_days[days] += 1
        if time.monotonic() > deadline:
            is_whole = False
            break
    return Counts(
        waiting=by_product.total(),
        is_whole=is_whole,
        oldest=oldest,
        by_product=dict(sorted(by_product.items())),
        by_topic=dict(by_topic.most_common()),
        by_days={str(days): count for days, count in by_days.items()},
    )


def _in_order(
    services: Sequence[Service], after: str | None, *, days: float, at_once: int
) -> Iterator[_Waiting]:
    since, until = time_span(None, None)
    wanted = Wanted(
        decision="refer",
        reviewed=False,
        since=since,
        until=int(now() - days * DAY) if days else until,
        most=at_once,
        stops_before_a_batch=False,
    )
    queues = [_waiting_in(service, wanted, after) for service in services]
    return heapq.merge(*queues, key=lambda waiting: waiting.place or ())


def _waiting_in(service: Service, wanted: Wanted, after: str | None) -> Iterator[_Waiting]:
    causes_under = cache(partial(causes_under_the_strategy, service.served))
    while True:
        records, after = page_of(service.database, wanted, after)
        for record in records:
            causes = causes_under(MadeBy.of(record)).of(record, record["inputs"])
            topics = {cause["topic"] for cause in causes if cause["is_obstacle"]}
            yield _Waiting(service, record, topics)
        if not after:
            return


def _described(found: list[_Waiting]) -> list[Referral]:
    interpreter_for = cache(interpreter_of)
    referrals = []
    for service, record, _ in found:
        causes, legend, _ = interpreter_for(service.served, MadeBy.of(record))
        inputs = record["inputs"]
        referral = Referral(
            product=shown_name(service.product),
            decision_id=record["decision_id"],
            id=record["id"],
            decided_at=record["decided_at"],
            probability=record["probability"],
            amount=inputs.get(legend["amount"]) if legend["amount"] else None,
            currency=legend["currency"],
            why=[cause for cause in causes.of(record, inputs) if cause["is_obstacle"]],
        )
        referrals.append(referral)
    return referrals


class _Ruled(NamedTuple):
    at: int
    decision_id: str
    review: Review
    service: Service


def rulings_of(services: Sequence[Service], *, before: str | None, most: int) -> Rulings:
    """The latest rulings, newest first. `before` is the `next` of the page before."""
    end = None
    if before:
        at, _, decision_id = before.partition("_")
        end = int(at), decision_id
    found = [
        _Ruled(*review, service)
        for service in services
        for review in latest_reviews(service.database, before=end, most=most + 1)
    ]
    found.sort(key=lambda ruled: (ruled.at, ruled.decision_id), reverse=True)
    page = found[:most]
    described: dict[str, RuledDecision] = {}
    for service in services:
        described |= _with_decisions(service, [one for one in page if one.service is service])
    return Rulings(
        rulings=[described[one.decision_id] for one in page if one.decision_id in described],
        next=f"{page[-1].at}_{page[-1].decision_id}" if len(found) > most else None,
    )


def _with_decisions(service: Service, ruled: list[_Ruled]) -> dict[str, RuledDecision]:
    """By their decisions' ids. One whose entry is damaged is left out."""
    reviews = {one.decision_id: one.review for one in ruled}
    rows = rows_by_entry(reviews)
    described = {}
    for entry in each_entry(service.database, sorted(rows)):
        if not entry.is_readable:
            continue
        for answer in entry.answer_records(sorted(rows[entry.id])):
            if decision_id := answer.get("decision_id"):
                described[decision_id] = RuledDecision(
                    product=shown_name(service.product),
                    decision_id=decision_id,
                    id=answer["id"],
                    decided_at=answer["decided_at"],
                    decision=answer["decision"],
                    review=reviews[decision_id],
                )
    return described
