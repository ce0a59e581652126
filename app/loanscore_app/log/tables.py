"""The log's tables, as of the latest migration. Times are milliseconds since 1970.

The column `product` is empty for the default product. `test` and `arm` are empty for a decision
that took no part in a test on live traffic.
"""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()

# Entry ids are compared as ranges, so PostgreSQL must order them byte by byte.
_Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_UNSETTLED = sa.text("settled IS NULL")


def _columns(kind: Any, *names: str, key: bool = False) -> list[sa.Column[Any]]:
    return [
        sa.Column(name, kind, primary_key=key, nullable=False, autoincrement=False)
        for name in names
    ]


def _names(*names: str) -> list[sa.Column[Any]]:
    """Columns that are empty unless they are given."""
    return [sa.Column(name, _Text, nullable=False, server_default="") for name in names]


entries = sa.Table(
    "entries",
    metadata,
    *_columns(_Text, "id", key=True),
    *_columns(_Text, "caller", "form"),
    *_columns(sa.LargeBinary, "payload"),
    sa.Column("settled", sa.Boolean),
    sa.Column("edition", sa.Integer),
    *_names("product"),
    sa.Index("entries_by_product", "product", "id"),
    sa.Index(
        "unsettled_entries", "product", "id", sqlite_where=_UNSETTLED, postgresql_where=_UNSETTLED
    ),
)
"""Single decisions that were made together, or one chunk of a batch. See `entries.py`.

`settled` is true once an entry is known to hold no open referral, and null until then.
"""

reviews = sa.Table(
    "reviews",
    metadata,
    *_columns(_Text, "decision_id", key=True),
    *_columns(sa.Text, "was", "decision", "why", "reasons", "who", "request_id"),
    *_columns(sa.BigInteger, "at"),
    *_names("product"),
)

notices = sa.Table(
    "notices",
    metadata,
    *_columns(_Text, "decision_id", "ruled_at", key=True),
    *_columns(sa.Text, "who"),
    *_columns(sa.BigInteger, "at"),
    *_columns(sa.LargeBinary, "page"),
)
"""The notices that were issued.

`ruled_at` is the time, in ISO form, of the review whose reasons a notice gives. It is empty in a
notice that gives the decision's own.
"""

applicants = sa.Table(
    "applicants",
    metadata,
    *_columns(_Text, "applicant", "entry", key=True),
    *_names("product"),
    sqlite_with_rowid=False,
)

requests = sa.Table(
    "requests",
    metadata,
    *_columns(_Text, "key", key=True),
    *_columns(_Text, "fingerprint", "stem"),
    *_columns(sa.Boolean, "done"),
    *_columns(sa.BigInteger, "touched"),
    sa.Column("entry_count", sa.Integer),
    sa.Index("requests_by_state", "done", "stem"),
)
"""Idempotency keys, and batches that are still being written and so do not count yet.

For a single application, `stem` is the whole id of its decision. For a batch, `entry_count` is the
number of entries that it was logged in.
"""

tallies = sa.Table(
    "tallies",
    metadata,
    *_columns(_Text, "version", "model", key=True),
    *_columns(sa.Integer, "day", key=True),
    *_columns(_Text, "writer", key=True),
    *_columns(sa.BigInteger, "approve", "decline", "refer"),
    *_columns(sa.LargeBinary, "bins"),
    sa.Column("sums", sa.LargeBinary),
    *_names("product", "test", "arm"),
)
"""Running totals, committed with the decisions. Each worker owns its rows, so none waits."""

outcomes = sa.Table(
    "outcomes",
    metadata,
    *_columns(_Text, "decision_id", key=True),
    *_columns(_Text, "version", "model"),
    *_columns(sa.Integer, "day", "score", "defaulted"),
    *_columns(sa.Double, "probability", "cutoff"),
    *_columns(sa.Boolean, "approved"),
    *_columns(sa.BigInteger, "decided_at", "observed_at"),
    sa.Column("reported_at", sa.BigInteger, nullable=False, server_default="0"),
    *_names("product", "test", "arm"),
)

outcome_totals = sa.Table(
    "outcome_totals",
    metadata,
    *_columns(_Text, "product", "version", "model", key=True),
    *_columns(sa.Integer, "day", "score", key=True),
    *_columns(_Text, "test", "arm", key=True),
    *_columns(sa.Integer, "loans", "defaults"),
    *_columns(sa.Double, "probability", "cutoff"),
    sqlite_with_rowid=False,
)
"""Sums over the approved loans in `outcomes`. Only that table's triggers write here."""

shadows = sa.Table(
    "shadows",
    metadata,
    *_columns(_Text, "pairing", "writer", key=True),
    *_columns(sa.Text, "comparison"),
)
"""How the decisions of a shadow, which is a second model that decides nothing, compare with live.

A `pairing` names the two that are compared. The row whose pairing is `probe` compares nothing: the
health check writes it, to see that the log takes writes.
"""

accesses = sa.Table(
    "accesses",
    metadata,
    *_columns(_Text, "id", key=True),
    *_columns(sa.Text, "who", "action", "what", "request_id"),
    *_columns(sa.BigInteger, "decisions"),
    *_names("product"),
)
"""Who read, exported, erased or purged what. An id begins with its time, as an entry's does."""

given_keys = sa.Table(
    "given_keys", metadata, *_columns(_Text, "name", key=True), *_columns(sa.BigInteger, "seen_at")
)
"""The names of the keys that a service has been started with, from its settings."""

removals = sa.Table(
    "removals",
    metadata,
    *_columns(_Text, "kind", "subject", key=True),
    *_columns(sa.BigInteger, "at"),
    *_columns(sa.Boolean, "undone"),
    sqlite_with_rowid=False,
)
"""What was erased, purged or revoked. See `removals.py`."""

KEPT_WITH_A_DECISION = (outcomes, reviews, notices)
"""A row of these tables is copied, erased and purged with the decision of its `decision_id`."""
