"""Counts of live decisions by day, committed with them, so that monitoring never reads the log."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sqlalchemy as sa

from loanscore.arrays import Array
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Decisions
from loanscore.deciding.strategy import DECISIONS
from loanscore.registry.baseline import BINS, Baseline, count_bins
from loanscore_app.log import tables
from loanscore_app.log.database import Database

_score_edges = lru_cache(maxsize=8)(Baseline.score_edges)


@dataclass(frozen=True)
class Tally:
    version: str
    model: str
    day: int
    counts: Array
    """A row of BINS for each input, one for the score, and one that begins with the decisions."""


def tally(decider: Decider, day: int, decisions: Decisions) -> Tally:
    baseline, scores = decider.version.baseline, decisions.scores
    made = ~decisions.applications.failed if decisions.applications.errors else slice(None)
    X, probability = scores.X[made], scores.probability[made]
    counts = [
        count_bins(X, baseline.edges),
        count_bins(probability.reshape(-1, 1), _score_edges(baseline, decider.name)),
        np.bincount(scores.decision[made], minlength=BINS)[None],
    ]
    return Tally(decider.version.name, decider.name, day, np.concatenate(counts))


class Totals:
    """This worker's running totals. Only its writer thread uses them."""

    def __init__(self, database: Database) -> None:
        self._upsert = database.upsert(tables.tallies)
        self._day, self._writer = 0, ""
        self._totals: dict[tuple[str, str], Array] = {}
        self._pending: dict[tuple[str, str], Array] = {}

    def add(self, connection: sa.Connection, tallies: Sequence[Tally]) -> None:
        """Add tallies of one day, and write the totals. Call `committed` or `abandoned` next."""
        self._pending = {}
        if tallies and tallies[0].day != self._day:
            # Counting starts again from zero. It does so under a new writer's name, or it would
            # overwrite the totals that this worker has stored already.
            self._day, self._writer, self._totals = tallies[0].day, secrets.token_hex(8), {}
        for new in tallies:
            key = (new.version, new.model)
            self._pending[key] = self._pending.get(key, self._totals.get(key, 0)) + new.counts
        for (version, model), counts in self._pending.items():
            row = {"version": version, "model": model, "day": self._day, "writer": self._writer}
            row |= zip(DECISIONS, counts[-1].tolist(), strict=False)
            connection.execute(self._upsert, row | {"bins": counts[:-1].astype("<u4").tobytes()})

    def committed(self) -> None:
        self._totals |= self._pending
        self._pending = {}

    def abandoned(self) -> None:
        """A failed commit may still have landed, so the next one counts afresh in new rows."""
        self._day, self._pending = 0, {}


def unpack_bins(stored: bytes) -> Array:
    return np.frombuffer(stored, "<u4").reshape(-1, BINS).astype(np.int64)
