"""How far live applications, and their scores, have moved from what training saw."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from loanscore.arrays import Array
from loanscore.errors import LoanscoreError
from loanscore.statistics import psi, psi_limit
from loanscore.strategy.strategy import DECISIONS
from loanscore.values.dates import iso_date
from loanscore.version.yardstick import Yardstick
from loanscore_app.log.superseded_totals import Superseded
from loanscore_app.monitoring.figures import Alarm, DecisionCounts, Drift, PeriodDrift
from loanscore_app.monitoring.movements import Movement, input_movement, score_movement
from loanscore_app.monitoring.windows import SCORE_ROW, Window, judged_windows, periods_of

LARGE = 0.10
"""A PSI below this raises no alarm, however many decisions it rests on."""
FALSE_ALARMS = 0.001
"""The chance that a clean period raises any alarm. It is shared among the inputs and the score."""
_RECENT_PERIODS = 2


class _Verdict(NamedTuple):
    """The drift of one input, or of the score, in one window."""

    window: Window
    yardstick: Yardstick
    drift: Drift

    @property
    def alarmed(self) -> bool:
        return self.drift["alarm"]


class DriftCheck:
    """Judges recent traffic. Each decision is compared with the version that made it."""

    def __init__(self, traffic: Sequence[Window], load: Callable[[str], Yardstick]) -> None:
        self._traffic = traffic
        self._input_windows = judged_windows(traffic, by_model=False)
        self._score_windows = judged_windows(traffic, by_model=True)
        self._load = load
        self._yardsticks: dict[str, Yardstick | None] = {}

    def periods(self, live: Yardstick) -> list[PeriodDrift]:
        """The periods in which the live version decided, oldest first."""
        periods = periods_of(self._traffic, live.version)
        return [self._drift_in_period(live, period) for period in periods]

    def latest(self) -> PeriodDrift | None:
        """The latest window that can be judged, whichever version decided it."""
        for window, yardstick in self._newest_first(self._input_windows):
            return self._drift_in_period(yardstick, window)
        return None

    def alarms(self, live: Yardstick) -> list[Alarm]:
        """The alarms that stand now, for the live version's inputs and for the score.

        The decisions that raised an alarm may have been made by another version.
        """
        alarms = [self._input_alarm(name) for name in live.inputs]
        alarms.append(self._score_alarm())
        return [alarm for alarm in alarms if alarm]

    def _input_alarm(self, name: str) -> Alarm | None:
        verdicts = (
            _Verdict(window, yardstick, _input_drift(yardstick, window, name))
            for window, yardstick in self._newest_first(self._input_windows)
            if name in yardstick.inputs
        )
        run = _alarmed_run(verdicts, self._recent_from(self._input_windows), by_model=False)
        if not run:
            return None
        newest = run[0]
        movement = input_movement(newest.yardstick, name, newest.window.counted)
        return _alarm(name, movement, run)

    def _score_alarm(self) -> Alarm | None:
        verdicts = (
            _Verdict(window, yardstick, _score_drift(yardstick, window))
            for window, yardstick in self._newest_first(self._score_windows)
        )
        run = _alarmed_run(verdicts, self._recent_from(self._score_windows), by_model=True)
        if not run:
            return None
        newest = run[0]
        model = newest.window.model
        movement = score_movement(newest.yardstick, model, newest.window.counted)
        return _alarm("score", movement, run) | {"kind": "score_drift", "model": model}

    def _newest_first(self, windows: Sequence[Window]) -> Iterator[tuple[Window, Yardstick]]:
        """Each window with its version's yardstick, which is loaded only when it is reached."""
        for window in reversed(windows):
            if yardstick := self._yardstick(window.version):
                yield window, yardstick

    def _yardstick(self, version: str) -> Yardstick | None:
        """A version's yardstick, or None if the version has been deleted or is damaged."""
        if version not in self._yardsticks:
            try:
                self._yardsticks[version] = self._load(version)
            except LoanscoreError:
                self._yardsticks[version] = None
        return self._yardsticks[version]

    def _recent_from(self, windows: Sequence[Window]) -> int:
        """The day on which the oldest period that still counts as recent began.

        The last two periods that had decisions are recent, and so is the latest of `windows`.
        """
        period_starts = sorted({part.last for part in self._traffic})
        recent_starts = period_starts[-_RECENT_PERIODS:]
        if windows:
            recent_starts.append(windows[-1].last)
        return min(recent_starts, default=0)

    def _drift_in_period(self, yardstick: Yardstick, period: Window) -> PeriodDrift:
        """A period's drift is that of its latest window, which is the window that alarms go by."""
        input_window = _latest_in(period, self._input_windows) or period
        # The period as a whole may mix the scores of several models, but its last part does not.
        last_part = self._traffic[period.place]
        score_window = _latest_in(period, self._score_windows) or last_part
        input_drifts = {
            name: _input_drift(yardstick, input_window, name) for name in yardstick.inputs
        }
        return {
            "start": iso_date(period.last),
            "version": period.version,
            "model": score_window.model,
            **decision_counts(period.counted.decided.tolist(), period.superseded),
            "judged": input_window.judged,
            "judged_from": iso_date(input_window.first),
            "judged_decisions": input_window.counted.decisions,
            "score": _score_drift(yardstick, score_window),
            "inputs": input_drifts,
        }


