"""Counts of the decisions that have been superseded, so that rates can count applications.

Like the tallies that they are taken from, they outlast an erasure or a purge.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from loanscore_app.log.attempts import Attempt, source_code
from loanscore_app.log.database import Database, own
from loanscore_app.log.ids import DAY, entry_of, time_of
from loanscore_app.log.prepared import Prepared
from loanscore_app.log.tables import superseded_totals, tallies


class SupersededKey(NamedTuple):
    """Where a superseded decision was counted when it was made."""

    product: str
    source: str
    day: int
    decision: int


class Superseded(NamedTuple):
    version: str
    model: str
    test: str
    arm: str
    day: int
    decision: int
    decisions: int


def counted_by_key(product: str, attempts: Iterable[Attempt]) -> Counter[SupersededKey]:
    # A batch's attempts lie in few entries, so each entry's day is worked out only once.
    by_entry = Counter((entry_of(one.decision_id), one.source, one.decision) for one in attempts)
    counts: Counter[SupersededKey] = Counter()
    for (entry_id, source, decision), count in by_entry.items():
        counts[SupersededKey(product, source, time_of(entry_id) // DAY, decision)] += count
    return counts


def add_superseded(
    database: Database, connection: sa.Connection, counts: Mapping[SupersededKey, int], writer: str
) -> None:
    """Each `writer` has its own rows, so none waits for another, and copies can be merged."""
    rows = [key._asdict() | {"writer": writer, "decisions": count} for key, count in counts.items()]
    _adding.run_for_each(database, connection, rows)


def superseded_counts(connection: sa.Connection) -> list[Superseded]:
    columns = superseded_totals.c
    groups = (columns.source, columns.day, columns.decision)
    summing = sa.select(*groups, sa.func.sum(columns.decisions)).group_by(*groups)
    totals = connection.execute(summing.where(own(connection, superseded_totals))).all()
    if not totals:
        return []
    naming = sa.select(tallies.c.version, tallies.c.model, tallies.c.test, tallies.c.arm).distinct()
    named = connection.execute(naming.where(own(connection, tallies)))
    sources = {source_code(*row): row for row in named}
    return [
        Superseded(source.version, source.model, source.test, source.arm, day, decision, int(count))
        for code, day, decision, count in totals
        if (source := sources.get(code))
    ]


@Prepared
def _adding(database: Database) -> Any:
    insert = database.insert(superseded_totals)
    total = superseded_totals.c.decisions + insert.excluded.decisions
    key = list(superseded_totals.primary_key)
    return insert.on_conflict_do_update(index_elements=key, set_={"decisions": total})
