"""How far live applications, and their scores, have moved from what training saw."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from loanscore.arrays import Array
from loanscore.errors import LoanscoreError
from loanscore.statistics import psi, psi_limit
from loanscore.strategy.strategy import DECISIONS
from loanscore.values.dates import iso_date
from loanscore.version.yardstick import Yardstick
from loanscore_app.monitoring.figures import Alarm, DecisionCounts, Drift, PeriodDrift
from loanscore_app.monitoring.movements import Movement, input_movement, score_movement
from loanscore_app.monitoring.windows import Window, judged_windows, periods_of

LARGE = 0.10
FALSE_ALARMS = 0.001
"""The chance that a clean period has any significant series. It is shared among the series."""


class _Verdict(NamedTuple):
    """The drift of one input, or of the score, in one window."""

    window: Window
    yardstick: Yardstick
    drift: Drift


class DriftCheck:
    """Judges recent traffic. Each decision is compared with the version that made it."""

    def __init__(self, traffic: Sequence[Window], load: Callable[[str], Yardstick]) -> None:
        self._traffic = traffic
        self._of_inputs = judged_windows(traffic, by_model=False)
        self._of_scores = judged_windows(traffic, by_model=True)

        @cache
        def yardstick(version: str) -> Yardstick | None:
            try:
                return load(version)
            except LoanscoreError:  # The version has been deleted, or is damaged.
                return None

        self._yardstick = yardstick

    def periods(self, live: Yardstick) -> list[PeriodDrift]:
        """The periods in which the live version decided, oldest first."""
        return [self._period(live, period) for period in periods_of(self._traffic, live.version)]

    def latest(self) -> PeriodDrift | None:
        """The latest window that can be judged, whichever version decided it."""
        for window, yardstick in self._newest_first(self._of_inputs):
            return self._period(yardstick, window)
        return None

    def alarms(self, live: Yardstick) -> list[Alarm]:
        """Which version is live settles only which inputs matter."""
        alarms = []
        for name in live.inputs:
            verdicts = (
                _Verdict(window, yardstick, _input_drift(yardstick, window, name))
                for window, yardstick in self._newest_first(self._of_inputs)
                if name in yardstick.inputs
            )
            if run := _alarmed_run(verdicts, self._recent_from(self._of_inputs), by_model=False):
                moved = input_movement(run[0].yardstick, name, run[0].window.counted)
                alarms.append(_alarm(name, moved, run))
        verdicts = (
            _Verdict(window, yardstick, _score_drift(yardstick, window))
            for window, yardstick in self._newest_first(self._of_scores)
        )
        if run := _alarmed_run(verdicts, self._recent_from(self._of_scores), by_model=True):
            window = run[0].window
            moved = score_movement(run[0].yardstick, window.model, window.counted)
            alarms.append(
                _alarm("score", moved, run) | {"kind": "score_drift", "model": window.model}
            )
        return alarms

    def _newest_first(self, windows: Sequence[Window]) -> Iterator[tuple[Window, Yardstick]]:
        """A version is loaded only when its window is reached."""
        for window in reversed(windows):
            if yardstick := self._yardstick(window.version):
                yield window, yardstick

    def _recent_from(self, windows: Sequence[Window]) -> int:
        """Recent are the last two periods that had decisions, and the latest of `windows`."""
        last_two = sorted({part.last for part in self._traffic})[-2:]
        return min([*last_two, *(window.last for window in windows[-1:])], default=0)

    def _period(self, yardstick: Yardstick, period: Window) -> PeriodDrift:
        """A period's drift is that of its latest window, which is the one that alarms go by."""
        inputs = _latest_in(period, self._of_inputs) or period
        # The period as a whole may mix the scores of several models, but its last part does not.
        scores = _latest_in(period, self._of_scores) or self._traffic[period.place]
        return {
            "start": iso_date(period.last),
            "version": period.version,
            "model": scores.model,
            **shares(period.counted.decided.tolist()),
            "judged": inputs.judged,
            "judged_from": iso_date(inputs.first),
            "judged_decisions": inputs.counted.decisions,
            "score": _score_drift(yardstick, scores),
            "inputs": {name: _input_drift(yardstick, inputs, name) for name in yardstick.inputs},
        }


def shares(decided: Sequence[int]) -> DecisionCounts:
    """`decided` is the number of each of DECISIONS."""
    counts, total = dict(zip(DECISIONS, decided, strict=True)), sum(decided)
    return {
        "decisions": total,
        "counts": counts,
        "shares": {name: count / total if total else None for name, count in counts.items()},
    }


def _latest_in(period: Window, windows: Sequence[Window]) -> Window | None:
    for window in reversed(windows):
        if (window.version, window.last) == (period.version, period.last):
            return window
    return None


def _input_drift(yardstick: Yardstick, window: Window, name: str) -> Drift:
    at = yardstick.inputs[name]
    return _drift(yardstick.baseline.counts[at], window, at)


def _score_drift(yardstick: Yardstick, window: Window) -> Drift:
    return _drift(yardstick.score_counts[window.model], window, -1)


def _drift(expected: Array, window: Window, at: int) -> Drift:
    bins = window.counted.bins
    value = psi(expected, bins[at])
    limit = max(LARGE, psi_limit(expected, bins[at], FALSE_ALARMS / len(bins)))
    judged = window.judged
    return {"psi": value, "limit": limit, "judged": judged, "alarm": judged and value >= limit}


def _alarmed_run(
    verdicts: Iterable[_Verdict], recent_from: int, *, by_model: bool
) -> list[_Verdict]:
    """Of verdicts that come newest first, the unbroken run of alarms that stands now, if any.

    The latest period may have only just begun, so the window before it counts too. It does not
    if another version decided it: a version that was trained on the new traffic clears the alarm.
    """
    verdicts = iter(verdicts)
    newest = next(verdicts, None)
    if newest and not newest.drift["alarm"]:
        clean, newest = newest.window, next(verdicts, None)
        if newest and newest.window.version != clean.version:
            return []
        if newest and by_model and newest.window.model != clean.model:
            return []
    if not newest or not newest.drift["alarm"] or newest.window.last < recent_from:
        return []
    return [newest, *takewhile(lambda verdict: verdict.drift["alarm"], verdicts)]


def _alarm(subject: str, moved: Movement, run: Sequence[_Verdict]) -> Alarm:
    window, _, drift = run[0]
    since = iso_date(min(verdict.window.first for verdict in run))
    pooled = ""
    if window.first != window.last:
        pooled = f" over the {window.counted.decisions} decisions from {iso_date(window.first)},"
    detail = (
        f"{subject}: its {moved.in_words()}, since {since}. PSI is {drift['psi']:.2f} against a "
        f"limit of {drift['limit']:.2f},{pooled} under version {window.version}."
    )
    return {
        "kind": "input_drift",
        "subject": subject,
        "version": window.version,
        "detail": detail,
        "direction": "up" if moved.change > 0 else "down",
        "measure": moved.measure,
        "before": moved.before,
        "now": moved.now,
        "since": since,
    }
