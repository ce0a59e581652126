"""Score many logged decisions again at once. Only those that differ are looked at singly."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Record
from loanscore.schema.applications import Applications
from loanscore_app.errors import DamagedEntry
from loanscore_app.log.encodings import TableRows
from loanscore_app.log.entries import Entry
from loanscore_app.log.lookup import TERMS, TOLERANCE, Logged, MadeBy


def replay(
    entries: Iterable[Entry], decider_of: Callable[[MadeBy], Decider], damaged: list[DamagedEntry]
) -> Iterator[tuple[int, list[Record]]]:
    """Part by part: how many were replayed, and the new answers of those that differ."""
    waiting: dict[MadeBy, list[Logged]] = defaultdict(list)
    for entry in entries:
        try:
            if count := _agreeing_rows(entry, decider_of):
                yield count, []
                continue
            for record in entry.records():
                if "decision_id" in record:
                    waiting[(logged := Logged(entry, record)).made_by].append(logged)
        except DamagedEntry as error:
            damaged.append(error)
        if sum(map(len, waiting.values())) >= 1000:
            yield from (_differing(some, decider_of(by)) for by, some in waiting.items())
            waiting.clear()
    yield from (_differing(some, decider_of(by)) for by, some in waiting.items())


def _differing(decisions: list[Logged], decider: Decider) -> tuple[int, list[Record]]:
    X = np.array([logged.parsed(decider.schema) for logged in decisions], np.float64)
    answers = decider.decide(Applications(X, [None] * len(X), [], {})).records()
    pairs = zip(decisions, answers, strict=True)
    differing = [logged for logged, answer in pairs if not logged.verdict(answer)["agrees"]]
    return len(X), [logged.replayed(decider) for logged in differing]


def _agreeing_rows(entry: Entry, decider_of: Callable[[MadeBy], Decider]) -> int:
    """The number of a table's decisions if all agree, and otherwise 0."""
    if not isinstance(entry.rows, TableRows):
        return 0
    table = entry.rows.table
    table = (
        table.filter(table["decision_id"].is_valid()) if table["decision_id"].null_count else table
    )
    if "parsed" not in table.column_names or not len(table):
        return 0
    first = table[:1].select([n for n in MadeBy._fields if n in table.column_names]).to_pylist()[0]
    logged = Logged(entry, first)
    decider = decider_of(logged.made_by)
    if logged.is_of_earlier_edition and not decider.strategy.bare:
        return 0
    X = np.array(table["parsed"].combine_chunks().flatten()).reshape(len(table), -1)
    ids = pa.nulls(len(X), pa.string())
    new = decider.decide(Applications(X, ids, [], {})).table()
    with suppress(KeyError):  # One has a term that the other lacks.
        terms = [
            n for n in (*TERMS, "offer", "score") if n in {*new.column_names, *table.column_names}
        ]
        gap = pc.max(pc.abs(pc.subtract(new["probability"], table["probability"]))).as_py()
        if gap < TOLERANCE and all(new[name].equals(table[name]) for name in terms):
            return len(X)
    return 0
