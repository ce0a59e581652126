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
NO_LOANS = sa.text("loans = 0")


def _columns(kind: Any, *names: str, key: bool = False) -> list[sa.Column[Any]]:
    return [
        sa.Column(name, kind, primary_key=key, nullable=False, autoincrement=False)
        for name in names
    ]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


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
    sa.Column("amount", sa.Double),
    sa.Column("rate", sa.Double),
    sa.Column("term", sa.Integer),
    sa.Column("conditions", sa.Text),
    sa.Index("reviews_by_time", "product", "at", "decision_id"),
)
"""`reasons` and `conditions` are JSON. The last four are null unless an approval has set them."""

withdrawals = sa.Table(
    "withdrawals",
    metadata,
    *_columns(_Text, "decision_id", key=True),
    *_columns(sa.Text, "why", "who", "request_id"),
    *_columns(sa.BigInteger, "at"),
    *_names("product"),
    sa.Index("withdrawals_by_time", "product", "at", "decision_id"),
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
    sa.Column("attempt", _Text),
    sqlite_with_rowid=False,
)
"""Finds entries by their applications' ids. `attempts.py` describes the column `attempt`."""

superseded_totals = sa.Table(
    "superseded_totals",
    metadata,
    *_columns(_Text, "product", "source", key=True),
    *_columns(sa.Integer, "day", "decision", key=True),
    *_columns(_Text, "writer", key=True),
    *_columns(sa.BigInteger, "decisions"),
    sqlite_with_rowid=False,
)
"""How many of the decisions in `tallies` have been superseded. See `superseded_totals.py`."""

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
"""Only older releases write here. `loans/older_outcomes.py` moves their rows to the loans."""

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
"""Only older releases read this, and only the triggers of `outcomes` write it."""

loan_records = sa.Table(
    "loan_records",
    metadata,
    *_columns(_Text, "decision_id", key=True),
    *_columns(sa.Text, "decided"),
    *_optional(sa.Text, "outcome"),
    *_columns(sa.LargeBinary, "months"),
)
"""All that has been said of each loan. See `loans/record.py`."""

loans = sa.Table(
    "loans",
    metadata,
    *_columns(_Text, "decision_id", key=True),
    *_columns(_Text, "product", "applicant", "state", "origin", "underwriter"),
    *_columns(_Text, "version", "model", "test", "arm", "grade", "rules"),
    *_columns(sa.BigInteger, "decided_at", "changed_at"),
    *_columns(sa.Double, "probability", "cutoff"),
    *_columns(sa.Integer, "score", "vintage", "status", "seen_from", "good_through", "bad_from"),
    *_optional(sa.Double, "amount", "rate", "term", "balance", "days_past_due", "loss"),
    *_optional(sa.Integer, "booked_on", "first_age", "age", "default_age", "closed_age"),
    *_optional(sa.Integer, "behind_at_3", "behind_at_6"),
    *_optional(sa.BigInteger, "definition"),
    sa.Index("loans_by_change", "product", "changed_at"),
    sa.Index("loans_by_applicant", "applicant"),
)
"""The summary of each record, which `loans/summary.py` works out.

`state` is `open` or `closed`, and `changed_at` moves only when it changes. It is empty if the row
is no loan, but an outcome that was reported for a decision which granted none. `status` is a tape's
`Status`, and 0 if no tape shows the loan. The outcome is good at horizons up to `good_through`
months, and a default at those from `bad_from`. It is not judged at a horizon under `seen_from`,
since the loans that had ended before a tape began are missing from that tape.
"""

loan_totals = sa.Table(
    "loan_totals",
    metadata,
    *_columns(_Text, "product", "breakdown", "subject", key=True),
    *_columns(sa.BigInteger, "number", key=True),
    *_columns(sa.Integer, "day", "vintage", "seen_from", "good_through", "bad_from", key=True),
    *_columns(sa.Integer, "loans", "open_loans", "running_loans", "loans_without_amount"),
    *_columns(sa.Integer, "seen_at_3", "behind_at_3", "seen_at_6", "behind_at_6"),
    *_columns(sa.Double, "probability", "cutoff", "amount_cents", "balance_cents", "loss_cents"),
    sa.Index("empty_loan_totals", "loans", sqlite_where=NO_LOANS, postgresql_where=NO_LOANS),
    sqlite_with_rowid=False,
)
"""Sums over `loans`. See `loans/totals.py`."""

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

KEPT_WITH_A_DECISION = (outcomes, reviews, withdrawals, notices)
"""A row of these tables is copied, erased and purged with the decision of its `decision_id`.

So is a loan, but through `loans/store.py`.
"""
