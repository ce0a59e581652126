"""Recent decisions, gathered into windows that are large enough to judge drift by."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby

import sqlalchemy as sa

from loanscore_app.log.tables import tallies
from loanscore_app.log.tallies import Counted, chronology, unpack
from loanscore_app.monitoring.periods import period_start, periods_back

LEAST_ROWS = 100
"""Below this, PSI is too far from its chi-squared law to raise an alarm on."""
PERIODS = 26


@dataclass(frozen=True, kw_only=True)
class Window:
    """Some of one version's decisions, from one period or from several in a row."""

    version: str
    model: str
    """The model that made the latest of them."""
    first: int
    """The day on which its first period began."""
    last: int
    """The day on which its last period began."""
    place: int
    """Of two windows, the one whose latest decisions came later has the higher place."""
    counted: Counted
    judged: bool = False
    """Whether it is one of `judged_windows`."""


def _joined(earlier: Window, later: Window) -> Window:
    return replace(later, first=earlier.first, counted=earlier.counted + later.counted)


def recent_traffic(connection: sa.Connection, period: str, today: int) -> list[Window]:
    """The latest periods' decisions in order, cut wherever the period, version or model changes."""
    recent = tallies.c.day >= periods_back(today, period, PERIODS - 1)
    # Naming the versions lets the primary key pass over older rows without reading them.
    versions = connection.scalars(sa.select(tallies.c.version).where(recent).distinct()).all()
    query = sa.select(tallies).where(tallies.c.version.in_(versions), recent)
    rows = [row for row in connection.execute(query) if row.approve + row.decline + row.refer]
    rows.sort(key=chronology)
    starts = {day: period_start(day, period) for day in {row.day for row in rows}}
    cuts = groupby(rows, lambda row: (row.version, row.model, starts[row.day]))
    return [
        Window(
            version=version,
            model=model,
            first=start,
            last=start,
            place=place,
            counted=reduce(Counted.__add__, map(unpack, alike)),
        )
        for place, ((version, model, start), alike) in enumerate(cuts)
    ]


def periods_of(traffic: Sequence[Window], version: str, model: str | None = None) -> list[Window]:
    """One window for each period in which a version, or one of its models, decided."""
    own = [part for part in traffic if part.version == version and model in (None, part.model)]
    return [reduce(_joined, parts) for _, parts in groupby(own, lambda part: part.last)]


def judged_windows(traffic: Sequence[Window], *, by_model: bool) -> list[Window]:
    """The windows that drift is judged on, oldest first.

    Each version has its own bins, so no window mixes versions. A version's models share the bins
    of its inputs but not those of the score, so the score's windows are made `by_model`.
    """
    windows = [
        replace(window, judged=True)
        for spell in _spells(traffic, by_model=by_model)
        for window in _pooled(periods_of(spell, spell[0].version))
    ]
    return sorted(windows, key=lambda window: window.place)


def _spells(traffic: Sequence[Window], *, by_model: bool) -> list[list[Window]]:
    """The stretches for which one version, or one model, was answering.

    A spell is over once others have made enough decisions to judge. Fewer do not end it, because
    workers do not all follow a promotion at the same moment.
    """
    spells: list[list[Window]] = []
    open_spells: dict[tuple[str, ...], tuple[list[Window], int]] = {}
    decided = 0
    for part in traffic:
        answering = (part.version, part.model) if by_model else (part.version,)
        spell, decided_at_its_end = open_spells.get(answering, ([], 0))
        if not spell or decided - decided_at_its_end >= LEAST_ROWS:
            spell = []
            spells.append(spell)
        spell.append(part)
        decided += part.counted.decisions
        open_spells[answering] = spell, decided
    return spells


def _pooled(periods: Sequence[Window]) -> Iterator[Window]:
    """Each period that can be judged, alone or with the fewest thin periods just before it.

    A period ends at most one window, so it still has one chance of a false alarm.
    """
    thin: list[Window] = []
    for period in periods:
        if period.counted.decisions >= LEAST_ROWS:
            thin = []
            yield period
            continue
        thin.append(period)
        decisions = 0
        for begin in reversed(range(len(thin))):
            decisions += thin[begin].counted.decisions
            if decisions >= LEAST_ROWS:
                yield reduce(_joined, thin[begin:])
                break
