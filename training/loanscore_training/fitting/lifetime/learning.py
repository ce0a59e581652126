"""Decide how much the loans show of their lives, learn that much, and say what is assumed."""

from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.lifetime.curve import LONGEST_TERM, REFERENCE_TERM, Life, LifeCurve
from loanscore.lifetime.prospects import lifetime_probability
from loanscore.version.summary import LifeSummary
from loanscore_training.data.lives import Lives
from loanscore_training.fitting.lifetime.curve import (
    FEWEST_ENDINGS,
    LEAST_AT_RISK,
    Kinds,
    fitted_curve,
    kinds_of,
)
from loanscore_training.fitting.lifetime.loan_months import (
    as_evidence,
    count_months,
    in_whole_ages,
    repaid_early,
)
from loanscore_training.fitting.lifetime.sample import ScoredLives

_FEWEST_AT_AN_AGE = 30
_LEAST_WITH_A_TERM = 0.5
_MOST_LEFT_AT_THE_END = 0.25
"""If a larger share of loans outlasts the oldest age seen, that age is not their term."""


@dataclass(frozen=True, kw_only=True)
class Lifetimes:
    """What one run has learnt of when loans end."""

    life: Life
    summary: LifeSummary | None = None
    """It is None if the months of the loans are not known."""
    lives: Lives | None = None
    kinds: Kinds | None = None
    """These two are of the loans that the curve was fitted on, if there is one."""


def learn_lifetimes(scored: ScoredLives, horizon: float) -> Lifetimes:
    lives = in_whole_ages(scored.lives)
    was_seen = (lives.seen_for > lives.seen_after) & (lives.weight > 0)
    was_seen &= scored.lives.seen_for <= LONGEST_TERM
    has_a_term = ~np.isnan(lives.term)
    terms_are_known = bool((was_seen & has_a_term).sum() >= _LEAST_WITH_A_TERM * was_seen.sum())
    is_used = was_seen & has_a_term if terms_are_known else was_seen
    lives, probability = lives.take(is_used), scored.probability[is_used]
    if lives.defaulted.sum() < FEWEST_ENDINGS:
        return _with_no_curve(lives, horizon)

    lives = as_evidence(lives)
    assumptions = []
    oldest_age = int(np.sort(lives.seen_for)[-_FEWEST_AT_AN_AGE])
    if terms_are_known:
        usual_term = _median(lives.term, lives.weight)
    else:
        usual_term = _likely_term(lives, oldest_age, horizon)
        lives = in_whole_ages(replace(lives, term=np.full(len(lives), float(usual_term))))
        assumptions.append(
            f"The loans' terms in months were not found, so each is taken to be {usual_term}. "
            "If a column has them, name it with its unit, as in term_months or term_years."
        )
    last_judged = int(np.ceil(horizon))
    if oldest_age > last_judged >= lives.seen_for[lives.defaulted].max():
        oldest_age = last_judged
        is_used = lives.seen_after < oldest_age
        lives, probability = _until(oldest_age, lives.take(is_used)), probability[is_used]
        assumptions.append(
            f"No loan defaults after month {oldest_age}, so later ones are taken to be unrecorded."
        )

    kinds = kinds_of(lives, probability)
    curve = fitted_curve(lives, kinds, oldest_age=oldest_age, usual_term=usual_term)
    life = Life(curve, horizon)
    for_life = lifetime_probability(life, kinds.probability, kinds.term)
    summary = LifeSummary(
        loans=len(lives),
        defaults=int(lives.defaulted.sum()),
        early_repayments=int(repaid_early(lives).sum()),
        horizon=horizon,
        lifetime_multiple=float(kinds.share @ for_life / (kinds.share @ kinds.probability)),
        assumptions=assumptions + _assumptions_of(curve, lives),
    )
    return Lifetimes(life=life, summary=summary, lives=lives, kinds=kinds)


def _with_no_curve(lives: Lives, horizon: float) -> Lifetimes:
    summary = LifeSummary(
        loans=len(lives),
        defaults=int(lives.defaulted.sum()),
        early_repayments=int(repaid_early(lives).sum()),
        horizon=horizon,
        lifetime_multiple=None,
        assumptions=[
            f"It takes {FEWEST_ENDINGS} defaults. A loan is assumed to be as likely to default in "
            "every month of its term, and never to be repaid early."
        ],
    )
    return Lifetimes(life=Life(None, horizon), summary=summary)


def _median(values: Floats, weight: Floats) -> int:
    return int(np.quantile(values, 0.5, weights=weight, method="inverted_cdf"))


def _likely_term(lives: Lives, oldest_age: int, horizon: float) -> int:
    """The oldest age seen, if few loans outlast it. Otherwise a common term, if that is longer."""
    endless = replace(lives, term=np.full(len(lives), np.inf))
    months = count_months(endless, np.zeros(len(lives), np.int64))
    endings = (months.default.endings + months.repayment.endings)[0, :oldest_age]
    left = np.prod(1 - endings / months.running[0, :oldest_age].clip(LEAST_AT_RISK))
    least = REFERENCE_TERM if left > _MOST_LEFT_AT_THE_END else 1
    return max(oldest_age, least, int(np.ceil(horizon)))


def _until(age: int, lives: Lives) -> Lives:
    """The same loans, none of which has defaulted later, as they were seen at an age."""
    repaid = lives.repaid & (lives.seen_for <= age)
    return replace(lives, seen_for=np.minimum(lives.seen_for, age), repaid=repaid)


def _assumptions_of(curve: LifeCurve, lives: Lives) -> list[str]:
    assumptions = []
    if curve.oldest_age < lives.term.max():
        assumptions.append(
            f"Too few loans were seen after month {curve.oldest_age}, so that month's chances are "
            "assumed for all later ones."
        )
    if curve.repayment is None:
        assumptions.append(
            "Too few loans are shown to have been repaid early, so none is assumed to be. If some "
            "are, both defaults and interest over a lifetime are overstated."
        )
    return assumptions
