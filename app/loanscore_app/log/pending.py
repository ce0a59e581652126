"""Decisions that have been given their ids and their time, and wait to be logged."""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.deciding.answer_columns import LazyColumn
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Decisions
from loanscore.deciding.strategy import REFER
from loanscore.schema.identifiers import id_key
from loanscore_app.log.entries import CHUNK_ROWS, DAY, Answers, Entry, entry_id, iso_time, time_of
from loanscore_app.log.idempotency import IdempotencyKey
from loanscore_app.log.tallies import tally

_ROW_SUFFIXES = pa.array([f"-{row}" for row in range(CHUNK_ROWS)])


class DecisionRequest(NamedTuple):
    """Who asks for decisions, and of which model."""

    decider: Decider
    caller: str
    trial: bool = False
    key: IdempotencyKey | None = None
    reasons: bool = False
    """For every row of a batch, or for a single application if it is declined."""


class Trace(NamedTuple):
    """What is known of one request beyond its applications."""

    request_id: str = ""
    size: int = 0
    """Of its body, in bytes."""


class NewEntry(NamedTuple):
    entry: Entry
    applicants: list[str]
    """The keys of the ids by which it can be found."""
    settled: bool
    """Whether it holds no referral."""


class Pending:
    def __init__(
        self,
        request: DecisionRequest,
        decisions: Decisions,
        stem: str,
        first_chunk: int = 0,
        request_ids: Sequence[str] = ("",),
        keys: Sequence[IdempotencyKey | None] = (),
    ) -> None:
        """Each entry takes CHUNK_ROWS decisions. A batch's later blocks number theirs on.

        `request_ids` has one for each row, or one for all. `keys` are those of single applications
        that share an entry, one for each.
        """
        self._request_ids = request_ids
        at, rows = time_of(stem), len(decisions.probability)
        self.request, self.stem, self._applications = request, stem, decisions.applications
        chunks = range(first_chunk, first_chunk + (-(-rows // CHUNK_ROWS) or 1))
        self.entry_ids = [entry_id(stem, chunk) for chunk in chunks]
        self.tally = None if request.trial else tally(request.decider, at // DAY, decisions)
        stamped = copy(decisions)
        stamped.decision_id = _DecisionIds(self.entry_ids, rows)
        stamped.decided_at, stamped.trial = iso_time(at), request.trial or None
        self.decisions, entry = decisions, self.entry_ids[0]
        self.keyed = [
            (key, f"{entry}-{n}" if rows > 1 else stem) for n, key in enumerate(keys) if key
        ]
        """Each key with what it names: the whole request's stem, or one decision's id."""
        as_json = isinstance(self._applications.inputs, list)
        self.answers: Answers = stamped.records() if as_json else stamped.table()

    def entries(self) -> Iterator[NewEntry]:
        """Each is packed only when it is asked for, so that other commits can go in between.

        A row with an error was given no decision, so its inputs are not kept.
        """
        applications, caller = self._applications, self.request.caller
        for chunk, name in enumerate(self.entry_ids):
            rows = slice(chunk * CHUNK_ROWS, (chunk + 1) * CHUNK_ROWS)
            answers: Any = self.answers[rows]
            inputs, X = applications.inputs[rows], applications.X[rows]
            if isinstance(inputs, list):
                origins = cycle(self._request_ids)
                records = [
                    answer
                    if "error" in answer
                    else answer | {"inputs": sent, "parsed": row, "request_id": origin}
                    for answer, sent, row, origin in zip(
                        answers, inputs, X.tolist(), origins, strict=False
                    )
                ]
                entry, ids = Entry.of_records(name, caller, records), [a["id"] for a in answers]
            else:
                parsed = pa.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1])
                kept = pa.table({"inputs": inputs.to_struct_array(), "parsed": parsed})
                if applications.errors:
                    kept = kept.take(pa.array(np.arange(len(X)), mask=applications.failed[rows]))
                table = answers.append_column("inputs", kept[0]).append_column("parsed", kept[1])
                table = table.append_column("request_id", pa.repeat(self._request_ids[0], len(X)))
                entry, ids = Entry.of_table(name, caller, table), answers["id"].to_pylist()
            settled = (
                self.request.trial or REFER not in self.decisions.scores.decision[rows].tolist()
            )
            yield NewEntry(entry, sorted(filter(None, set(map(id_key, ids)))), settled)


class _DecisionIds(LazyColumn):
    def __init__(self, entry_ids: list[str], rows: int) -> None:
        self._entries, self._rows = entry_ids, rows

    def tolist(self) -> list[str]:
        return [f"{self._entries[n // CHUNK_ROWS]}-{n % CHUNK_ROWS}" for n in range(self._rows)]

    def arrow(self) -> pa.Array:
        chunk, row = np.divmod(np.arange(self._rows), CHUNK_ROWS)
        parts = pa.array(self._entries).take(chunk), _ROW_SUFFIXES.take(row)
        return pc.binary_join_element_wise(*parts, "")
