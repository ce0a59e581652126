"""A person's ruling on a decision. It stands beside the first answer, which is never altered."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from loanscore.deciding.factors import MOST_REASONS
from loanscore.errors import InvalidSetting
from loanscore_app.errors import Conflicting
from loanscore_app.log.database import Database
from loanscore_app.log.ids import iso_time, now
from loanscore_app.log.loans.store import sum_up_again
from loanscore_app.log.lookup import find_in
from loanscore_app.log.portions import in_portions
from loanscore_app.log.records import Review, ShownRecord, records_in
from loanscore_app.log.tables import reviews

_DECISIONS_PER_READ = 5000
_Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=2000, pattern=r"^[^\x00]*$"),
]


class ProposedReasons(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    reasons: list[_Text] = Field(min_length=1, max_length=MOST_REASONS)


class Ruling(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    decision: Literal["approve", "decline"]
    why: _Text
    reasons: list[_Text] = Field(
        default=[],
        max_length=MOST_REASONS,
        description="For the notice of a decline.",
    )


def rule_on(
    database: Database, decision_id: str, ruling: Ruling, who: str, request_id: str
) -> ShownRecord:
    """Store a ruling, and return the decision with its review.

    The first ruling wins. Its own reviewer may send it again, and may then add `reasons`.
    """
    reasons = json.dumps(ruling.reasons)
    with database.removing() as connection:
        logged = find_in(connection, decision_id, hold=True)
        if "trial" in logged.record:
            raise InvalidSetting("This is a trial, and decided nothing. It cannot be reviewed.")
        row = {
            "decision_id": decision_id,
            "was": logged.record["decision"],
            "decision": ruling.decision,
            "why": ruling.why,
            "reasons": reasons,
            "who": who,
            "request_id": request_id,
            "at": now(),
            "product": logged.entry.product,
        }
        connection.execute(database.insert(reviews).on_conflict_do_nothing(), row)
        same_but_unexplained = reviews.update().where(
            reviews.c.decision_id == decision_id,
            reviews.c.who == who,
            reviews.c.decision == ruling.decision,
            reviews.c.why == ruling.why,
            reviews.c.reasons == "[]",
        )
        connection.execute(same_but_unexplained.values(reasons=reasons))
        sum_up_again(database, connection, [decision_id])
        review = reviews_of(database, connection, [decision_id])[decision_id]
    standing = (review["by"], review["decision"], review["why"], review["reasons"])
    if standing != (who, ruling.decision, ruling.why, ruling.reasons):
        raise Conflicting(
            f"{review['by']} has already ruled on this, at {review['at']}: {review['decision']}."
        )
    return logged.shown() | {"review": review}


def reviews_of(
    database: Database, connection: sa.Connection, ids: Sequence[str]
) -> dict[str, Review]:
    """The reviews of those of these decisions that have one."""
    wanted = database.is_among(reviews.c.decision_id, ids)
    return {
        row.decision_id: Review(
            decision=row.decision,
            why=row.why,
            reasons=json.loads(row.reasons),
            by=row.who,
            at=iso_time(row.at),
        )
        for row in connection.execute(sa.select(reviews).where(wanted))
    }


def with_reviews(database: Database, decisions: Iterable[ShownRecord]) -> Iterator[ShownRecord]:
    """The decisions, each with its `review` if it has one."""
    for page in in_portions(decisions, records_in, most_items=_DECISIONS_PER_READ):
        with database.reading() as connection:
            found = reviews_of(database, connection, [record["decision_id"] for record in page])
        for record in page:
            review = found.get(record["decision_id"])
            yield record | {"review": review} if review else record
