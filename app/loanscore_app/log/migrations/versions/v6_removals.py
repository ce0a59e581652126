"""Records of what was erased, purged and revoked, and what a backup needs to merge two logs."""

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_ROWS_IN_AN_ENTRY = 1000


def upgrade() -> None:
    op.create_table(
        "removals",
        sa.Column("kind", _NAME, primary_key=True),
        sa.Column("subject", _NAME, primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("undone", sa.Boolean, nullable=False),
        sqlite_with_rowid=False,
    )
    op.add_column("entries", sa.Column("edition", sa.Integer))
    op.add_column("requests", sa.Column("entry_count", sa.Integer))
    op.add_column(
        "outcomes", sa.Column("reported_at", sa.BigInteger, nullable=False, server_default="0")
    )
    _record_earlier_erasures(op.get_bind())
    _mend_keys_past_the_first_entry(op.get_bind())


def _record_earlier_erasures(connection: sa.Connection) -> None:
    """Since revision 4, the record of accesses has listed the decisions of each erasure."""
    erasures = sa.text("SELECT id, what FROM accesses WHERE action = 'erase'")
    insert = sa.text(
        "INSERT INTO removals VALUES ('erasure', :subject, :at, false) ON CONFLICT DO NOTHING"
    )
    for access_id, decision_ids in connection.execute(erasures).all():
        erased_at = int(access_id[:11], 16)
        for decision_id in decision_ids.split():
            connection.execute(insert, {"subject": decision_id, "at": erased_at})


def _mend_keys_past_the_first_entry(connection: sa.Connection) -> None:
    """Point each idempotency key at its own decision.

    When over 1,000 requests shared a commit, release 0.2 numbered them all as rows of the first
    entry. Only such a stem is longer than an entry's id, a dash and three digits.
    """
    misnumbered = sa.text("SELECT key, stem FROM requests WHERE length(stem) > 34")
    update = sa.text("UPDATE requests SET stem = :stem WHERE key = :key")
    for key, wrong_id in connection.execute(misnumbered).all():
        first_entry, _, number = wrong_id.partition("-")
        chunk, row = divmod(int(number), _ROWS_IN_AN_ENTRY)
        connection.execute(update, {"key": key, "stem": f"{first_entry[:-3]}{chunk:03x}-{row}"})
