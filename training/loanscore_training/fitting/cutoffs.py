"""What each cutoff would have done to past loans, and which one the settings ask for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.errors import InvalidSetting
from loanscore.lifetime.curve import Life
from loanscore.lifetime.prospects import Costs, prospects_at_a_margin
from loanscore.messages import Option
from loanscore.statistics import or_ones
from loanscore.strategy.loan_terms import months_among_inputs
from loanscore.strategy.steps import decide_by_risk
from loanscore.strategy.strategy import APPROVE, REFER, Strategy
from loanscore.version.figures import CutoffEffect
from loanscore.version.settings import CUTOFF_RULES, Business
from loanscore_training.data.loans import Loans
from loanscore_training.settings import Settings

_APPROVAL_TOLERANCE = 0.01
"""An approval rate counts as reached if the best cutoff falls short of it by no more than this."""
_LEAST_USEFUL_APPROVAL_RATE = 0.01
_ROUND_APPROVAL_RATES = (0.5, 0.7, 0.8, 0.9, 0.95)
_NEXT_TO_NOTHING = 1e-300


@dataclass(frozen=True)
class Tradeoff:
    """Each array has an entry for every cutoff that approves other loans, the strictest first."""

    cutoff: Floats
    approval_rate: Floats
    bad_rate: Floats
    """The default rate among the approved loans."""
    profit: Floats
    """The mean profit for each application, approved or not."""

    def cutoff_that_approves(self, share: float) -> float:
        """Find the cutoff whose approval rate is nearest to this share."""
        nearest = np.abs(self.approval_rate - share).argmin()
        return float(self.cutoff[nearest])


@dataclass(frozen=True, eq=False)
class ScoredLoans:
    """Loans with the probabilities of a model that was not fitted on them."""

    loans: Loans
    probability: Floats
    referred: Bools
    """Whether the model cannot judge each loan, so that it is referred under every cutoff."""
    worst: Floats
    """Each loan's highest probability with one of its gaps filled in."""
    arriving: "ScoredLoans | None" = None
    """All applicants, if they are known. Approval rates are then counted among them."""
    earnings: Floats | None = None
    """What each loan made or lost, with what is expected of it after the horizon."""

    def with_earnings(self, life: Life, business: Business | None) -> "ScoredLoans":
        """A loan of unknown size counts as one of the median size."""
        loans = self.loans
        if not business or loans.amounts is None or np.isnan(loans.amounts).all():
            return self
        expected = prospects_at_a_margin(
            life,
            self.probability,
            amount=np.nan_to_num(loans.amounts, nan=np.nanmedian(loans.amounts)),
            term=months_among_inputs(loans.schema, loans.X),
            margin=business.margin,
            costs=Costs(business.loss_given_default),
        )
        return replace(self, earnings=expected.profit_given(self.probability, loans.y))

    def decisions(self, strategy: Strategy) -> Array:
        return decide_by_risk(strategy, self.probability, self.referred, self.worst)

    def approved(self, strategy: Strategy) -> Bools:
        return np.asarray(self.decisions(strategy) == APPROVE)

    def referrals(self, strategy: Strategy) -> Bools:
        return np.asarray(self.decisions(strategy) == REFER)

    def effect(self, strategy: Strategy) -> CutoffEffect:
        loans = self.loans
        is_approved = self.approved(strategy)
        applicants = self.arriving or self
        return CutoffEffect(
            cutoff=strategy.cutoff,
            approval_rate=applicants.loans.mean(applicants.approved(strategy)),
            bad_rate=loans.mean(loans.y, is_approved),
            profit=0.0 if self.earnings is None else loans.mean(self.earnings * is_approved),
        )

    @cached_property
    def tradeoff(self) -> Tradeoff:
        """The effects of all cutoffs at once, to choose among and to draw."""
        # A loan is approved only if even its worst probability is below the cutoff.
        cutoffs, first_to_approve = _cutoffs_between(self.worst)
        weight = or_ones(self.loans.weight, len(self.loans))
        approvable_weight = np.where(self.referred, 0.0, weight)

        def total_among_approved(amounts: Array | float) -> Floats:
            newly_approved = np.bincount(first_to_approve, weights=approvable_weight * amounts)
            return np.asarray(newly_approved.cumsum())

        approved = total_among_approved(1.0)
        defaults = total_among_approved(self.loans.y)
        profit = total_among_approved(0.0 if self.earnings is None else self.earnings)
        if self.arriving:
            approval_rate = self.arriving.shares_approved(cutoffs)
        else:
            approval_rate = approved / weight.sum()
        return Tradeoff(
            cutoff=cutoffs,
            approval_rate=approval_rate,
            # Where no loan is approved, the bad rate comes to 0.
            bad_rate=defaults / np.maximum(approved, _NEXT_TO_NOTHING),
            profit=profit / weight.sum(),
        )

    def shares_approved(self, cutoffs: Floats) -> Floats:
        """Work out the share of the rows that each cutoff approves. Every row counts once."""
        approvable = np.sort(self.worst[~self.referred])
        return approvable.searchsorted(cutoffs) / len(self.worst)


