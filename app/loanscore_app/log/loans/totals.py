"""Sums over the loans, kept as they change, so that monitoring need not read the loans themselves.

Each loan is counted once in each breakdown. Within a breakdown, loans are kept apart by all that
decides whether they can be judged: their vintage or day, and the horizons of their outcome. So the
totals hold under any horizon.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from loanscore.tape.rows import Status
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY
from loanscore_app.log.loans.summary import EARLY_AGES
from loanscore_app.log.tables import NO_LOANS, loan_totals, loans

ON_A_TAPE = -1
"""The `day` of the loans that a tape shows. They are judged by their vintage instead."""
KEY = [column.name for column in loan_totals.primary_key]
SUMS = [column.name for column in loan_totals.columns if not column.primary_key]
_HORIZONS = ("seen_from", "good_through", "bad_from")
_Expression = sa.ColumnElement[Any]


class Breakdown(StrEnum):
    """What the `subject` and the `number` of a row of totals are."""

    SCORE = "score"
    """The version and the model, with a space between them, and the score."""
    DAY = "day"
    """The same subject, and the day of the decision."""
    VINTAGE = "vintage"
    AGE = "age"
    """The number is the age at which a tape last showed the loans."""
    DEFINITION = "definition"
    """The number is the definition of a default that their tape was read under."""
    ORIGIN = "origin"
    GRADE = "grade"
    RULES = "rules"
    """The subject is a JSON list of all the rules that fired."""
    UNDERWRITER = "underwriter"
    ARM = "arm"
    """The test and the arm, with a space between them."""


@contextmanager
def recounting(
    database: Database, connection: sa.Connection, decision_ids: Sequence[str]
) -> Iterator[None]:
    """Keep the totals true while the block writes or deletes these loans."""
    listed = {"texts": json.dumps(decision_ids)}
    connection.execute(_adding(database, sign=-1), listed)
    yield
    connection.execute(_adding(database, sign=1), listed)
    connection.execute(loan_totals.delete().where(NO_LOANS))


@lru_cache(maxsize=64)
def _adding(database: Database, *, sign: int) -> Any:
    """The statement takes longer to build than to run. Its parameter `texts` lists the loans."""
    rows = totals_of(database.is_among(loans.c.decision_id, []), Breakdown).c
    signed = sa.select(*(rows[name] for name in KEY), *(sign * rows[name] for name in SUMS))
    # SQLite cannot parse ON CONFLICT straight after FROM.
    insert = database.insert(loan_totals).from_select([*KEY, *SUMS], signed.where(sa.true()))
    added = {name: loan_totals.c[name] + insert.excluded[name] for name in SUMS}
    return insert.on_conflict_do_update(index_elements=KEY, set_=added)


def totals_of(where: sa.ColumnElement[bool], breakdowns: Iterable[Breakdown]) -> sa.Subquery:
    """Rows like those of `loan_totals`, for the loans that `where` selects."""
    each_loan = sa.select(*(value.label(name) for name, value in _of_one_loan().items()))
    chosen = each_loan.where(where, loans.c.state != "").cte(nesting=True)
    # The loans are chosen first, as a step of their own. Otherwise SQLite would move a caller's
    # condition on the product into this query, and then read every loan of that product.
    chosen = chosen.prefix_with("MATERIALIZED")
    grouped = [_grouped(chosen, breakdown) for breakdown in breakdowns]
    return sa.union_all(*grouped).add_cte(chosen, nest_here=True).subquery()


def _grouped(chosen: sa.CTE, breakdown: Breakdown) -> sa.Select[Any]:
    loan = chosen.c
    labels: dict[Breakdown, dict[str, _Expression]] = {
        Breakdown.SCORE: {"subject": loan.made_by, "number": loan.score},
        Breakdown.DAY: {"subject": loan.made_by, "number": loan.decided_on},
        Breakdown.VINTAGE: {"number": loan.vintage},
        Breakdown.AGE: {"number": loan.age},
        Breakdown.DEFINITION: {"number": loan.definition},
        Breakdown.ORIGIN: {"subject": loan.origin},
        Breakdown.GRADE: {"subject": loan.grade},
        Breakdown.RULES: {"subject": loan.rules},
        Breakdown.UNDERWRITER: {"subject": loan.underwriter},
        Breakdown.ARM: {"subject": loan.arm},
    }
    own_labels = labels[breakdown]
    key = {"product": loan.product, "day": loan.day, "vintage": loan.vintage} | own_labels
    # Nobody asks these two about outcomes, and they have far fewer rows without them.
    if breakdown not in (Breakdown.AGE, Breakdown.DEFINITION):
        key |= {name: loan[name] for name in _HORIZONS}
    constants = {"breakdown": breakdown.value, "subject": ""}
    key_columns = [key.get(name, sa.literal(constants.get(name, 0))).label(name) for name in KEY]
    sums = [sa.func.sum(loan[name]).label(name) for name in SUMS]
    has_labels = [label.is_not(None) for label in own_labels.values()]
    return sa.select(*key_columns, *sums).where(*has_labels).group_by(*key.values())


def _of_one_loan() -> dict[str, _Expression]:
    """A loan's labels, which are null if it has no place in a breakdown, and what it adds."""
    loan = loans.c
    is_open = loan.status == int(Status.OPEN)
    decided_on = loan.decided_at // DAY
    as_they_are = ("product", "vintage", *_HORIZONS, "score", "age", "definition")
    values: dict[str, _Expression] = {name: loan[name] for name in as_they_are} | {
        "day": sa.case((loan.status == int(Status.UNSAID), decided_on), else_=ON_A_TAPE),
        "made_by": loan.version + " " + loan.model,
        "decided_on": decided_on,
        "origin": loan.origin,
        "grade": sa.func.nullif(loan.grade, ""),
        "rules": sa.func.nullif(loan.rules, "[]"),
        "underwriter": sa.func.nullif(loan.underwriter, ""),
        "arm": sa.case((loan.test != "", loan.test + " " + loan.arm)),
        "loans": sa.literal(1),
        "open_loans": _one_if(is_open),
        "running_loans": _one_if(is_open & loan.default_age.is_(None)),
        "loans_without_amount": _one_if(loan.amount.is_(None)),
        "probability": loan.probability,
        "cutoff": loan.cutoff,
        "amount_cents": _cents(loan.amount),
        "balance_cents": _cents(sa.case((is_open, loan.balance))),
        "loss_cents": _cents(loan.loss),
    }
    for age in EARLY_AGES:
        is_behind = loan[f"behind_at_{age}"]
        values[f"seen_at_{age}"] = _one_if(is_behind.is_not(None))
        values[f"behind_at_{age}"] = _one_if(is_behind == 1)
    return values


def _one_if(condition: sa.ColumnElement[bool]) -> _Expression:
    return sa.case((condition, 1), else_=0)


def _cents(money: _Expression) -> _Expression:
    """Whole numbers can be added and taken away again with no error of rounding."""
    return sa.func.round(sa.func.coalesce(money, 0) * 100)
