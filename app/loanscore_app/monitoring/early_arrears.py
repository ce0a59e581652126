"""Whether the latest vintages fall behind more often than earlier ones did at the same age.

A default takes up to a year to show. This gives a warning after three months.
"""

from collections.abc import Sequence
from typing import NamedTuple

from typing_extensions import TypedDict

from loanscore.statistics import fisher_mid_p
from loanscore.tape.histories import EARLY_ARREARS_DAYS
from loanscore_app.log.loans.summary import EARLY_AGES
from loanscore_app.monitoring.figures import Alarm
from loanscore_app.monitoring.performance import FALSE_ALARMS, MATERIAL

_MOST_RECENT_VINTAGES = 3
"""The latest vintage is tested alone, and then together with each of the two before it."""
_EARLIER_VINTAGES = 12
_LEAST_BEHIND = 5
_SIGNIFICANCE = FALSE_ALARMS / (_MOST_RECENT_VINTAGES * len(EARLY_AGES))


class Seen(NamedTuple):
    """The loans of one vintage whose state at an age is known."""

    vintage: str
    loans: int
    behind: int


class VintageArrears(TypedDict):
    vintage: str
    loans: int
    behind: int
    rate: float


class PooledArrears(TypedDict):
    first_vintage: str
    last_vintage: str
    loans: int
    behind: int
    rate: float


class EarlyArrears(TypedDict):
    """The loans that are `days` or more past due at an age, or that have defaulted by then."""

    age: int
    days: int
    vintages: list[VintageArrears]
    """Those that have reached the age, oldest first."""
    recent: PooledArrears | None
    """The latest one, two or three vintages: whichever stand out the most from `earlier`."""
    earlier: PooledArrears | None
    p_value: float | None
    alarm: bool


class _Comparison(NamedTuple):
    recent: PooledArrears
    earlier: PooledArrears
    p_value: float
    alarm: bool


def early_arrears(age: int, vintages: Sequence[Seen]) -> EarlyArrears:
    """`vintages` are oldest first, and each has at least one loan."""
    counts_of_recent = range(1, min(_MOST_RECENT_VINTAGES + 1, len(vintages)))
    comparisons = [_compared(vintages[-count:], vintages[:-count]) for count in counts_of_recent]
    worst = min(comparisons, key=lambda one: (not one.alarm, one.p_value), default=None)
    return {
        "age": age,
        "days": EARLY_ARREARS_DAYS,
        "vintages": [
            VintageArrears(vintage=vintage, loans=loans, behind=behind, rate=behind / loans)
            for vintage, loans, behind in vintages
        ],
        "recent": worst.recent if worst else None,
        "earlier": worst.earlier if worst else None,
        "p_value": worst.p_value if worst else None,
        "alarm": worst.alarm if worst else False,
    }


def early_arrears_alarms(ages: Sequence[EarlyArrears], version: str) -> list[Alarm]:
    """`version` is the live one. The loans may be any version's."""
    alarms = []
    for arrears in ages:
        recent, earlier = arrears["recent"], arrears["earlier"]
        if not (arrears["alarm"] and recent and earlier):
            continue
        subject = f"{arrears['age']} months"
        detail = (
            f"Of {recent['loans']:,} loans booked {_spoken(recent)}, {recent['rate']:.1%} were "
            f"{arrears['days']} days or more past due at {subject}, against {earlier['rate']:.1%} "
            f"of those booked {_spoken(earlier)}."
        )
        alarms.append(Alarm(kind="early_arrears", subject=subject, version=version, detail=detail))
    return alarms


def _compared(latest: Sequence[Seen], before: Sequence[Seen]) -> _Comparison:
    recent = _pooled(latest)
    earlier = _pooled(before[-_EARLIER_VINTAGES:])
    p_value = fisher_mid_p(recent["behind"], recent["loans"], earlier["behind"], earlier["loans"])
    is_material = recent["rate"] >= MATERIAL * earlier["rate"] and recent["behind"] >= _LEAST_BEHIND
    return _Comparison(recent, earlier, p_value, alarm=p_value < _SIGNIFICANCE and is_material)


def _pooled(vintages: Sequence[Seen]) -> PooledArrears:
    loans = sum(seen.loans for seen in vintages)
    behind = sum(seen.behind for seen in vintages)
    return {
        "first_vintage": vintages[0].vintage,
        "last_vintage": vintages[-1].vintage,
        "loans": loans,
        "behind": behind,
        "rate": behind / loans,
    }


def _spoken(pooled: PooledArrears) -> str:
    first, last = pooled["first_vintage"], pooled["last_vintage"]
    return f"in {first}" if first == last else f"from {first} to {last}"
