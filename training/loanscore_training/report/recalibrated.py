"""The report of a recalibrated version. Its figures are measured on the recent loans."""

from typing import NamedTuple

from loanscore.statistics import or_ones
from loanscore.strategy.strategy import Strategy
from loanscore.version.summary import CutoffEffect, Recalibration
from loanscore.version.version import Version
from loanscore_training.evaluation.figures import figures
from loanscore_training.evaluation.recent_loans import RecentLoans
from loanscore_training.fitting.cutoffs import ScoredLoans, other_choices
from loanscore_training.report import charts
from loanscore_training.report.page import cutoff_charts, score_bands, templates


class _AtTheCutoff(NamedTuple):
    effect: CutoffEffect
    referred_share: float


def described(done: Recalibration) -> str:
    low, high = done.rate_interval
    text = (
        f"Of {done.loans:,} loans in {done.source}, {done.default_rate:.1%} defaulted (with 95% "
        f"confidence, {low:.1%} to {high:.1%}). The champion gave them {done.before:.1%}, and now "
        f"gives {done.after:.1%}. Its AUC on them is {done.auc:.3f}."
    )
    if done.left_out:
        text += f" {done.left_out:,} more are left out, which it refers for {done.left_out_for}."
    return text


def render_recalibrated(version: Version, parent: Version, recent: RecentLoans) -> str:
    done = version.summary.recalibration
    assert done
    scored, strategy = recent.under(version), Strategy(version.cutoffs[version.champion])
    judged = scored.loans.take(~scored.referred)
    weight = or_ones(judged.weight, len(judged))
    risks = {name: model.probability(judged.X) for name, model in version.models.items()}
    models = {
        name: figures(judged.y, risk, Strategy(version.cutoffs[name]), weight)
        for name, risk in risks.items()
    }
    template = templates().get_template("recalibrated.html")
    return template.render(
        version=version,
        summary=version.summary,
        done=done,
        described=described(done),
        models=models,
        best=models[version.champion],
        now=_at_the_cutoff(version, scored),
        before=_at_the_cutoff(parent, recent.under(parent)),
        colours=charts.COLOURS,
        curves=charts.model_curves(judged.y, risks, version.champion, weight),
        bands=score_bands(version, judged),
        choices=[scored.effect(choice) for choice in other_choices(scored, strategy)],
        cutoff_charts=cutoff_charts(scored, strategy),
    )


def _at_the_cutoff(version: Version, scored: ScoredLoans) -> _AtTheCutoff:
    strategy = Strategy(version.cutoffs[version.champion])
    applied = scored.arriving or scored
    return _AtTheCutoff(scored.effect(strategy), applied.loans.mean(applied.referrals(strategy)))
