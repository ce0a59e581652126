"""Gather the report's figures, and fill in its template."""

from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from loanscore.arrays import Floats
from loanscore.deciding.decider import Decider
from loanscore.statistics import mean, or_ones
from loanscore.strategy.strategy import Strategy
from loanscore.version.figures import CutoffEffect
from loanscore.version.settings import Business
from loanscore.version.version import Version
from loanscore_training.data.loans import Loans
from loanscore_training.evaluation.figures import pairwise_tests
from loanscore_training.fitting.cutoffs import ScoredLoans, other_choices
from loanscore_training.fitting.run import Run
from loanscore_training.report import charts
from loanscore_training.report.behaviour import Labelled, dependence, importance, reason_agreement
from loanscore_training.report.derived import derived_rows
from loanscore_training.report.fairness import fairness
from loanscore_training.report.life_curve import ages_of_life
from loanscore_training.report.rendering import render
from loanscore_training.report.verdict import strength, worries
from loanscore_training.report.vintages import by_period, vintages

_MOST_RESPONSES = 6
_LEAST_TOP_OF_RESPONSES = 0.01
_HEADROOM = 1.1


class _PapersSteps(NamedTuple):
    """What the papers' preparation did to the training rows."""

    information: list[Labelled]
    """Each input's mutual information with the outcome, the highest first."""
    resampled: list[int]
    """The numbers of good loans and of defaults, after resampling."""


class _DefaultRate(NamedTuple):
    label: str
    rows: int
    observed: float
    predicted: float | None = None


class _Response(NamedTuple):
    """How the champion responds to one input. A category has no chart, and only `extras`."""

    name: str
    extras: list[Labelled]
    chart: Markup | None


class _Business(NamedTuple):
    terms: Business | None
    effect: CutoffEffect
    """What the champion's own cutoff does to the test rows."""
    choices: list[CutoffEffect]
    charts: list[Markup]


def render_report(run: Run, version: Version) -> str:
    deciders = {name: Decider(version, model=name) for name in version.models}
    champion = deciders[run.champion]
    champions_figures = version.summary.models[run.champion]
    test = run.test.loans
    test_weight = or_ones(test.weight, len(test))
    agreements = {name: reason_agreement(run, decider) for name, decider in deciders.items()}
    fairness_by_column = fairness(run)
    most_important_first = importance(run, champion)
    names_to_chart = [each.label for each in most_important_first[:_MOST_RESPONSES]]
    return render(
        "report.html",
        version=version,
        summary=version.summary,
        champion=champions_figures,
        strength=strength(champions_figures.auc),
        worries=worries(run, version, fairness_by_column, agreements),
        derived=derived_rows(version),
        colours=charts.COLOURS,
        curves=charts.model_curves(test.y, run.probabilities, run.champion, test_weight),
        pairs=pairwise_tests(test.y, run.probabilities, run.too_risky, test.weight),
        search=run.search,
        balance=np.bincount(run.search.study.loans.y).tolist(),
        papers=_papers_steps(run),
        vintages=vintages(run.book),
        ages=ages_of_life(run.lifetimes),
        bands=score_bands(version, test),
        periods=_rates_by_period(run),
        importance=most_important_first,
        responses=_responses(run, champion, names_to_chart),
        agreements=agreements,
        fairness=fairness_by_column,
        business=_business(run),
    )


def score_bands(version: Version, loans: Loans) -> list[_DefaultRate]:
    """The champion's predicted and observed default rates, for each doubling of the odds."""
    model = version.models[version.champion]
    log_odds, risk = model.calibration.apply(model.raw(loans.X))
    scores = np.rint(version.scale.points(log_odds))
    width = max(round(version.scale.doubling), 1)
    band_of_loan = scores // width * width

    bands = []
    for lowest in np.unique(band_of_loan):
        in_band = band_of_loan == lowest
        highest = lowest + width - 1
        band = _DefaultRate(
            label=f"{lowest:.0f} to {highest:.0f}",
            rows=int(in_band.sum()),
            observed=loans.mean(loans.y, in_band),
            predicted=loans.mean(risk, in_band),
        )
        bands.append(band)
    return bands


def cutoff_charts(scored: ScoredLoans, strategy: Strategy) -> list[Markup]:
    """Charts of the approval rate, the bad rate and any profit, each against the cutoff."""
    curve = scored.tradeoff

    def chart(values: Floats, label: str, *, is_share: bool) -> Markup:
        return charts.against_cutoff(
            curve.cutoff, values, label, chosen=strategy.cutoff, is_share=is_share
        )

    drawn = [
        chart(curve.approval_rate, "Approved", is_share=True),
        chart(curve.bad_rate, "Bad rate of the approved", is_share=True),
    ]
    if scored.earnings is not None:
        drawn.append(chart(curve.profit, "Profit per application", is_share=False))
    return drawn


def _papers_steps(run: Run) -> _PapersSteps | None:
    """There is nothing to show if none of the papers' models was trained."""
    prepared = run.search.study.shared.whole
    if not prepared:
        return None
    names = [run.audit.schema.names[column] for column in run.audit.loans.columns]
    selector = dict(prepared.steps)["select"]
    information = list(map(Labelled, names, selector.scores_.tolist()))
    information.sort(key=lambda each: each.value, reverse=True)
    return _PapersSteps(information, resampled=np.bincount(prepared.y).tolist())


def _rates_by_period(run: Run) -> list[_DefaultRate]:
    """Default rates by when loans were made. A book with a history has vintages in their place."""
    closed = run.book.closed
    if not closed.loan_date or closed.history:
        return []
    weight = or_ones(closed.weight, len(closed.y))
    periods = by_period(closed.columns[closed.loan_date].values)
    return [
        _DefaultRate(label, rows=int(rows.sum()), observed=mean(closed.y[rows], weight[rows]).value)
        for label, rows in periods.items()
    ]


def _responses(run: Run, champion: Decider, names: list[str]) -> list[_Response]:
    """The partial dependence on each of these inputs. The charts all share one scale."""
    dependences = [dependence(run, champion, name) for name in names]
    peaks = [each.probability.max(initial=_LEAST_TOP_OF_RESPONSES) for each in dependences]
    top = _HEADROOM * max(peaks, default=1)
    responses = []
    for each in dependences:
        chart = None
        if len(each.values):
            chart = charts.response(each.values, each.probability, unit=each.unit, top=top)
        responses.append(_Response(each.field.name, each.extras, chart))
    return responses


def _business(run: Run) -> _Business:
    has_earnings = run.tested.earnings is not None
    # The other cutoffs are chosen out of fold, so that the test rows decide nothing.
    choices = other_choices(run.contenders[run.champion].out_of_fold, run.strategy)
    return _Business(
        terms=run.book.settings.business if has_earnings else None,
        effect=run.tested.effect(run.strategy),
        choices=[run.tested.effect(choice) for choice in choices],
        charts=cutoff_charts(run.tested, run.strategy),
    )
