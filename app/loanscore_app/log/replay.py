"""Score many logged decisions again at once. Only those that differ are looked at singly."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.schema.applications import Applications
from loanscore_app.errors import DamagedEntry
from loanscore_app.log.encodings import TableRows
from loanscore_app.log.entries import Entry
from loanscore_app.log.logged import TERMS, TOLERANCE, DeciderOf, Logged, MadeBy, decided_again
from loanscore_app.log.portions import RECORDS_AT_ONCE
from loanscore_app.log.records import ReplayedRecord, records_in

_DECISIONS_AT_ONCE = 1000


class Replayed(NamedTuple):
    decisions: int
    differing: list[ReplayedRecord]
    """Today's answers to those that do not agree with the log."""


def replay(
    entries: Iterable[Entry], decider_of: DeciderOf, damaged: list[DamagedEntry]
) -> Iterator[Replayed]:
    """Replay the entries a part at a time. Those that cannot be read are added to `damaged`."""
    waiting: dict[MadeBy, list[Logged]] = defaultdict(list)
    records_waiting = 0
    for entry in entries:
        try:
            if agreeing := _count_if_table_agrees(entry, decider_of):
                yield Replayed(agreeing, differing=[])
                continue
            records = entry.records()
        except DamagedEntry as error:
            damaged.append(error)
            continue
        # Single decisions are gathered from many entries, so that they share a call of the model.
        for record in records:
            if "decision_id" in record:
                logged = Logged(entry, record)
                waiting[logged.made_by].append(logged)
                records_waiting += records_in(record)
        decisions_waiting = sum(map(len, waiting.values()))
        if decisions_waiting >= _DECISIONS_AT_ONCE or records_waiting >= RECORDS_AT_ONCE:
            yield from _replay_waiting(waiting, decider_of)
            waiting.clear()
            records_waiting = 0
    yield from _replay_waiting(waiting, decider_of)


def _replay_waiting(
    waiting: dict[MadeBy, list[Logged]], decider_of: DeciderOf
) -> Iterator[Replayed]:
    for made_by, decisions in waiting.items():
        decider = decider_of(made_by)
        answers = decided_again(decisions, decider)
        differing = [
            logged.replayed(decider)
            for logged, answer in zip(decisions, answers, strict=True)
            if not logged.verdict(answer)["agrees"]
        ]
        yield Replayed(len(decisions), differing)


def _count_if_table_agrees(entry: Entry, decider_of: DeciderOf) -> int:
    """A shortcut that compares whole columns, with no record made for each row.

    It gives the number of the entry's decisions if they all agree. It gives 0 if any does not, or
    if the entry is not one that can be replayed in this way.
    """
    if not isinstance(entry.rows, TableRows) or "parsed" not in entry.rows.table.column_names:
        return 0
    logged = entry.rows.table
    if "arm" in logged.column_names or "held" in logged.column_names:
        return 0
    if logged["decision_id"].null_count:
        logged = logged.filter(logged["decision_id"].is_valid())
    if not len(logged):
        return 0

    # Outside a test, all the rows of a batch were made by the same version and strategy.
    naming_the_maker = [name for name in MadeBy._fields if name in logged.column_names]
    first = Logged(entry, logged[:1].select(naming_the_maker).to_pylist()[0])
    decider = decider_of(first.made_by)
    if decider.needs_records or (first.is_from_before_editions and not decider.strategy.bare):
        return 0

    X = np.array(logged["parsed"].combine_chunks().flatten()).reshape(len(logged), -1)
    applications = Applications(X, ids=pa.nulls(len(X), pa.string()), inputs=[], errors={})
    return len(X) if _tables_agree(logged, decider.decide(applications).table()) else 0


def _tables_agree(logged: pa.Table, today: pa.Table) -> bool:
    for name in (*TERMS, "offer", "score"):
        if (name in logged.column_names) != (name in today.column_names):
            return False
        if name in logged.column_names and not logged[name].equals(today[name]):
            return False
    differences = pc.abs(pc.subtract(today["probability"], logged["probability"]))
    return bool(pc.max(differences).as_py() < TOLERANCE)
