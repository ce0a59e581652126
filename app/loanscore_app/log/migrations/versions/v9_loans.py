"""Loans, with their months and their totals.

The table `outcomes` stays, with its totals, so that older replicas carry on. Its rows are moved to
the loans whenever the log is opened.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "9"
down_revision = "8"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "loan_records",
        *_columns(_NAME, "decision_id"),
        *_columns(sa.Text, "decided"),
        *_columns(sa.Text, "outcome", nullable=True),
        *_columns(sa.LargeBinary, "months"),
        sa.PrimaryKeyConstraint("decision_id"),
    )
    op.create_table(
        "loans",
        *_columns(_NAME, "decision_id product applicant state origin underwriter"),
        *_columns(_NAME, "version model test arm grade rules"),
        *_columns(sa.BigInteger, "decided_at changed_at"),
        *_columns(sa.Double, "probability cutoff"),
        *_columns(sa.Integer, "score vintage status seen_from good_through bad_from"),
        *_columns(sa.Double, "amount rate term balance days_past_due loss", nullable=True),
        *_columns(sa.Integer, "booked_on first_age age default_age closed_age", nullable=True),
        *_columns(sa.Integer, "behind_at_3 behind_at_6", nullable=True),
        *_columns(sa.BigInteger, "definition", nullable=True),
        sa.PrimaryKeyConstraint("decision_id"),
    )
    op.create_index("loans_by_change", "loans", ["product", "changed_at"])
    op.create_index("loans_by_applicant", "loans", ["applicant"])

    key = [
        *_columns(_NAME, "product breakdown subject"),
        *_columns(sa.BigInteger, "number"),
        *_columns(sa.Integer, "day vintage seen_from good_through bad_from"),
    ]
    op.create_table(
        "loan_totals",
        *key,
        *_columns(sa.Integer, "loans open_loans running_loans loans_without_amount"),
        *_columns(sa.Integer, "seen_at_3 behind_at_3 seen_at_6 behind_at_6"),
        *_columns(sa.Double, "probability cutoff amount_cents balance_cents loss_cents"),
        sa.PrimaryKeyConstraint(*(column.name for column in key)),
        sqlite_with_rowid=False,
    )
    is_empty = sa.text("loans = 0")
    op.create_index(
        "empty_loan_totals",
        "loan_totals",
        ["loans"],
        sqlite_where=is_empty,
        postgresql_where=is_empty,
    )


def _columns(kind: Any, names: str, *, nullable: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable, autoincrement=False) for name in names.split()]
