"""Where logged decisions stand in their applications: first, superseded, or the latest."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from loanscore_app.log.attempt_index import is_a_loan
from loanscore_app.log.attempts import NO_ATTEMPT, NO_HOLD, Attempt, Hold
from loanscore_app.log.database import Database
from loanscore_app.log.ids import ENTRY_ID_LENGTH, STEM_LENGTH, entry_of, now
from loanscore_app.log.lookup import LEASE
from loanscore_app.log.tables import applicants, requests

_NEVER = 1 << 62


class Standing(NamedTuple):
    application: str
    """The id of its application's first decision."""
    followed_by: str | None
    """A later decision on the same application."""
    is_booked: bool
    hold: Hold

    @property
    def superseded_by(self) -> str | None:
        """A loan ends its application, even if the log learns of it after the next decision."""
        return None if self.is_booked else self.followed_by


def standings_of(
    database: Database,
    connection: sa.Connection,
    names: Mapping[str, str],
    *,
    with_running_batches: bool = False,
) -> dict[str, Standing]:
    """`names` has the `name_of` each of some live decisions, by its id.

    A batch supersedes nothing before it is finished, unless `with_running_batches`.
    """
    if not names:
        return {}
    alive_since = now() - LEASE if with_running_batches else _NEVER
    values = {"pairs": json.dumps(names), "alive_since": alive_since}
    rows = connection.execute(_asking(database), values)
    return {row.decision_id: _standing(row) for row in rows}


def _standing(row: sa.Row[Any]) -> Standing:
    decision_id = application = row.decision_id
    followed_by, hold = None, NO_HOLD
    if row.last_in_its_entry:
        last = Attempt.parse(entry_of(decision_id) + row.last_in_its_entry)
        is_a_repeat = last.application != last.decision_id
        if last.decision_id == decision_id:
            application, hold = last.application, last.hold
        elif is_a_repeat:
            application, followed_by = last.application, last.decision_id
    if row.in_a_later_entry and not followed_by:
        later = Attempt.parse(row.in_a_later_entry)
        if later.application == application:
            followed_by = later.decision_id
    return Standing(application, followed_by, bool(row.is_booked), hold)


@lru_cache(maxsize=64)
def _asking(database: Database) -> Any:
    pairs = database.paired()
    decision_id, name = pairs.c.key, pairs.c.value
    entry_id = sa.func.substr(decision_id, 1, ENTRY_ID_LENGTH)
    own, later = applicants.alias("own"), applicants.alias("later")
    is_hidden = sa.exists().where(
        requests.c.done == sa.false(),
        requests.c.stem == sa.func.substr(later.c.entry, 1, STEM_LENGTH),
        requests.c.touched < sa.bindparam("alive_since", type_=sa.BigInteger),
    )
    next_attempt = (
        sa.select(later.c.entry + later.c.attempt)
        .where(
            later.c.applicant == name,
            later.c.entry > entry_id,
            later.c.product == sa.func.coalesce(own.c.product, later.c.product),
            later.c.attempt != NO_ATTEMPT,
            ~is_hidden.correlate(later),
        )
        .order_by(later.c.entry)
        .limit(1)
    )
    return sa.select(
        decision_id.label("decision_id"),
        own.c.attempt.label("last_in_its_entry"),
        next_attempt.scalar_subquery().label("in_a_later_entry"),
        is_a_loan(decision_id).label("is_booked"),
    ).select_from(pairs.outerjoin(own, (own.c.applicant == name) & (own.c.entry == entry_id)))
