"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _create(table: str, keys: int, columns: dict[str, Any], **options: Any) -> None:
    made = [
        sa.Column(name, kind, nullable=False, autoincrement=False) for name, kind in columns.items()
    ]
    op.create_table(table, *made, sa.PrimaryKeyConstraint(*list(columns)[:keys]), **options)


def upgrade() -> None:
    _create("entries", 1, {"id": _NAME, "caller": _NAME, "form": _NAME, "payload": sa.LargeBinary})
    _create("applicants", 2, {"applicant": _NAME, "entry": _NAME}, sqlite_with_rowid=False)
    _create(
        "requests",
        1,
        {"key": _NAME, "fingerprint": _NAME, "stem": _NAME, "done": sa.Boolean}
        | {"touched": sa.BigInteger},
    )
    op.create_index("requests_by_state", "requests", ["done", "stem"])
    _create(
        "tallies",
        4,
        {"version": _NAME, "model": _NAME, "day": sa.Integer, "writer": _NAME}
        | dict.fromkeys(["approve", "decline", "refer"], sa.BigInteger)
        | {"bins": sa.LargeBinary},
    )
    _create(
        "outcomes",
        1,
        {"decision_id": _NAME, "version": _NAME, "model": _NAME, "approved": sa.Boolean}
        | dict.fromkeys(["day", "score", "defaulted"], sa.Integer)
        | dict.fromkeys(["probability", "cutoff"], sa.Double)
        | dict.fromkeys(["decided_at", "observed_at"], sa.BigInteger),
    )
    _create("shadows", 2, {"pairing": _NAME, "writer": _NAME, "comparison": sa.Text})
