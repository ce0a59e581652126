"""Totals of approved loans' outcomes, so that monitoring need not read them all.

Triggers keep the totals, whoever writes an outcome: a report, a purge or an older replica.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_KEY = "version, model, day, score"
_ADD = f"""
    INSERT INTO outcome_totals
    SELECT new.version, new.model, new.day, new.score, 1, new.defaulted, new.probability, new.cutoff
    WHERE new.approved
    ON CONFLICT ({_KEY}) DO UPDATE SET
        loans = outcome_totals.loans + 1,
        defaults = outcome_totals.defaults + excluded.defaults,
        probability = outcome_totals.probability + excluded.probability,
        cutoff = outcome_totals.cutoff + excluded.cutoff;
"""
_OLD = f"old.approved AND ({_KEY}) = (old.version, old.model, old.day, old.score)"
_TAKE = f"""
    DELETE FROM outcome_totals WHERE {_OLD} AND loans = 1;
    UPDATE outcome_totals SET
        loans = loans - 1,
        defaults = defaults - old.defaulted,
        probability = probability - old.probability,
        cutoff = cutoff - old.cutoff
    WHERE {_OLD};
"""


def upgrade() -> None:
    key: dict[str, Any] = {"version": _NAME, "model": _NAME, "day": sa.Integer, "score": sa.Integer}
    sums = {
        "loans": sa.Integer,
        "defaults": sa.Integer,
        "probability": sa.Double,
        "cutoff": sa.Double,
    }
    columns = [
        sa.Column(name, kind, nullable=False, autoincrement=False)
        for name, kind in (key | sums).items()
    ]
    op.create_table(
        "outcome_totals", *columns, sa.PrimaryKeyConstraint(*key), sqlite_with_rowid=False
    )
    postgresql = op.get_context().dialect.name == "postgresql"
    for event, body in {"insert": _ADD, "update": _TAKE + _ADD, "delete": _TAKE}.items():
        name, when = f"total_outcome_{event}", f"AFTER {event} ON outcomes FOR EACH ROW"
        if postgresql:
            _function_trigger(name, when, body)
        else:
            op.execute(f"CREATE TRIGGER {name} {when} BEGIN {body} END")
    if postgresql:  # Writers take turns, or two could each hold a total that the other needs.
        when = "BEFORE INSERT OR UPDATE OR DELETE ON outcomes FOR EACH STATEMENT"
        _function_trigger("queue_for_totals", when, "PERFORM pg_advisory_xact_lock(7012);")
    op.execute(
        f"INSERT INTO outcome_totals SELECT {_KEY}, count(*), sum(defaulted), sum(probability), "
        f"sum(cutoff) FROM outcomes WHERE approved GROUP BY {_KEY}"
    )


def _function_trigger(name: str, when: str, body: str) -> None:
    op.execute(
        f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN {body} RETURN NULL; END $$"
    )
    op.execute(f"CREATE TRIGGER {name} {when} EXECUTE FUNCTION {name}()")
