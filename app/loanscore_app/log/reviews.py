"""A person's ruling on a decision. It stands beside the first answer, which is never altered."""

import json
from collections.abc import Collection, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self, cast

import sqlalchemy as sa
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from loanscore.deciding.factors import MOST_REASONS
from loanscore.errors import InvalidSetting
from loanscore_app.errors import Conflicting, ForbiddenCaller
from loanscore_app.log.attempts import HoldKind, name_of
from loanscore_app.log.database import Database, own
from loanscore_app.log.ids import iso_time, now
from loanscore_app.log.loans.store import sum_up_again
from loanscore_app.log.logged import Logged
from loanscore_app.log.lookup import find_in
from loanscore_app.log.records import Review
from loanscore_app.log.standings import Standing, standings_of
from loanscore_app.log.tables import reviews, withdrawals

_TERMS = ("amount", "rate", "term", "conditions")
_MOST_MONTHS = 1200
_MOST_CONDITIONS = 20
Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=2000, pattern=r"^[^\x00]*$"),
]


class ProposedReasons(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    reasons: list[Text] = Field(min_length=1, max_length=MOST_REASONS)


class Ruling(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    decision: Literal["approve", "decline"]
    why: Text
    reasons: list[Text] = Field(
        default=[],
        max_length=MOST_REASONS,
        description="For the notice of a decline.",
    )
    amount: float | None = Field(default=None, gt=0, description="The amount that is approved.")
    rate: float | None = Field(
        default=None, ge=0, le=1, description="A year's rate: 0.129 is 12.9%."
    )
    term: int | None = Field(default=None, gt=0, le=_MOST_MONTHS, description="In months.")
    conditions: Text | Annotated[list[Text], Field(max_length=_MOST_CONDITIONS)] | None = Field(
        default=None, description="What must be done before the loan is paid out."
    )

    @property
    def terms(self) -> dict[str, Any]:
        """Those of the amount, rate, term and conditions that it sets."""
        return {name: getattr(self, name) for name in _TERMS if getattr(self, name) is not None}

    @field_validator("amount", "rate", "term", mode="before")
    @classmethod
    def _is_no_flag(cls, value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("must be a number")
        return value

    @field_validator("conditions")
    @classmethod
    def _none_if_empty(cls, conditions: str | list[str] | None) -> str | list[str] | None:
        return conditions or None

    @model_validator(mode="after")
    def _has_terms_only_if_it_approves(self) -> Self:
        if self.terms and self.decision == "decline":
            raise ValueError(f"{min(self.terms)} is for an approval, and this is a decline")
        return self


class Reviewer(NamedTuple):
    name: str
    is_admin: bool = False


def rule_on(
    database: Database,
    decision_id: str,
    ruling: Ruling,
    reviewer: Reviewer,
    request_id: str,
    *,
    final_rules: Collection[str] = (),
) -> None:
    """Store a ruling. `final_rules` has the codes of any that fired on this decision.

    The first ruling wins. Its own reviewer may send it again, and may then add `reasons`.
    """
    with database.removing() as connection:
        logged, standing = locked_for_a_person(database, connection, decision_id)
        if first := reviews_of(database, connection, [decision_id]).get(decision_id):
            _repeat(connection, decision_id, first, ruling, reviewer)
            return
        require_standing(standing)
        is_withdrawn = sa.exists().where(withdrawals.c.decision_id == decision_id)
        if connection.scalar(sa.select(is_withdrawn)):
            raise Conflicting("This application has been withdrawn, so it needs no ruling.")
        if ruling.decision == "decline" and standing.is_booked:
            raise Conflicting("This application has become a loan, and so cannot be declined.")
        if ruling.decision == "approve" and not reviewer.is_admin:
            _require_no_final_rule(standing, final_rules)
        row = {
            "decision_id": decision_id,
            "was": logged.record["decision"],
            "decision": ruling.decision,
            "why": ruling.why,
            "reasons": json.dumps(ruling.reasons),
            "who": reviewer.name,
            "request_id": request_id,
            "at": now(),
            "product": logged.entry.product,
            "amount": ruling.amount,
            "rate": ruling.rate,
            "term": ruling.term,
            "conditions": None if ruling.conditions is None else json.dumps(ruling.conditions),
        }
        connection.execute(reviews.insert(), row)
        sum_up_again(database, connection, [decision_id])


def locked_for_a_person(
    database: Database, connection: sa.Connection, decision_id: str
) -> tuple[Logged, Standing]:
    """Find a live decision. Nobody else can act on its application until the transaction ends."""
    record = find_in(connection, decision_id).record
    if "trial" in record:
        raise InvalidSetting("This is a trial, and decided nothing. It cannot be reviewed.")
    name = name_of(record)
    database.lock_applications(connection, [name])
    logged = find_in(connection, decision_id, hold=True)
    standings = standings_of(database, connection, {decision_id: name}, with_running_batches=True)
    return logged, standings[decision_id]


def require_standing(standing: Standing) -> None:
    if standing.superseded_by:
        raise Conflicting(
            f"The application has been decided again, as {standing.superseded_by}. That decision "
            "supersedes this one."
        )


def _require_no_final_rule(standing: Standing, final_rules: Collection[str]) -> None:
    if final_rules:
        raise ForbiddenCaller(f"Rule {min(final_rules)} is final. Only an admin can override it.")
    if standing.hold.kind is HoldKind.FINAL_RULE:
        raise ForbiddenCaller(
            f"A final rule fired on this application in the decision {standing.hold.decision_id}. "
            "Only an admin can override it."
        )


def _repeat(
    connection: sa.Connection, decision_id: str, first: Review, ruling: Ruling, reviewer: Reviewer
) -> None:
    """Accept a ruling that is the first one sent again, and store any reasons that it adds."""
    first_terms = {name: value for name, value in first.items() if name in _TERMS}
    was_ruled = (first["by"], first["decision"], first["why"], first_terms)
    is_the_same = was_ruled == (reviewer.name, ruling.decision, ruling.why, ruling.terms)
    if not is_the_same or first["reasons"] not in ([], ruling.reasons):
        raise Conflicting(
            f"{first['by']} has already ruled on this, at {first['at']}: {first['decision']}."
        )
    explaining = reviews.update().where(reviews.c.decision_id == decision_id)
    connection.execute(explaining.values(reasons=json.dumps(ruling.reasons)))


def reviews_of(
    database: Database, connection: sa.Connection, ids: Sequence[str]
) -> dict[str, Review]:
    """The reviews of those of these decisions that have one."""
    wanted = database.is_among(reviews.c.decision_id, ids)
    rows = connection.execute(sa.select(reviews).where(wanted))
    return {row.decision_id: _as_review(row) for row in rows}


def latest_reviews(
    database: Database, *, before: tuple[int, str] | None, most: int
) -> list[tuple[int, str, Review]]:
    """Reviews, newest first, each after its time and its decision's id. `before` is such a pair."""
    order = (reviews.c.at, reviews.c.decision_id)
    query = sa.select(reviews).order_by(*(column.desc() for column in order)).limit(most)
    if before:
        query = query.where(sa.tuple_(*order) < before)
    with database.reading() as connection:
        rows = connection.execute(query.where(own(connection, reviews)))
        return [(row.at, row.decision_id, _as_review(row)) for row in rows]


def _as_review(row: sa.Row[Any]) -> Review:
    review = Review(
        decision=row.decision,
        why=row.why,
        reasons=json.loads(row.reasons),
        by=row.who,
        at=iso_time(row.at),
    )
    conditions = row.conditions and json.loads(row.conditions)
    terms = {"amount": row.amount, "rate": row.rate, "term": row.term, "conditions": conditions}
    terms_set = {name: value for name, value in terms.items() if value is not None}
    return cast("Review", review | terms_set)
