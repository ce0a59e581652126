"""The report of a recalibrated version. Its figures are measured on the recent loans."""

from typing import NamedTuple

from loanscore.statistics import or_ones
from loanscore.strategy.strategy import Strategy
from loanscore.version.figures import CutoffEffect, Recalibration
from loanscore.version.version import Version
from loanscore_training.evaluation.figures import figures
from loanscore_training.evaluation.recent_loans import RecentLoans
from loanscore_training.fitting.cutoffs import ScoredLoans, other_choices
from loanscore_training.report import charts
from loanscore_training.report.page import cutoff_charts, score_bands
from loanscore_training.report.rendering import render


class _AtTheCutoff(NamedTuple):
    effect: CutoffEffect
    referred_share: float


def described(recalibration: Recalibration) -> str:
    """A few sentences that say what a recalibration found, and what it changed."""
    low, high = recalibration.rate_interval
    sentences = [
        f"Of {recalibration.loans:,} loans in {recalibration.source}, "
        f"{recalibration.default_rate:.1%} defaulted "
        f"(with 95% confidence, {low:.1%} to {high:.1%}).",
        f"The champion gave them {recalibration.before:.1%}, "
        f"and now gives {recalibration.after:.1%}.",
        f"Its AUC on them is {recalibration.auc:.3f}.",
    ]
    if recalibration.left_out:
        sentences.append(
            f"It would refer {recalibration.left_out:,} more of the loans, so those are left out. "
            f"The causes: {recalibration.left_out_for}."
        )
    return " ".join(sentences)


def render_recalibrated(version: Version, parent: Version, recent: RecentLoans) -> str:
    recalibration = version.summary.recalibration
    assert recalibration
    scored = recent.under(version)
    strategy = _champions_strategy(version)
    judged = scored.loans.take(~scored.referred)
    weight = or_ones(judged.weight, len(judged))
    risks = {name: model.probability(judged.X) for name, model in version.models.items()}
    figures_of_model = {
        name: figures(judged.y, risk, Strategy(version.cutoffs[name]), weight)
        for name, risk in risks.items()
    }
    return render(
        "recalibrated.html",
        version=version,
        summary=version.summary,
        recalibration=recalibration,
        described=described(recalibration),
        models=figures_of_model,
        champion=figures_of_model[version.champion],
        now=_at_the_cutoff(version, scored),
        before=_at_the_cutoff(parent, recent.under(parent)),
        colours=charts.COLOURS,
        curves=charts.model_curves(judged.y, risks, version.champion, weight),
        bands=score_bands(version, judged),
        choices=[scored.effect(choice) for choice in other_choices(scored, strategy)],
        cutoff_charts=cutoff_charts(scored, strategy),
    )


def _champions_strategy(version: Version) -> Strategy:
    return Strategy(version.cutoffs[version.champion])


def _at_the_cutoff(version: Version, scored: ScoredLoans) -> _AtTheCutoff:
    strategy = _champions_strategy(version)
    applicants = scored.arriving or scored
    referred_share = applicants.loans.mean(applicants.referrals(strategy))
    return _AtTheCutoff(scored.effect(strategy), referred_share)
