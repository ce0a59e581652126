"""The record of who read, exported, erased or purged what.

It names decisions by their own ids and never by an applicant's, so an erasure leaves no name in it.
"""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa
from typing_extensions import TypedDict

from loanscore_app.log.database import Database, own
from loanscore_app.log.ids import iso_time, new_stem, now, time_bound, time_of
from loanscore_app.log.tables import accesses

_ROWS_PER_READ = 1000
_ALL_PRODUCTS = "*"
"""The product of an access to the whole log, such as a backup. Each product lists those."""


class Access(TypedDict):
    at: str
    who: str
    action: str
    decisions: int
    what: str
    request_id: str


def note_access(
    database: Database,
    who: str,
    action: str,
    decision_ids: Sequence[str] = (),
    *,
    what: str = "",
    count: int = 0,
    request_id: str = "",
) -> None:
    """Give the decisions' ids or, where there are many, `what` they were and their `count`."""
    row = {
        "id": new_stem(now()),
        "who": who,
        "action": action,
        "what": what or " ".join(decision_ids),
        "decisions": count or len(decision_ids),
        "request_id": request_id,
        "product": _ALL_PRODUCTS if database.product is None else database.product,
    }
    with database.writing() as connection:
        connection.execute(accesses.insert(), row)


def accesses_between(database: Database, since: int, until: int) -> Iterator[Access]:
    """The accesses in a span of time, oldest first."""
    in_order = sa.select(accesses).where(accesses.c.id < time_bound(until)).order_by(accesses.c.id)
    last_id = time_bound(since)
    while True:
        with database.reading() as connection:
            concerns_it = own(connection, accesses) | (accesses.c.product == _ALL_PRODUCTS)
            page = in_order.where(concerns_it, accesses.c.id > last_id).limit(_ROWS_PER_READ)
            rows = connection.execute(page).all()
        if not rows:
            return
        for row in rows:
            yield Access(
                at=iso_time(time_of(row.id)),
                who=row.who,
                action=row.action,
                decisions=row.decisions,
                what=row.what,
                request_id=row.request_id,
            )
        last_id = rows[-1].id
