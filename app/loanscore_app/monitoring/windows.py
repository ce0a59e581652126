"""Recent decisions, gathered into windows that are large enough to judge drift by."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from loanscore_app.log.arms import TEST
from loanscore_app.log.database import own
from loanscore_app.log.superseded_totals import Superseded
from loanscore_app.log.tables import tallies
from loanscore_app.log.tallies import Counted, chronology, unpack
from loanscore_app.monitoring.periods import period_start, periods_back

LEAST_ROWS = 100
"""Below this, PSI is too far from its chi-squared law to raise an alarm on."""
PERIODS = 26
"""Monitoring looks back over this many periods, including the present one."""
SCORE_ROW = -1
"""In `Counted.bins`, the score's row follows those of the inputs."""


@dataclass(frozen=True, kw_only=True)
class Window:
    """Some of one version's decisions, from one period or from several in a row."""

    version: str
    model: str
    """The model that made the latest of the decisions."""
    first: int
    """The day on which its first period began."""
    last: int
    """The day on which its last period began."""
    place: int
    """The position in `recent_traffic` of its latest decisions."""
    counted: Counted
    superseded: tuple[Superseded, ...] = ()
    """Those of its decisions that a later one has superseded."""
    judged: bool = False
    """Whether it comes from `judged_windows`, and so is large enough to raise an alarm."""


def recent_traffic(
    connection: sa.Connection, period: str, today: int, superseded: Sequence[Superseded] = ()
) -> list[Window]:
    """The latest periods' decisions in order, cut wherever the period, version or model changes."""
    rows = _tallies_since(connection, periods_back(today, period, PERIODS - 1))
    days = {row.day for row in rows}
    start_of_period = {day: period_start(day, period) for day in days}
    stretches = groupby(rows, lambda row: (row.version, row.model, start_of_period[row.day]))

    superseded_in = defaultdict(list)
    for some in superseded:
        if some.day in days and some.arm != TEST:
            superseded_in[some.version, some.model, start_of_period[some.day]].append(some)

    traffic: list[Window] = []
    for (version, model, start), own_rows in stretches:
        counted = reduce(Counted.__add__, map(unpack, own_rows))
        window = Window(
            version=version,
            model=model,
            first=start,
            last=start,
            place=len(traffic),
            counted=counted,
            superseded=tuple(superseded_in.pop((version, model, start), ())),
        )
        traffic.append(window)
    return traffic


def _tallies_since(connection: sa.Connection, first_day: int) -> list[sa.Row[Any]]:
    """The stored tallies that hold any decision, in the order in which they were counted.

    A test's arm is left out. The live arm is a random sample of the same applicants.
    """
    is_recent = own(connection, tallies) & (tallies.c.day >= first_day) & (tallies.c.arm != TEST)
    # Naming the versions lets the primary key pass over older rows without reading them.
    versions = connection.scalars(sa.select(tallies.c.version).where(is_recent).distinct()).all()
    query = sa.select(tallies).where(tallies.c.version.in_(versions), is_recent)
    rows = [row for row in connection.execute(query) if row.approve or row.decline or row.refer]
    return sorted(rows, key=chronology)


def periods_of(traffic: Sequence[Window], version: str, model: str | None = None) -> list[Window]:
    """One window for each period in which a version, or one of its models, decided."""
    own_parts = [part for part in traffic if part.version == version]
    if model is not None:
        own_parts = [part for part in own_parts if part.model == model]
    by_period = groupby(own_parts, lambda part: part.last)
    return [reduce(_joined, parts) for _, parts in by_period]


def judged_windows(traffic: Sequence[Window], *, by_model: bool) -> list[Window]:
    """The windows that drift is judged on, oldest first.

    Each version has its own bins, so no window mixes versions. A version's models share the bins
    of its inputs but not those of the score, so the score's windows are made `by_model`.
    """
    windows = []
    for spell in _spells(traffic, by_model=by_model):
        periods = periods_of(spell, spell[0].version)
        windows += [replace(window, judged=True) for window in _pooled(periods)]
    return sorted(windows, key=lambda window: window.place)


def _spells(traffic: Sequence[Window], *, by_model: bool) -> list[list[Window]]:
    """The stretches for which one version, or one model, was answering.

    A spell is over once others have made enough decisions to judge. Fewer do not end it, because
    workers do not all follow a promotion at the same moment.
    """
    spells: list[list[Window]] = []
    latest_spell: dict[tuple[str, ...], list[Window]] = {}
    decided_when_last_seen: dict[tuple[str, ...], int] = {}
    decided = 0
    for part in traffic:
        answerer = (part.version, part.model) if by_model else (part.version,)
        is_new = answerer not in latest_spell
        if is_new or decided - decided_when_last_seen[answerer] >= LEAST_ROWS:
            latest_spell[answerer] = []
            spells.append(latest_spell[answerer])
        latest_spell[answerer].append(part)
        decided += part.counted.decisions
        decided_when_last_seen[answerer] = decided
    return spells


def _pooled(periods: Sequence[Window]) -> Iterator[Window]:
    """Each period that can be judged, alone or with the fewest thin periods just before it.

    A period ends at most one window, so it still has one chance of a false alarm.
    """
    thin_periods: list[Window] = []
    for period in periods:
        if period.counted.decisions >= LEAST_ROWS:
            thin_periods = []
            yield period
        else:
            thin_periods.append(period)
            if pool := _smallest_pool(thin_periods):
                yield pool


def _smallest_pool(periods: Sequence[Window]) -> Window | None:
    """Join the fewest of the latest periods that have enough decisions between them."""
    decisions = 0
    for first in reversed(range(len(periods))):
        decisions += periods[first].counted.decisions
        if decisions >= LEAST_ROWS:
            return reduce(_joined, periods[first:])
    return None


def _joined(earlier: Window, later: Window) -> Window:
    return replace(
        later,
        first=earlier.first,
        counted=earlier.counted + later.counted,
        superseded=earlier.superseded + later.superseded,
    )
