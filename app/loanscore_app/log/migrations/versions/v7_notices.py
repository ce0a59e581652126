"""The notices that were issued, so that each reprints alike."""

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "notices",
        sa.Column("decision_id", _NAME, primary_key=True),
        sa.Column("ruled_at", _NAME, primary_key=True),
        sa.Column("who", sa.Text, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("page", sa.LargeBinary, nullable=False),
    )
