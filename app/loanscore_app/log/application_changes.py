"""List the applications that have changed since a time, in the order of their changes."""

from typing import NamedTuple

import sqlalchemy as sa

from loanscore_app.log.applications import ShownApplication, applications_under
from loanscore_app.log.attempts import name_of
from loanscore_app.log.database import Database, own
from loanscore_app.log.ids import Place, locate, rows_by_entry, time_of, time_span
from loanscore_app.log.listing import Wanted, page_of
from loanscore_app.log.lookup import each_entry
from loanscore_app.log.tables import loans, reviews, withdrawals

_DECIDED = 0
_TIMES_OF_OTHER_KINDS = {1: reviews.c.at, 2: withdrawals.c.at, 3: loans.c.changed_at}
CURSOR = r"^[0-9]{1,15}\.[0-3]\.[0-9a-f]{30}-(0|[1-9][0-9]{0,5})$"


class _Change(NamedTuple):
    at: int
    kind: int
    decision_id: str

    @property
    def order(self) -> tuple[int, int, Place | str | None]:
        """Decisions are in the log's order, and the others in that of their tables' indexes."""
        place = locate(self.decision_id) if self.kind == _DECIDED else self.decision_id
        return self.at, self.kind, place

    @property
    def cursor(self) -> str:
        return f"{self.at}.{self.kind}.{self.decision_id}"


class ChangedApplications(NamedTuple):
    applications: list[ShownApplication]
    cursor: str | None
    """Where to go on from, if there may be more."""


def changed_applications(
    database: Database, since: int, cursor: str | None, most: int
) -> ChangedApplications:
    """The applications of the next `most` changes. Each is listed once, as it stands now."""
    last = _Change(since, _DECIDED, "")
    if cursor:
        at, kind, decision_id = cursor.split(".")
        last = _Change(int(at), int(kind), decision_id)

    changes, end = _new_decisions(database, last, most)
    with database.reading() as connection:
        for other_kind in _TIMES_OF_OTHER_KINDS:
            changes += _other_changes(connection, other_kind, last, most + 1)
    changes.sort(key=lambda change: change.order)
    if end:
        # Decisions may follow that have not been read, so nothing past them can be listed yet.
        changes = [change for change in changes if change.order <= end.order]
    if len(changes) > most:
        changes = changes[:most]
        end = changes[-1]
    decision_ids = [change.decision_id for change in changes]
    return ChangedApplications(
        _applications_of(database, decision_ids), end.cursor if end else None
    )


def _new_decisions(
    database: Database, last: _Change, most: int
) -> tuple[list[_Change], _Change | None]:
    """The next decisions, and how far the log has been read if that is not to its end."""
    _, until = time_span(None, None)
    since = last.at if last.kind == _DECIDED else last.at + 1
    wanted = Wanted(decision=None, reviewed=None, since=since, until=until, most=most)
    page = page_of(database, wanted, after=last.decision_id if last.kind == _DECIDED else None)
    changes = [_decided(record["decision_id"]) for record in page.decisions]
    return changes, _decided(page.last) if page.last else None


def _decided(decision_id: str) -> _Change:
    return _Change(time_of(decision_id), _DECIDED, decision_id)


def _other_changes(connection: sa.Connection, kind: int, last: _Change, most: int) -> list[_Change]:
    at = _TIMES_OF_OTHER_KINDS[kind]
    table = at.table
    if kind == last.kind:
        follows = sa.tuple_(at, table.c.decision_id) > (last.at, last.decision_id)
    else:
        follows = at >= last.at if kind > last.kind else at > last.at
    query = sa.select(at, table.c.decision_id).where(follows, own(connection, table))
    rows = connection.execute(query.order_by(at, table.c.decision_id).limit(most))
    return [_Change(changed_at, kind, decision_id) for changed_at, decision_id in rows]


def _applications_of(database: Database, decision_ids: list[str]) -> list[ShownApplication]:
    """The applications of these decisions, each in the place of its last one."""
    rows = rows_by_entry(decision_ids)
    names = {
        name_of(answer)
        for entry in each_entry(database, sorted(rows))
        for answer in entry.answer_records(sorted(rows[entry.id]))
        if "decision_id" in answer
    }
    place_of = {decision_id: place for place, decision_id in enumerate(decision_ids)}
    placed = {}
    for application in applications_under(database, names, also=decision_ids):
        own_ids = [decision["decision_id"] for decision in application["decisions"]]
        if places := [place_of[own_id] for own_id in own_ids if own_id in place_of]:
            placed[max(places)] = application
    return [placed[place] for place in sorted(placed)]
