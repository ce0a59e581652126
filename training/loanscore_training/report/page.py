"""Gather the report's figures, and fill in its template."""

from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from loanscore.deciding.decider import Decider
from loanscore.statistics import mean, or_ones
from loanscore.strategy.strategy import Strategy
from loanscore.version.settings import Business
from loanscore.version.summary import CutoffEffect
from loanscore.version.version import Version
from loanscore_training.data.loans import Loans
from loanscore_training.evaluation.figures import pairwise_tests
from loanscore_training.fitting.cutoffs import ScoredLoans, other_choices
from loanscore_training.fitting.run import Run
from loanscore_training.report import charts
from loanscore_training.report.behaviour import dependence, importance, reason_agreement
from loanscore_training.report.fairness import fairness
from loanscore_training.report.verdict import strength, worries
from loanscore_training.report.vintages import by_period, vintages


def render_report(run: Run, version: Version) -> str:
    deciders = {name: Decider(version, model=name) for name in version.models}
    champion, y = deciders[run.champion], run.test.loans.y
    agreements = {name: reason_agreement(run, decider) for name, decider in deciders.items()}
    groups, leaned_on = fairness(run), importance(run, champion)
    return (
        templates()
        .get_template("report.html")
        .render(
            version=version,
            summary=version.summary,
            best=version.summary.models[run.champion],
            strength=strength(version.summary.models[run.champion].auc),
            worries=worries(run, version, groups, agreements),
            colours=charts.COLOURS,
            curves=charts.model_curves(
                y, run.probabilities, run.champion, or_ones(run.test.loans.weight, len(y))
            ),
            pairs=pairwise_tests(y, run.probabilities, run.too_risky, run.test.loans.weight),
            search=run.search,
            balance=np.bincount(run.search.study.loans.y).tolist(),
            papers=_papers_steps(run),
            vintages=vintages(run.book),
            bands=score_bands(version, run.test.loans),
            periods=_periods(run),
            importance=leaned_on,
            responses=_responses(run, champion, [name for name, _ in leaned_on[:6]]),
            agreements=agreements,
            fairness=groups,
            business=_business(run),
        )
    )


class _PapersSteps(NamedTuple):
    information: dict[str, float]
    resampled: list[int]


class _DefaultRate(NamedTuple):
    label: str
    rows: int
    observed: float
    predicted: float | None = None


class _Response(NamedTuple):
    name: str
    extras: list[tuple[str, float]]
    chart: Markup | None


class _Business(NamedTuple):
    terms: Business | None
    effect: CutoffEffect
    choices: list[CutoffEffect]
    charts: list[Markup]


def _papers_steps(run: Run) -> _PapersSteps | None:
    if not (whole := run.search.study.shared.whole):
        return None
    names = [run.audit.schema.names[at] for at in run.audit.loans.columns]
    information = dict(zip(names, dict(whole.steps)["select"].scores_.tolist(), strict=True))
    return _PapersSteps(information, np.bincount(whole.y).tolist())


def score_bands(version: Version, loans: Loans) -> list[_DefaultRate]:
    """The champion's predicted and observed default rates, for each doubling of the odds."""
    model = version.models[version.champion]
    log_odds, risk = model.calibration.apply(model.raw(loans.X))
    scores = np.rint(version.scale.points(log_odds))
    width = max(round(version.scale.doubling), 1)
    lows = scores // width * width
    bands = {f"{low:.0f} to {low + width - 1:.0f}": lows == low for low in np.unique(lows)}
    return [
        _DefaultRate(label, int(rows.sum()), loans.mean(loans.y, rows), loans.mean(risk, rows))
        for label, rows in bands.items()
    ]


def _periods(run: Run) -> list[_DefaultRate]:
    book = run.book
    if not book.closed.loan_date or book.closed.history:
        return []
    weight = or_ones(book.closed.weight, len(book.closed.y))
    return [
        _DefaultRate(label, int(rows.sum()), mean(book.closed.y[rows], weight[rows]).value)
        for label, rows in by_period(book.closed.columns[book.closed.loan_date].values).items()
    ]


def _responses(run: Run, champion: Decider, names: list[str]) -> list[_Response]:
    found = [dependence(run, champion, name) for name in names]
    top = 1.1 * max((d.probability.max(initial=0.01) for d in found), default=1)
    return [
        _Response(
            d.field.name,
            d.extras,
            charts.response(d.values, d.probability, d.unit, top) if len(d.values) else None,
        )
        for d in found
    ]


def _business(run: Run) -> _Business:
    tested, priced = run.tested, run.test.loans.earnings is not None
    choices = other_choices(run.contenders[run.champion].out_of_fold, run.strategy)
    return _Business(
        run.book.settings.business if priced else None,
        tested.effect(run.strategy),
        list(map(tested.effect, choices)),
        cutoff_charts(tested, run.strategy),
    )


def cutoff_charts(scored: ScoredLoans, strategy: Strategy) -> list[Markup]:
    curve = scored.tradeoff
    series = [
        (curve.approval_rate, "Approved", True),
        (curve.bad_rate, "Bad rate of the approved", True),
    ]
    if scored.loans.earnings is not None:
        series.append((curve.profit, "Profit per application", False))
    return [
        charts.against_cutoff(curve.cutoff, values, label, strategy.cutoff, share=share)
        for values, label, share in series
    ]


def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("loanscore_training.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["f"] = lambda value, form: (
        "\u2013" if value is None else format(value, form)
    )
    return environment
