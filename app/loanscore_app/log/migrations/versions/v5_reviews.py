"""People's rulings on decisions, and an index of the entries that may still wait for one."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "reviews",
        sa.Column("decision_id", _NAME, primary_key=True),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("was", "decision", "why", "reasons", "who", "request_id")
        ),
        sa.Column("at", sa.BigInteger, nullable=False),
    )
    op.add_column("entries", sa.Column("settled", sa.Boolean))
    unsettled = sa.text("settled IS NULL")
    op.create_index(
        "unsettled_entries", "entries", ["id"], sqlite_where=unsettled, postgresql_where=unsettled
    )
