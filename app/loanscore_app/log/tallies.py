"""Counts of live decisions by day, committed with them, so that monitoring never reads the log."""

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import sqlalchemy as sa

from loanscore.arrays import Array, Floats, kernel, padded
from loanscore.deciding.decider import Decider
from loanscore.schema.fields import CategoryField, Field
from loanscore.strategy.strategy import APPROVE, DECISIONS
from loanscore.version.baseline import BINS, count_bins
from loanscore.version.profiles import codes_of, itemised_values
from loanscore_app.log import tables
from loanscore_app.log.database import Database
from loanscore_app.log.prepared import Prepared
from loanscore_app.log.shares import Share
from loanscore_app.log.superseded_totals import SupersededKey, add_superseded

RISK_LEVELS = 96
"""Approvals are counted by their log-odds of default, in eighths from -9 up."""
_LEAST_LOG_ODDS = -9
_LEVELS_PER_UNIT = 8
_MOST_TIMES_LARGEST = 20
"""A value is added up as at most so many times the largest that training saw."""
_KINDS = len(DECISIONS)


class Source(NamedTuple):
    """What made some decisions. Each source is counted in a row of its own."""

    product: str
    version: str
    model: str
    began: int
    """When its decider first decided, in nanoseconds. Every promotion makes a new decider."""
    test: str
    arm: str


@dataclass(frozen=True)
class Tally:
    """The counts of some decisions that are about to be logged. `Counted` describes the arrays."""

    source: Source
    day: int
    counts: Array
    """The arrays `decided`, `bins` and `itemised`, flattened and joined in that order."""
    sums: Floats


@dataclass(frozen=True)
class Counted:
    """Stored tallies of one version, added up."""

    decided: Array
    """The number of each of DECISIONS."""
    bins: Array
    """A row of BINS for each input, and a last one for the score."""
    itemised: Array
    """The counts of each input's `itemised_values` in turn. It is empty if any tally had none."""
    sums: Floats
    """Pairs of a count and a sum: of each input's amounts, of the log-odds, and of the approved
    probabilities at each of RISK_LEVELS. Tallies from before 0.2.0 add nothing to these.
    """

    @property
    def decisions(self) -> int:
        return int(self.decided.sum())

    @property
    def all_summed(self) -> bool:
        """Whether `sums` covers every decision."""
        scores_summed = self.sums[len(self.bins) - 1, 0]
        return bool(scores_summed == self.decisions)

    def __add__(self, other: "Counted") -> "Counted":
        alike = len(self.itemised) == len(other.itemised)
        return Counted(
            decided=self.decided + other.decided,
            bins=self.bins + other.bins,
            itemised=self.itemised + other.itemised if alike else self.itemised[:0],
            sums=self.sums + other.sums,
        )


class _Plan:
    """How one decider's decisions are counted."""

    def __init__(self, decider: Decider) -> None:
        version = decider.version
        self.began = time.time_ns()
        self.score_edges = version.baseline.score_edges(decider.name)
        self.caps = np.array([_cap_of(field) for field in version.schema.fields], np.float64)
        self.codes = padded([codes_of(field) for field in version.schema.fields], np.nan)
        # With no profiles, there would be nothing to compare itemised counts with.
        fields = version.schema.fields if version.profiles else ()
        values = [itemised_values(field) for field in fields]
        self.values = np.array([value for own in values for value in own], np.float64)
        self.value_bounds = np.cumsum([0, *map(len, values)])


_plans: WeakKeyDictionary[Decider, _Plan] = WeakKeyDictionary()


def tally(share: Share, day: int, product: str) -> Tally:
    decider, decisions = share.decider, share.decisions
    plan = _plans.get(decider) or _plans.setdefault(decider, _Plan(decider))
    version, judgement = decider.version, decisions.judgement
    if decisions.applications.errors:
        judgement = judgement.take(~decisions.applications.failed)
    assessed = judgement.assessment
    counts = _counts(
        assessed.X,
        assessed.probability.reshape(-1, 1),
        judgement.decision,
        version.baseline.edges,
        plan.score_edges,
        plan.values,
        plan.value_bounds,
    )
    sums = _sums(
        assessed.X,
        plan.caps,
        plan.codes,
        assessed.log_odds,
        assessed.probability,
        judgement.decision,
    )
    source = Source(product, version.name, decider.name, plan.began, *share.test_and_arm)
    return Tally(source, day, counts, sums)


def _cap_of(field: Field) -> float:
    """Without a cap, one mistyped value would be taken for a drift of the whole input."""
    if isinstance(field, CategoryField):
        return 0.0
    return _MOST_TIMES_LARGEST * field.seen.largest_size


