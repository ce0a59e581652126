"""How far live applications, and their scores, have moved from what training saw."""

from collections import Counter

import sqlalchemy as sa

from loanscore.arrays import Array
from loanscore.deciding.decider import Decider
from loanscore.deciding.strategy import DECISIONS
from loanscore.registry.baseline import count_bins
from loanscore.schema.dates import iso_date
from loanscore.statistics import psi, psi_limit
from loanscore_app.log.tables import tallies
from loanscore_app.log.tallies import unpack_bins
from loanscore_app.monitoring.figures import Alarm, DecisionCounts, Drift, PeriodDrift
from loanscore_app.monitoring.periods import period_start, periods_back

LARGE = 0.10
FALSE_ALARMS = 0.001
"""The chance that a clean period has any significant series. It is shared among the series."""
LEAST_ROWS = 100
"""Below this, PSI is too far from its chi-squared law to raise an alarm on."""
PERIODS = 26


def drift_by_period(
    connection: sa.Connection, live: Decider, period: str, today: int
) -> list[PeriodDrift]:
    mine = (tallies.c.version == live.version.name) & (tallies.c.model == live.name)
    recent = tallies.c.day >= periods_back(today, period, PERIODS - 1)
    bins: dict[int, Array] = {}
    decided: dict[int, Counter[str]] = {}
    for row in connection.execute(sa.select(tallies).where(mine, recent)).mappings():
        start = period_start(row["day"], period)
        bins[start] = unpack_bins(row["bins"]) + bins.get(start, 0)
        decided.setdefault(start, Counter()).update({name: row[name] for name in DECISIONS})
    baseline = live.version.baseline
    tested = baseline.probabilities[live.name].reshape(-1, 1).copy()
    expected = [*baseline.counts, count_bins(tested, baseline.score_edges(live.name))[0]]
    return [
        _period(live, start, decided[start], expected, bins[start])
        for start in sorted(bins)
        if decided[start].total()
    ]


def shares(counts: Counter[str]) -> DecisionCounts:
    total = counts.total()
    return {
        "decisions": total,
        "counts": {name: counts[name] for name in DECISIONS},
        "shares": {name: counts[name] / total if total else None for name in DECISIONS},
    }


def _period(
    live: Decider, start: int, decided: Counter[str], expected: list[Array], actual: Array
) -> PeriodDrift:
    *inputs, score = [_judged(*pair, len(expected)) for pair in zip(expected, actual, strict=True)]
    named = dict(zip(live.schema.names, inputs, strict=True))
    return {
        "start": iso_date(start),
        **shares(decided),
        "score": score,
        "inputs": {n: v for n, v in named.items() if n != live.schema.loan_date},
    }


def _judged(expected: Array, actual: Array, series: int) -> Drift:
    value, limit = (
        psi(expected, actual),
        max(LARGE, psi_limit(expected, actual, FALSE_ALARMS / series)),
    )
    return {
        "psi": value,
        "limit": limit,
        "alarm": bool(value >= limit and actual.sum() >= LEAST_ROWS),
    }


def drift_alarms(periods: list[PeriodDrift]) -> list[Alarm]:
    """Of the last two periods, since the latest may have only just begun."""
    alarms: dict[str | None, Alarm] = {}
    for period in periods[-2:]:
        for name, series in [(None, period["score"]), *period["inputs"].items()]:
            if series["alarm"]:
                alarms[name] = {
                    "kind": "input_drift" if name else "score_drift",
                    "subject": name or "score",
                    "detail": (
                        f"{name or 'The score'} has shifted from training: PSI {series['psi']:.2f} "
                        f"against a limit of {series['limit']:.2f}, in the period from "
                        f"{period['start']}."
                    ),
                }
    return list(alarms.values())
