"""Decide many applications at once, and hold the answers until they are logged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.decisions.entries import CHUNK_ROWS, DAY, Entry, entry_id, iso_time, new_stem
from app.decisions.tallies import Tally, tally
from loanscore.answers import answer_table, as_records, constant, failures
from loanscore.decider import Decider
from loanscore.names import match_names
from loanscore.schema.schema import Applications
from loanscore.tables.sheet import Sheet

_ROW_SUFFIXES = pa.array([f"-{row}" for row in range(CHUNK_ROWS)])


@dataclass
class Batch:
    decider: Decider
    caller: str
    at: int
    trial: bool = False
    reasons: bool = False
    log_fields: Sequence[str] = ()

    tallies: list[Tally] = field(default_factory=list)
    _chunks: list[tuple[partial[Entry], list[str]]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.stem = new_stem(self.at)

    def chunks(self) -> Iterator[tuple[Entry, list[str]]]:
        """Each is packed only when its turn comes, which leaves gaps for other workers' commits."""
        return ((pack(), applicants) for pack, applicants in self._chunks)

    def add_sheet(self, sheet: Sheet, applications: Applications) -> pa.Table:
        """Add a block of a table, and return its answers."""
        answers, inputs = self._decide(applications), applications.inputs
        assert inputs is not None
        spare = [name for name in self.log_fields if name not in inputs.column_names]
        for name, found in match_names(spare, sheet.table.column_names).items():
            inputs = inputs.append_column(name, sheet.table[found])
        table = answers.append_column("inputs", inputs.to_struct_array())
        if applications.errors:  # No decision was made, so nothing of the applicant is kept.
            kept = pa.array(np.arange(len(table)), mask=failures(applications))
            table = table.set_column(table.num_columns - 1, "inputs", table["inputs"].take(kept))
        for start in range(0, max(len(table), 1), CHUNK_ROWS):
            chunk = table[start : start + CHUNK_ROWS]
            pack = partial(
                Entry.of_table, self._next_id(), self.caller, chunk, applications.notations
            )
            self._chunks.append((pack, pc.unique(chunk["id"]).drop_null().to_pylist()))
        return answers

    def add_items(self, items: Sequence[Any]) -> list[dict[str, Any]]:
        """Add up to CHUNK_ROWS JSON objects, and return their answers."""
        applications, sent = self.decider.schema.parse_many(items)
        answers, records = as_records(self._decide(applications)), []
        for answer, extra, item in zip(answers, sent, items, strict=True):
            answer["id"] = extra["id"]
            if extra["inputs"] is not None:
                extra["inputs"] |= {name: item[name] for name in self.log_fields if name in item}
            records.append(answer | extra if extra["inputs"] else answer)
        entry = Entry.of_records(self._next_id(), self.caller, records)
        applicants = {str(answer["id"]) for answer in answers if answer["id"] is not None}
        self._chunks.append((partial(lambda: entry), sorted(applicants)))
        return answers

    def _next_id(self, ahead: int = 0) -> str:
        return entry_id(self.stem, len(self._chunks) + ahead)

    def _decide(self, applications: Applications) -> pa.Table:
        scores, failed = self.decider.decide(applications.X), failures(applications)
        table = answer_table(self.decider, applications, scores, reasons=self.reasons)
        chunk, row = np.divmod(np.arange(len(table)), CHUNK_ROWS)
        chunk_ids = pa.array([self._next_id(at) for at in range(len(table) // CHUNK_ROWS + 1)])
        parts = chunk_ids.take(pa.array(chunk, mask=failed)), _ROW_SUFFIXES.take(row)
        table = table.add_column(0, "decision_id", pc.binary_join_element_wise(*parts, ""))
        table = table.add_column(2, "decided_at", constant(iso_time(self.at), failed))
        if self.trial:
            table = table.add_column(table.num_columns - 1, "trial", constant(True, failed))
        else:
            sound = ~failed if applications.errors else slice(None)
            counted = (applications.X[sound], scores.probability[sound], scores.decision[sound])
            new = tally(self.decider, self.at // DAY, *counted)
            if self.tallies:
                self.tallies[0].counts[:] += new.counts
            else:
                self.tallies.append(new)
        return table
