"""Counts of live decisions by day, committed with them, so that monitoring never reads the log."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sqlalchemy as sa

from loanscore.arrays import Array, Floats, kernel
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Decisions
from loanscore.deciding.strategy import APPROVE, DECISIONS
from loanscore.registry.baseline import BINS, Baseline, count_bins
from loanscore.registry.version import Version
from loanscore.schema.fields import CategoryField
from loanscore_app.log import tables
from loanscore_app.log.database import Database

RISK_LEVELS = 96
"""Approvals are counted by their log-odds of default, in eighths from -9 up."""
_score_edges = lru_cache(maxsize=8)(Baseline.score_edges)


@dataclass(frozen=True)
class Tally:
    version: str
    model: str
    day: int
    counts: Array
    """A row of BINS for each input, one for the score, and one that begins with the decisions."""
    sums: Floats
    """Pairs of a count and a sum: of each input's amounts, of the log-odds, and of the approved
    probabilities at each of RISK_LEVELS.
    """


def tally(decider: Decider, day: int, decisions: Decisions) -> Tally:
    baseline, scores = decider.version.baseline, decisions.scores
    if decisions.applications.errors:
        scores = scores.take(~decisions.applications.failed)
    counts = [
        count_bins(scores.X, baseline.edges),
        count_bins(scores.probability.reshape(-1, 1), _score_edges(baseline, decider.name)),
        np.bincount(scores.decision, minlength=BINS)[None],
    ]
    rules = _amount_rules(decider.version)
    sums = _sums(scores.X, rules, scores.log_odds, scores.probability, scores.decision)
    return Tally(decider.version.name, decider.name, day, np.concatenate(counts), sums)


def mean_amounts(version: Version, X: Floats) -> Floats:
    """Each input's mean, worked out as a tally's sums would give it."""
    none = np.zeros(len(X))
    counts, sums = _sums(X, _amount_rules(version), none, none, none.astype(np.int64))[
        : X.shape[1]
    ].T
    return np.asarray(sums / np.maximum(counts, 1))


@lru_cache(maxsize=4)
def _amount_rules(version: Version) -> Floats:
    """For each input, the largest size that is added up, and then the codes that are left out.

    Without the first, one mistyped amount would be taken for a drift of them all.
    """
    fields = version.schema.fields
    rules = np.full((len(fields), 1 + max(len(getattr(f, "codes", ())) for f in fields)), np.nan)
    for rule, field in zip(rules, fields, strict=True):
        most = 0.0 if isinstance(field, CategoryField) else 20 * max(-field.low, field.high)
        codes = getattr(field, "codes", ())
        rule[: 1 + len(codes)] = most, *codes
    return rules


@kernel
def _sums(
    X: Floats, rules: Floats, log_odds: Floats, probability: Floats, decision: Array
) -> Floats:
    width = X.shape[1]
    sums = np.zeros((width + 1 + RISK_LEVELS, 2))
    for row in range(len(X)):
        for column in range(width):
            value, most = X[row, column], rules[column, 0]
            counted = value == value
            for code in range(1, rules.shape[1]):
                counted &= value != rules[column, code]
            if counted:
                sums[column, 0] += 1
                sums[column, 1] += min(max(value, -most), most)
        sums[width, 0] += 1
        sums[width, 1] += log_odds[row]
        if decision[row] == APPROVE:
            level = width + 1 + min(max(int(8 * (log_odds[row] + 9)), 0), RISK_LEVELS - 1)
            sums[level, 0] += 1
            sums[level, 1] += probability[row]
    return sums


class Totals:
    """This worker's running totals. Only its writer thread uses them."""

    def __init__(self, database: Database) -> None:
        self._upsert = database.upsert(tables.tallies)
        self._day, self._writer = 0, ""
        self._totals: dict[tuple[str, str], tuple[Array, Floats]] = {}
        self._pending: dict[tuple[str, str], tuple[Array, Floats]] = {}

    def add(self, connection: sa.Connection, tallies: Sequence[Tally]) -> None:
        """Add tallies of one day, and write the totals. Call `committed` or `abandoned` next."""
        self._pending = {}
        if tallies and tallies[0].day != self._day:
            # Counting starts again from zero. It does so under a new writer's name, or it would
            # overwrite the totals that this worker has stored already.
            self._day, self._writer, self._totals = tallies[0].day, secrets.token_hex(8), {}
        for new in tallies:
            key = (new.version, new.model)
            counts, sums = self._pending.get(key) or self._totals.get(key) or (0, 0.0)
            self._pending[key] = counts + new.counts, sums + new.sums
        for (version, model), (counts, sums) in self._pending.items():
            row = {"version": version, "model": model, "day": self._day, "writer": self._writer}
            row |= zip(DECISIONS, counts[-1].tolist(), strict=False)
            packed = {
                "bins": counts[:-1].astype("<u4").tobytes(),
                "sums": sums.astype("<f8").tobytes(),
            }
            connection.execute(self._upsert, row | packed)

    def committed(self) -> None:
        self._totals |= self._pending
        self._pending = {}

    def abandoned(self) -> None:
        """A failed commit may still have landed, so the next one counts afresh in new rows."""
        self._day, self._pending = 0, {}


def unpack(bins: bytes, sums: bytes | None) -> tuple[Array, Floats]:
    """A stored row's counts, and its sums, which are 0 if it is from before they were kept."""
    counts = np.frombuffer(bins, "<u4").reshape(-1, BINS).astype(np.int64)
    if not sums:
        return counts, np.zeros((len(counts) + RISK_LEVELS, 2))
    return counts, np.frombuffer(sums, "<f8").reshape(-1, 2)
