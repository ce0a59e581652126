"""An applicant's withdrawal. It closes any open referral, and lifts no hold."""

from collections.abc import Sequence

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict

from loanscore_app.errors import Conflicting
from loanscore_app.log.database import Database
from loanscore_app.log.ids import iso_time, now
from loanscore_app.log.records import Withdrawal
from loanscore_app.log.reviews import Text, locked_for_a_person, require_standing, reviews_of
from loanscore_app.log.tables import withdrawals


class Withdrawing(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    why: Text = ""


def withdraw(database: Database, decision_id: str, why: str, who: str, request_id: str) -> None:
    """The first withdrawal stands, and a second changes nothing."""
    with database.writing() as connection:
        logged, standing = locked_for_a_person(database, connection, decision_id)
        if withdrawals_of(database, connection, [decision_id]):
            return
        require_standing(standing)
        if standing.is_booked:
            raise Conflicting("This application has become a loan, and so cannot be withdrawn.")
        review = reviews_of(database, connection, [decision_id]).get(decision_id)
        is_declined = (review or logged.record)["decision"] == "decline"
        if is_declined and (review or "offer" not in logged.record):
            raise Conflicting("This application was declined, so there is nothing to withdraw.")
        row = {
            "decision_id": decision_id,
            "why": why,
            "who": who,
            "request_id": request_id,
            "at": now(),
            "product": logged.entry.product,
        }
        connection.execute(withdrawals.insert(), row)


def withdrawals_of(
    database: Database, connection: sa.Connection, ids: Sequence[str]
) -> dict[str, Withdrawal]:
    wanted = database.is_among(withdrawals.c.decision_id, ids)
    return {
        row.decision_id: Withdrawal(why=row.why, by=row.who, at=iso_time(row.at))
        for row in connection.execute(sa.select(withdrawals).where(wanted))
    }