def decision_counts(decided: Sequence[int], superseded: Iterable[Superseded]) -> DecisionCounts:
    """Count applications. `decided` holds the number of each of DECISIONS that was given."""
    standing = list(decided)
    for some in superseded:
        standing[some.decision] -= some.decisions
    counts = {name: max(count, 0) for name, count in zip(DECISIONS, standing, strict=True)}
    applications = sum(counts.values())
    return {
        "decisions": sum(decided),
        "applications": applications,
        "counts": counts,
        "shares": {name: counts[name] / applications if applications else None for name in counts},
        "superseded": {name: decided[at] - counts[name] for at, name in enumerate(DECISIONS)},
    }


def _latest_in(period: Window, windows: Sequence[Window]) -> Window | None:
    for window in reversed(windows):
        if window.version == period.version and window.last == period.last:
            return window
    return None


def _input_drift(yardstick: Yardstick, window: Window, name: str) -> Drift:
    row = yardstick.inputs[name]
    return _drift(yardstick.baseline.counts[row], window, row)


def _score_drift(yardstick: Yardstick, window: Window) -> Drift:
    return _drift(yardstick.score_counts[window.model], window, SCORE_ROW)


def _drift(expected: Array, window: Window, row: int) -> Drift:
    """Compare one row of a window's bins with the counts that were expected."""
    seen = window.counted.bins[row]
    test_count = len(window.counted.bins)
    limit_of_chance = psi_limit(expected, seen, FALSE_ALARMS / test_count)
    limit = max(LARGE, limit_of_chance)
    value = psi(expected, seen)
    return {
        "psi": value,
        "limit": limit,
        "judged": window.judged,
        "alarm": window.judged and value >= limit,
    }


def _alarmed_run(
    newest_first: Iterator[_Verdict], recent_from: int, *, by_model: bool
) -> list[_Verdict]:
    """The unbroken run of alarmed verdicts that stands now, newest first. It may be empty."""
    newest = _standing_verdict(newest_first, by_model=by_model)
    if newest is None or not newest.alarmed or newest.window.last < recent_from:
        return []
    earlier = takewhile(lambda verdict: verdict.alarmed, newest_first)
    return [newest, *earlier]


def _standing_verdict(newest_first: Iterator[_Verdict], *, by_model: bool) -> _Verdict | None:
    """Take verdicts from the iterator, up to the one that says whether there is an alarm now.

    The latest period may have only just begun, so if it is clean the window before it counts too.
    That window does not count if another version decided it: a version that was trained on the new
    traffic clears the alarm.
    """
    latest = next(newest_first, None)
    if latest is None or latest.alarmed:
        return latest
    previous = next(newest_first, None)
    if previous is None or previous.window.version != latest.window.version:
        return None
    if by_model and previous.window.model != latest.window.model:
        return None
    return previous


def _alarm(subject: str, movement: Movement, run: Sequence[_Verdict]) -> Alarm:
    window = run[0].window
    drift = run[0].drift
    since = iso_date(min(verdict.window.first for verdict in run))
    pooled = ""
    if window.first != window.last:
        pooled = f" over the {window.counted.decisions} decisions from {iso_date(window.first)},"
    detail = (
        f"{subject}: its {movement.in_words()}, since {since}. "
        f"PSI is {drift['psi']:.2f} against a limit of {drift['limit']:.2f},{pooled} "
        f"under version {window.version}."
    )
    return {
        "kind": "input_drift",
        "subject": subject,
        "version": window.version,
        "detail": detail,
        "direction": "up" if movement.change > 0 else "down",
        "measure": movement.measure,
        "before": movement.before,
        "now": movement.now,
        "since": since,
    }
