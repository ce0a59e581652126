"""What each cutoff would have done to past loans, and which one the settings ask for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.errors import InvalidSetting
from loanscore.statistics import or_ones
from loanscore.strategy.steps import decide_by_risk
from loanscore.strategy.strategy import APPROVE, REFER, Strategy
from loanscore.version.settings import CUTOFF_RULES
from loanscore.version.summary import CutoffEffect
from loanscore_training.data.loans import Loans
from loanscore_training.settings import Settings


@dataclass(frozen=True)
class Tradeoff:
    """One entry for every cutoff that approves a different set of loans, strictest first."""

    cutoff: Floats
    approval_rate: Floats
    bad_rate: Floats
    profit: Floats


@dataclass(frozen=True, eq=False)
class ScoredLoans:
    """Loans with the probabilities of a model that was not fitted on them."""

    loans: Loans
    probability: Floats
    referred: Bools
    worst: Floats
    """Each loan's highest probability with one of its gaps filled in."""
    arriving: "ScoredLoans | None" = None
    """All applicants. If they are known, approval rates are theirs."""

    def decisions(self, strategy: Strategy) -> Array:
        return decide_by_risk(strategy, self.probability, self.referred, self.worst)

    def approved(self, strategy: Strategy) -> Bools:
        return np.asarray(self.decisions(strategy) == APPROVE)

    def referrals(self, strategy: Strategy) -> Bools:
        return np.asarray(self.decisions(strategy) == REFER)

    def effect(self, strategy: Strategy) -> CutoffEffect:
        approved, loans, asking = self.approved(strategy), self.loans, self.arriving or self
        return CutoffEffect(
            strategy.cutoff,
            asking.loans.mean(asking.approved(strategy)),
            loans.mean(loans.y, approved),
            0.0 if loans.earnings is None else loans.mean(loans.earnings * approved),
        )

    @cached_property
    def tradeoff(self) -> Tradeoff:
        """The effects of all cutoffs at once, to choose among and to draw."""
        levels, which = np.unique(self.worst, return_inverse=True)
        earnings = 0.0 if self.loans.earnings is None else self.loans.earnings
        weight, cutoffs = (
            or_ones(self.loans.weight, len(which)),
            (levels + np.append(levels[1:], 1)) / 2,
        )
        approved, defaults, profit = (
            np.bincount(which, ~self.referred * weight * each).cumsum()
            for each in (1, self.loans.y, earnings)
        )
        shares = approved / weight.sum()
        if asking := self.arriving:
            shares = np.sort(asking.worst[~asking.referred]).searchsorted(cutoffs) / len(
                asking.worst
            )
        return Tradeoff(
            cutoffs, shares, defaults / np.maximum(approved, 1e-300), profit / weight.sum()
        )


def cutoff_rule(settings: Settings) -> str:
    given = [rule for rule in CUTOFF_RULES if getattr(settings, rule) is not None]
    return given[0] if given else "profit" if settings.business else "default_rate"


def choose_cutoff(settings: Settings, scored: ScoredLoans) -> float:
    curve, probability = scored.tradeoff, scored.probability
    if settings.cutoff is not None:
        return settings.cutoff
    if settings.approval_rate is not None:
        return float(curve.cutoff[np.abs(curve.approval_rate - settings.approval_rate).argmin()])
    if settings.max_bad_rate is not None:
        within = np.flatnonzero(curve.bad_rate <= settings.max_bad_rate)
        return float(curve.cutoff[within[-1]] if len(within) else probability.min())
    if settings.business:
        return float(curve.cutoff[curve.profit.argmax()])
    # The stand-in declines as many loans as defaulted, or as nearly as ties allow.
    levels, which = np.unique(probability, return_inverse=True)
    weight = or_ones(scored.loans.weight, len(which))
    above = weight.sum() - np.bincount(which, weight).cumsum()
    at = int(np.abs(above - weight @ scored.loans.y).argmin())
    return float((levels[at] + np.append(levels, 1)[at + 1]) / 2)


def require_reachable(settings: Settings, curve: Tradeoff) -> None:
    """Refuse a target that no cutoff meets, or that only approving under 1% of loans would."""
    most = curve.approval_rate.max()
    if settings.approval_rate is not None and settings.approval_rate > most + 0.01:
        raise InvalidSetting(
            f"--approval-rate {settings.approval_rate:g} is out of reach: with nobody declined, "
            f"{most:.1%} are approved, and the rest are referred. Lower it."
        )
    lowest = curve.bad_rate[curve.approval_rate >= min(0.01, most)].min()
    if settings.max_bad_rate is not None and lowest > settings.max_bad_rate:
        raise InvalidSetting(
            f"--max-bad-rate {settings.max_bad_rate:g} is out of reach: the lowest that the "
            f"champion achieves is {lowest:.3f}. Raise it."
        )


def other_choices(scored: ScoredLoans, strategy: Strategy) -> list[Strategy]:
    """The trained strategy, among cutoffs that approve round shares of applications."""
    curve = scored.tradeoff
    others = [np.abs(curve.approval_rate - share).argmin() for share in (0.5, 0.7, 0.8, 0.9, 0.95)]
    cutoffs = sorted({strategy.cutoff, *curve.cutoff[others].tolist()})
    return [replace(strategy, cutoff=cutoff) for cutoff in cutoffs]
