"""Applications: what each decision supersedes, the terms of a ruling, and withdrawals.

No earlier decision supersedes another, so every referral that is open stays open.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "10"
down_revision = "9"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("applicants", sa.Column("attempt", _NAME))
    terms: dict[str, Any] = {"amount": sa.Double, "rate": sa.Double, "term": sa.Integer}
    for name, kind in (terms | {"conditions": sa.Text}).items():
        op.add_column("reviews", sa.Column(name, kind))
    op.create_table(
        "withdrawals",
        *_columns(decision_id=_NAME, why=sa.Text, who=sa.Text, request_id=sa.Text),
        *_columns(at=sa.BigInteger),
        sa.Column("product", _NAME, nullable=False, server_default=""),
        sa.PrimaryKeyConstraint("decision_id"),
    )
    for table in ("reviews", "withdrawals"):
        op.create_index(f"{table}_by_time", table, ["product", "at", "decision_id"])
    op.create_table(
        "superseded_totals",
        *_columns(product=_NAME, source=_NAME, day=sa.Integer, decision=sa.Integer, writer=_NAME),
        *_columns(decisions=sa.BigInteger),
        sa.PrimaryKeyConstraint("product", "source", "day", "decision", "writer"),
        sqlite_with_rowid=False,
    )


def _columns(**kinds: Any) -> list[sa.Column[Any]]:
    return [
        sa.Column(name, kind, nullable=False, autoincrement=False) for name, kind in kinds.items()
    ]