def _cutoffs_between(probabilities: Floats) -> tuple[Floats, Array]:
    """Put a cutoff halfway from each distinct probability to the next, or to 1 after the last.

    Returns the ascending cutoffs, and for each row the place of the first cutoff that it is below.
    """
    levels, level_of_row = np.unique(probabilities, return_inverse=True)
    next_levels = np.append(levels[1:], 1)
    return (levels + next_levels) / 2, level_of_row


def cutoff_rule(settings: Settings) -> str:
    """Name the rule by which `choose_cutoff` chooses under these settings."""
    for rule in CUTOFF_RULES:
        if getattr(settings, rule) is not None:
            return rule
    return "profit" if settings.business else "default_rate"


def choose_cutoff(settings: Settings, scored: ScoredLoans) -> float:
    curve = scored.tradeoff
    if settings.cutoff is not None:
        return settings.cutoff
    if settings.approval_rate is not None:
        return curve.cutoff_that_approves(settings.approval_rate)
    if settings.max_bad_rate is not None:
        safe_enough = curve.cutoff[curve.bad_rate <= settings.max_bad_rate]
        if not len(safe_enough):
            # This cutoff approves nobody.
            return float(scored.probability.min())
        return float(safe_enough[-1])
    if settings.business:
        return float(curve.cutoff[curve.profit.argmax()])
    return _stand_in_cutoff(scored)


def _stand_in_cutoff(scored: ScoredLoans) -> float:
    """Decline as many loans as defaulted, or as nearly that many as ties allow."""
    cutoffs, first_to_pass = _cutoffs_between(scored.probability)
    weight = or_ones(scored.loans.weight, len(scored.loans))
    declined = weight.sum() - np.bincount(first_to_pass, weights=weight).cumsum()
    defaulted = weight @ scored.loans.y
    return float(cutoffs[np.abs(declined - defaulted).argmin()])


def require_reachable(settings: Settings, curve: Tradeoff) -> None:
    """Refuse a target that no cutoff meets, or that is met only by approving next to nobody."""
    highest_approval_rate = curve.approval_rate.max()
    wanted = settings.approval_rate
    if wanted is not None and wanted > highest_approval_rate + _APPROVAL_TOLERANCE:
        raise InvalidSetting(
            Option("approval_rate"),
            f" {wanted:g} is out of reach: with nobody declined, "
            f"{highest_approval_rate:.1%} are approved, and the rest are referred. Lower it.",
        )

    is_useful = curve.approval_rate >= min(_LEAST_USEFUL_APPROVAL_RATE, highest_approval_rate)
    lowest_bad_rate = curve.bad_rate[is_useful].min()
    if settings.max_bad_rate is not None and lowest_bad_rate > settings.max_bad_rate:
        raise InvalidSetting(
            Option("max_bad_rate"),
            f" {settings.max_bad_rate:g} is out of reach: the lowest that the "
            f"champion achieves is {lowest_bad_rate:.3f}. Raise it.",
        )


def other_choices(scored: ScoredLoans, strategy: Strategy) -> list[Strategy]:
    """List this strategy among others whose cutoffs approve round shares, the strictest first."""
    others = [scored.tradeoff.cutoff_that_approves(share) for share in _ROUND_APPROVAL_RATES]
    cutoffs = sorted({strategy.cutoff, *others})
    return [replace(strategy, cutoff=cutoff) for cutoff in cutoffs]