@kernel
def _counts(
    X: Floats,
    probability: Floats,
    decision: Array,
    edges: Floats,
    score_edges: Floats,
    values: Floats,
    value_bounds: Array,
) -> Array:
    """A tally's counts. `probability` has one column.

    Input c's itemised values ascend in `values`, from `value_bounds[c]` to `value_bounds[c + 1]`.
    """
    decided = np.zeros(_KINDS, np.int64)
    for kind in decision:
        decided[kind] += 1
    itemised = np.zeros(len(values), np.int64)
    for column in range(len(value_bounds) - 1):
        first, end = value_bounds[column], value_bounds[column + 1]
        if first == end:
            continue
        own = values[first:end]
        for value in X[:, column]:
            place = np.searchsorted(own, value)
            if place < len(own) and own[place] == value:
                itemised[first + place] += 1
    input_bins = count_bins(X, edges).ravel()
    score_bins = count_bins(probability, score_edges).ravel()
    return np.concatenate((decided, input_bins, score_bins, itemised))


@kernel
def _sums(
    X: Floats, caps: Floats, codes: Floats, log_odds: Floats, probability: Floats, decision: Array
) -> Floats:
    """A tally's sums: rows of a count and a total, in three parts that are stored as one array.

    `codes` has a row of bureau codes for each input, padded with NaN. Those are not added up.
    """
    input_count = X.shape[1]
    sums = np.zeros((input_count + 1 + RISK_LEVELS, 2))
    of_inputs = sums[:input_count]
    of_log_odds = sums[input_count]
    of_approvals = sums[input_count + 1 :]
    for row in range(len(X)):
        for column in range(input_count):
            value = X[row, column]
            is_quantity = not np.isnan(value)
            for place in range(codes.shape[1]):
                is_quantity &= value != codes[column, place]
            if is_quantity:
                of_inputs[column, 0] += 1
                of_inputs[column, 1] += min(max(value, -caps[column]), caps[column])
        of_log_odds[0] += 1
        of_log_odds[1] += log_odds[row]
        if decision[row] == APPROVE:
            level = int(_LEVELS_PER_UNIT * (log_odds[row] - _LEAST_LOG_ODDS))
            level = min(max(level, 0), RISK_LEVELS - 1)
            of_approvals[level, 0] += 1
            of_approvals[level, 1] += probability[row]
    return sums


@Prepared
def _storing(database: Database) -> Any:
    return database.upsert(tables.tallies)


class Totals:
    """This worker's running totals. Only its writer thread uses them.

    Each decider has its own row for the day, so a rollback never adds to the counts from before
    the promotion. The row's `writer` begins with the decider's time, which puts the rows in order.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._day, self._writer = 0, ""
        self._numbers: dict[Source, int] = {}
        """It keeps apart the rows of one decider, which may decide both in a test and outside."""
        self._totals: dict[Source, tuple[Array, Floats]] = {}
        self._pending: dict[Source, tuple[Array, Floats]] = {}

    def add(
        self,
        connection: sa.Connection,
        tallies: Sequence[Tally],
        superseded: Mapping[SupersededKey, int],
    ) -> None:
        """Add tallies of one day, and write the totals. Call `committed` or `abandoned` next."""
        self._pending = {}
        if tallies and tallies[0].day != self._day:
            # Counting starts again from zero. It does so under a new writer's name, or it would
            # overwrite the totals that this worker has stored already.
            self._day, self._writer, self._totals = tallies[0].day, secrets.token_hex(8), {}
        for new in tallies:
            source = new.source
            counts, sums = self._pending.get(source) or self._totals.get(source) or (0, 0.0)
            self._pending[source] = counts + new.counts, sums + new.sums
        rows = []
        for source, (counts, sums) in self._pending.items():
            number = self._numbers.setdefault(source, len(self._numbers))
            row = {
                "product": source.product,
                "version": source.version,
                "model": source.model,
                "test": source.test,
                "arm": source.arm,
                "day": self._day,
                "writer": f"{source.began}-{self._writer}.{number}",
                "bins": counts[_KINDS:].astype("<u4").tobytes(),
                "sums": sums.astype("<f8").tobytes(),
            }
            row |= zip(DECISIONS, counts[:_KINDS].tolist(), strict=True)
            rows.append(row)
        _storing.run_for_each(self._database, connection, rows)
        add_superseded(self._database, connection, superseded, self._writer)

    def committed(self) -> None:
        self._totals |= self._pending
        self._pending = {}

    def abandoned(self) -> None:
        """A failed commit may still have landed, so the next one counts afresh in new rows."""
        self._day, self._pending = 0, {}


def chronology(row: sa.Row[Any]) -> tuple[int, int, str, str]:
    """A key that sorts stored rows in the order in which they were counted.

    Rows from before 0.3.0 have no time. Within a day they come first, the oldest version leading.
    """
    began, _, _ = row.writer.rpartition("-")
    return row.day, int(began or 0), row.version, row.model


def unpack(row: sa.Row[Any]) -> Counted:
    """Read a stored row. Its column `bins` holds the bins, and then any itemised counts."""
    counts = np.frombuffer(row.bins, "<u4").astype(np.int64)
    if row.sums:
        sums = np.frombuffer(row.sums, "<f8").reshape(-1, 2)
    else:
        sums = np.zeros((len(counts) // BINS + RISK_LEVELS, 2))
    binned = (len(sums) - RISK_LEVELS) * BINS
    return Counted(
        decided=np.array([getattr(row, name) for name in DECISIONS]),
        bins=counts[:binned].reshape(-1, BINS),
        itemised=counts[binned:],
        sums=sums,
    )
