"""How far live applications, and their scores, have moved from what training saw."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
import sqlalchemy as sa

from loanscore.arrays import Array, Floats
from loanscore.deciding.decider import Decider
from loanscore.deciding.strategy import DECISIONS
from loanscore.errors import LoanscoreError
from loanscore.registry.baseline import count_bins
from loanscore.registry.version import Version
from loanscore.schema.dates import iso_date
from loanscore.statistics import psi, psi_limit
from loanscore_app.log.tables import tallies
from loanscore_app.log.tallies import unpack
from loanscore_app.monitoring.figures import Alarm, DecisionCounts, Drift, PeriodDrift
from loanscore_app.monitoring.movements import input_movement, score_movement
from loanscore_app.monitoring.periods import period_start, periods_back

LARGE = 0.10
FALSE_ALARMS = 0.001
"""The chance that a clean period has any significant series. It is shared among the series."""
LEAST_ROWS = 100
"""Below this, PSI is too far from its chi-squared law to raise an alarm on."""
PERIODS = 26


@dataclass
class Period:
    """One version's tallies, added up. See `Tally` for the arrays."""

    start: int
    bins: Array
    sums: Floats
    decided: Counter[str] = field(default_factory=Counter)


def periods_of(
    connection: sa.Connection, version: str, model: str | None, period: str, today: int
) -> list[Period]:
    """Oldest first. With no model they are of all, which share their inputs' bins."""
    chosen = [
        tallies.c.version == version,
        tallies.c.day >= periods_back(today, period, PERIODS - 1),
    ]
    chosen += [tallies.c.model == model] if model else []
    found: dict[int, Period] = {}
    for row in connection.execute(sa.select(tallies).where(*chosen)).mappings():
        start, (bins, sums) = period_start(row["day"], period), unpack(row["bins"], row["sums"])
        total = found.setdefault(start, Period(start, 0 * bins, 0 * sums))
        total.bins += bins
        total.sums += sums
        total.decided.update({name: row[name] for name in DECISIONS})
    return [found[start] for start in sorted(found) if found[start].decided.total()]


def shares(counts: Counter[str]) -> DecisionCounts:
    total = counts.total()
    return {
        "decisions": total,
        "counts": {name: counts[name] for name in DECISIONS},
        "shares": {name: counts[name] / total if total else None for name in DECISIONS},
    }


def period_drift(live: Decider, period: Period) -> PeriodDrift:
    version, names = live.version, live.version.schema.names
    return {
        "start": iso_date(period.start),
        **shares(period.decided),
        "judged": period.decided.total() >= LEAST_ROWS,
        "score": _judged(tested_scores(live), period, len(names)),
        "inputs": {
            name: _judged(version.baseline.counts[at], period, at)
            for at, name in enumerate(names)
            if name != live.version.schema.loan_date
        },
    }


def tested_scores(live: Decider) -> Array:
    baseline = live.version.baseline
    tested = baseline.expected(live.name).reshape(-1, 1).copy()
    return np.asarray(count_bins(tested, baseline.score_edges(live.name))[0])


def _judged(expected: Array, period: Period, at: int) -> Drift:
    actual = period.bins[at]
    value = psi(expected, actual)
    limit = max(LARGE, psi_limit(expected, actual, FALSE_ALARMS / len(period.bins)))
    return {
        "psi": value,
        "limit": limit,
        "alarm": bool(value >= limit and actual.sum() >= LEAST_ROWS),
    }


def _alarmed(expected: Array, periods: list[Period], at: int) -> list[Period]:
    """The latest run of periods with an alarm, newest first, if it reaches one of the last two.

    The last may have only just begun. Periods with too few decisions to judge break no run.
    """

    def alarm(period: Period) -> bool:
        return _judged(expected, period, at)["alarm"]

    for end in range(len(periods), max(len(periods) - 2, 0), -1):
        if alarm(periods[end - 1]):
            judged = [period for period in periods[:end] if period.decided.total() >= LEAST_ROWS]
            return list(takewhile(alarm, reversed(judged)))
    return []


def score_alarms(live: Decider, periods: list[Period]) -> list[Alarm]:
    expected, at = tested_scores(live), len(live.version.schema.names)
    if not (run := _alarmed(expected, periods, at)):
        return []
    moved = score_movement(live, expected, run[0].bins[at], run[0].sums[at])
    return [
        moved.alarm(
            "score_drift", "score", live.version.name, run[-1].start, _judged(expected, run[0], at)
        )
    ]


def input_alarms(
    connection: sa.Connection,
    live: Decider,
    load: Callable[[str], Version],
    period: str,
    today: int,
) -> list[Alarm]:
    """Until the live version has decisions enough to judge, those of the one before it stand."""
    version, periods = live.version, periods_of(connection, live.version.name, None, period, today)
    if all(part.decided.total() < LEAST_ROWS for part in periods[-2:]):
        decided = sa.func.sum(tallies.c.approve + tallies.c.decline + tallies.c.refer)
        recent = sa.select(tallies.c.version).where(
            tallies.c.day >= periods_back(today, period, 1), tallies.c.version != version.name
        )
        busy = recent.group_by(tallies.c.version).having(decided >= LEAST_ROWS)
        latest = busy.order_by(sa.func.max(tallies.c.day).desc(), tallies.c.version.desc())
        with suppress(LoanscoreError):
            if name := connection.scalar(latest.limit(1)):
                version, periods = load(name), periods_of(connection, name, None, period, today)
    alarms = []
    for at, (name, expected) in enumerate(
        zip(version.schema.names, version.baseline.counts, strict=True)
    ):
        scored = name in live.version.schema.names and name != version.schema.loan_date
        if scored and (run := _alarmed(expected, periods, at)):
            moved = input_movement(version, at, run[0].bins[at], run[0].sums[at])
            alarms.append(
                moved.alarm(
                    "input_drift", name, version.name, run[-1].start, _judged(expected, run[0], at)
                )
            )
    return alarms
