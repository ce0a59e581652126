"""The notices that were issued. Each is kept with its decision, and is never altered."""

import sqlalchemy as sa
from typing_extensions import TypedDict

from loanscore_app.log.database import Database
from loanscore_app.log.ids import iso_time
from loanscore_app.log.lookup import find_in
from loanscore_app.log.tables import notices


class IssuedNotice(TypedDict):
    at: str
    by: str
    ruled_at: str | None
    """The time of the ruling whose reasons it gives, or None if it gives the decision's own."""
    page: str


def keep_notice(
    database: Database, decision_id: str, page: str, *, ruled_at: str | None, who: str, at: int
) -> str:
    """Store a notice, and return the page that stands. Of two at once, the first stands."""
    key = {"decision_id": decision_id, "ruled_at": ruled_at or ""}
    # The page is stored as bytes, since an applicant's text may hold a NUL.
    row = key | {"who": who, "at": at, "page": page.encode()}
    with database.writing() as connection:
        # This raises if the decision was erased or purged while its notice was being written.
        find_in(connection, decision_id, hold=True)
        connection.execute(database.insert(notices).on_conflict_do_nothing(), row)
        standing: bytes = connection.execute(
            sa.select(notices.c.page).filter_by(**key)
        ).scalar_one()
    return standing.decode()


def notices_of(database: Database, decision_id: str) -> list[IssuedNotice]:
    """All that were issued for a decision, oldest first."""
    own = sa.select(notices).where(notices.c.decision_id == decision_id)
    with database.reading() as connection:
        rows = connection.execute(own.order_by(notices.c.at, notices.c.ruled_at)).all()
    return [
        IssuedNotice(
            at=iso_time(row.at), by=row.who, ruled_at=row.ruled_at or None, page=row.page.decode()
        )
        for row in rows
    ]
