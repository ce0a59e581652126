"""The product that each row belongs to, and the arm of a test that made each decision.

All that is there becomes the default product's. So does whatever an older replica still writes.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "8"
down_revision = "7"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_KEY_COLUMNS = ("product", "version", "model", "day", "score", "test", "arm")
_KEY = ", ".join(_KEY_COLUMNS)
_NEW_KEY = ", ".join(f"new.{name}" for name in _KEY_COLUMNS)
_OLD_KEY = ", ".join(f"old.{name}" for name in _KEY_COLUMNS)
_ADD = f"""
    INSERT INTO outcome_totals
    SELECT {_NEW_KEY}, 1, new.defaulted, new.probability, new.cutoff WHERE new.approved
    ON CONFLICT ({_KEY}) DO UPDATE SET
        loans = outcome_totals.loans + 1,
        defaults = outcome_totals.defaults + excluded.defaults,
        probability = outcome_totals.probability + excluded.probability,
        cutoff = outcome_totals.cutoff + excluded.cutoff;
"""
_TAKE = f"""
    DELETE FROM outcome_totals WHERE old.approved AND ({_KEY}) = ({_OLD_KEY}) AND loans = 1;
    UPDATE outcome_totals SET
        loans = loans - 1,
        defaults = defaults - old.defaulted,
        probability = probability - old.probability,
        cutoff = cutoff - old.cutoff
    WHERE old.approved AND ({_KEY}) = ({_OLD_KEY});
"""


def upgrade() -> None:
    # These are locked in the order in which a running service writes them, so as not to deadlock.
    for table in ("entries", "applicants", "tallies", "outcomes", "reviews", "accesses"):
        _add_name(table, "product")
    for table in ("tallies", "outcomes"):
        _add_name(table, "test")
        _add_name(table, "arm")
    _index_entries_by_product()
    _total_outcomes_by_product_and_arm()


def _add_name(table: str, column: str) -> None:
    op.add_column(table, sa.Column(column, _NAME, nullable=False, server_default=""))


def _index_entries_by_product() -> None:
    columns = ["product", "id"]
    unsettled = sa.text("settled IS NULL")
    op.create_index("entries_by_product", "entries", columns)
    op.drop_index("unsettled_entries", "entries")
    op.create_index(
        "unsettled_entries", "entries", columns, sqlite_where=unsettled, postgresql_where=unsettled
    )


def _total_outcomes_by_product_and_arm() -> None:
    is_postgresql = op.get_context().dialect.name == "postgresql"
    bodies = {"insert": _ADD, "update": _TAKE + _ADD, "delete": _TAKE}
    for event, body in bodies.items():
        name = f"total_outcome_{event}"
        if is_postgresql:
            op.execute(
                f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql "
                f"AS $$ BEGIN {body} RETURN NULL; END $$"
            )
        else:
            op.execute(f"DROP TRIGGER {name}")
            op.execute(
                f"CREATE TRIGGER {name} AFTER {event} ON outcomes FOR EACH ROW BEGIN {body} END"
            )

    kinds: dict[str, Any] = dict.fromkeys(_KEY_COLUMNS, _NAME)
    kinds |= dict.fromkeys(["day", "score", "loans", "defaults"], sa.Integer)
    kinds |= dict.fromkeys(["probability", "cutoff"], sa.Double)
    columns = [
        sa.Column(name, kind, nullable=False, autoincrement=False) for name, kind in kinds.items()
    ]
    op.drop_table("outcome_totals")
    key = sa.PrimaryKeyConstraint(*_KEY_COLUMNS)
    op.create_table("outcome_totals", *columns, key, sqlite_with_rowid=False)
    op.execute(
        f"INSERT INTO outcome_totals SELECT {_KEY}, count(*), sum(defaulted), sum(probability), "
        f"sum(cutoff) FROM outcomes WHERE approved GROUP BY {_KEY}"
    )
