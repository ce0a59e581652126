"""What each cutoff would have done to past loans, and which one the settings ask for."""

from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.errors import InvalidSetting
from loanscore.statistics import ks
from loanscore_training.settings import CUTOFF_RULES, Business, Settings


@dataclass(frozen=True)
class Tradeoff:
    """One entry for every cutoff that approves a different set of loans, strictest first."""

    highest: Floats
    """The highest probability that is approved."""
    cutoff: Floats
    approval_rate: Floats
    bad_rate: Floats
    profit: Floats
    """For each application, approved or not."""

    def at(self, cutoff: float) -> dict[str, float]:
        at = int(np.searchsorted(self.highest, cutoff)) - 1
        figures = {
            "approval_rate": self.approval_rate,
            "bad_rate": self.bad_rate,
            "profit": self.profit,
        }
        return {"cutoff": cutoff} | {
            n: float(v[at]) if at >= 0 else 0.0 for n, v in figures.items()
        }


def earnings(y: Array, amounts: Floats, business: Business) -> Floats:
    """What each loan made or lost. One of unknown size counts as the median."""
    amounts = np.where(np.isnan(amounts), np.nanmedian(amounts), amounts)
    return np.asarray(amounts * np.where(y == 1, -business.loss_given_default, business.margin))


def tradeoff(y: Array, probability: Floats, earned: Floats | None) -> Tradeoff:
    levels, which = np.unique(probability, return_inverse=True)
    approved = np.bincount(which).cumsum()
    profit = np.zeros(len(levels)) if earned is None else np.bincount(which, earned).cumsum()
    cutoff = (levels + np.append(levels[1:], 1)) / 2
    return Tradeoff(
        levels,
        cutoff,
        approved / len(y),
        np.bincount(which, y).cumsum() / approved,
        profit / len(y),
    )


def cutoff_rule(settings: Settings) -> str:
    given = [rule for rule in CUTOFF_RULES if getattr(settings, rule) is not None]
    return given[0] if given else "profit" if settings.business else "ks"


def choose_cutoff(settings: Settings, y: Array, probability: Floats, curve: Tradeoff) -> float:
    if settings.cutoff is not None:
        return settings.cutoff
    if settings.approval_rate is not None:
        return float(curve.cutoff[np.abs(curve.approval_rate - settings.approval_rate).argmin()])
    if settings.max_bad_rate is not None:
        within = np.flatnonzero(curve.bad_rate <= settings.max_bad_rate)
        return float(curve.cutoff[within[-1]] if len(within) else probability.min())
    if settings.business:
        return float(curve.cutoff[curve.profit.argmax()])
    return ks(y, probability)[1]


def require_reachable(settings: Settings, curve: Tradeoff) -> None:
    """For the champion: a bad rate that only a handful of loans meet is no policy."""
    lowest = curve.bad_rate[curve.approval_rate >= 0.01].min()
    if settings.max_bad_rate is not None and lowest > settings.max_bad_rate:
        raise InvalidSetting(
            f"--max-bad-rate {settings.max_bad_rate:g} is out of reach: the lowest that the "
            f"champion achieves is {lowest:.3f}. Raise it."
        )


def other_choices(curve: Tradeoff, cutoff: float) -> list[dict[str, float]]:
    """The cutoff in force, among those that approve round shares of applications."""
    others = [np.abs(curve.approval_rate - share).argmin() for share in (0.5, 0.7, 0.8, 0.9, 0.95)]
    return [curve.at(value) for value in sorted({cutoff, *curve.cutoff[others].tolist()})]
