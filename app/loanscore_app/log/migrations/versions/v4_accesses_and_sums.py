"""Who looked at what; which keys the settings have held; and sums beside the tallies' counts."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "accesses",
        sa.Column("id", _NAME, primary_key=True),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("who", "action", "what", "request_id")
        ),
        sa.Column("decisions", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "given_keys",
        sa.Column("name", _NAME, primary_key=True),
        sa.Column("seen_at", sa.BigInteger, nullable=False),
    )
    op.add_column("tallies", sa.Column("sums", sa.LargeBinary))
