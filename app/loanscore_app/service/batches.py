"""Decide many applications at once, and hold the answers until they are logged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.deciding.answers import answer_table, constant, failures
from loanscore.deciding.decider import Decider
from loanscore.errors import InvalidApplication
from loanscore.names import match_names
from loanscore.schema.schema import Applications
from loanscore.tables.sheet import Sheet
from loanscore_app.log.entries import CHUNK_ROWS, DAY, Entry, entry_id, iso_time, new_stem
from loanscore_app.log.tallies import Tally, tally
from loanscore_app.service.json_decisions import Sent, Terms, decide_group, with_fields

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
        if applications.errors:  # No decision was made, so the inputs are not kept.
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
        sent = list(map(self._read, items))
        if self.reasons:
            sound = {at: item.row for at, item in enumerate(sent) if item.row is not None}
            X = self.decider.schema.stack(list(sound.values()))
            found = self.decider.reasons_each(X, self.decider.decide(X))
            for at, reasons in zip(sound, found, strict=True):
                sent[at] = sent[at]._replace(more={"reasons": reasons})
        terms = Terms(self.decider, self.trial, self.caller)
        group, answers = decide_group(terms, self._next_id(), self.at, sent)
        self._chunks.append((partial(lambda: group.entry), group.applicants))
        self.tallies += filter(None, [group.counted])
        return answers

    def _read(self, item: Any) -> Sent:
        schema, identifier = self.decider.schema, None
        try:
            identifier = schema.identifier(item) if isinstance(item, dict) else None
            row, inputs = schema.parse_row(item)
        except InvalidApplication as error:
            return Sent(identifier, None, {}, {"error": str(error)})
        return Sent(identifier, row, with_fields(inputs, item, self.log_fields), {})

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
            self.tallies.append(tally(self.decider, self.at // DAY, *counted))
        return table
