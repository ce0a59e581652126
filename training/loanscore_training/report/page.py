"""Gather the report's figures, and fill in its template."""

from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from loanscore.arrays import Array
from loanscore.deciding.decider import Decider
from loanscore.registry.version import Version
from loanscore.schema.dates import iso_date
from loanscore_training.data.book import values_in
from loanscore_training.evaluation.nested import pairwise_tests
from loanscore_training.fitting.cutoffs import earnings, other_choices, tradeoff
from loanscore_training.fitting.run import Run
from loanscore_training.report import charts
from loanscore_training.report.behaviour import dependence, importance, reason_agreement
from loanscore_training.report.fairness import fairness
from loanscore_training.report.verdict import strength, worries


def render_report(run: Run, version: Version) -> str:
    deciders = {name: Decider(version, model=name) for name in version.models}
    champion, y = deciders[run.champion], run.test.y
    agreements = {name: reason_agreement(run, decider) for name, decider in deciders.items()}
    groups, leaned_on = fairness(run), importance(run, champion)
    declined = {
        name: run.probabilities[name] >= decider.cutoff for name, decider in deciders.items()
    }
    details = {
        key: value for fitted in run.fitted.values() for key, value in fitted.details.items()
    }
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
    return environment.get_template("report.html").render(
        version=version,
        record=version.record,
        best=version.record["models"][run.champion],
        strength=strength(version.record["models"][run.champion]["auc"]),
        worries=worries(run, version, groups, agreements),
        colours=charts.COLOURS,
        curves=charts.model_curves(y, run.probabilities, run.champion),
        pairs=pairwise_tests(y, run.probabilities, declined),
        search=run.search,
        balance=np.bincount(run.search.study.rows.y).tolist(),
        details=details,
        card=_card(version, details.get("card", [])),
        bands=_bands(y, np.rint(champion.decide(run.test.X.copy()).score), run),
        periods=_periods(run),
        importance=leaned_on,
        responses=_responses(run, champion, [name for name, _ in leaned_on[:6]]),
        agreements=agreements,
        fairness=groups,
        **_business(run, champion.cutoff),
    )


def _card(version: Version, card: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Points that add up to the scorecard's own calibrated score."""
    if "scorecard" not in version.models:
        return []
    calibration, scale = version.models["scorecard"].calibration, version.policy.scale
    each = scale.points(calibration.intercept) / len({line["input"] for line in card})
    return [
        line | {"points": each + scale.factor * calibration.slope * line["raw"]} for line in card
    ]


def _bands(y: Array, scores: Array, run: Run) -> list[dict[str, Any]]:
    width = max(round(run.book.settings.scale.doubling), 1)
    lows, risk = scores // width * width, run.probabilities[run.champion]
    return [
        {"label": f"{low:.0f} to {low + width - 1:.0f}", "rows": int((lows == low).sum())}
        | {"observed": y[lows == low].mean(), "predicted": risk[lows == low].mean()}
        for low in np.unique(lows)
    ]


def _periods(run: Run) -> list[dict[str, Any]]:
    """The whole book by quarter, or by year if it spans more than five."""
    if not run.book.loan_date:
        return []
    days = run.book.columns[run.book.loan_date].values
    y, days = run.book.y[~np.isnan(days)], days[~np.isnan(days)]
    levels, which = np.unique(days, return_inverse=True)
    yearly = np.ptp(levels) > 5 * 365
    names = [
        d[:4] if yearly else f"{d[:4]} Q{(int(d[5:7]) + 2) // 3}" for d in map(iso_date, levels)
    ]
    labels = np.array(names)[which]
    return [
        {
            "label": label,
            "rows": int((labels == label).sum()),
            "observed": y[labels == label].mean(),
        }
        for label in sorted(set(names))
    ]


def _responses(run: Run, champion: Decider, names: list[str]) -> list[dict[str, Any]]:
    found = [dependence(run, champion, name) for name in names]
    top = 1.1 * max((d.probability.max(initial=0.01) for d in found), default=1)
    return [
        {"name": d.field.name, "extras": d.extras}
        | {
            "chart": charts.response(d.values, d.probability, d.unit, top)
            if len(d.values)
            else None
        }
        for d in found
    ]


def _business(run: Run, cutoff: float) -> dict[str, Any]:
    business, earned = run.book.settings.business, None
    amounts = values_in(run.test.sheet, run.book.columns[business.amount]) if business else None
    if business and amounts is not None and not np.isnan(amounts).all():
        earned = earnings(run.test.y, amounts, business)
    curve = tradeoff(run.test.y, run.probabilities[run.champion], earned)
    series = [
        (curve.approval_rate, "Approved", True),
        (curve.bad_rate, "Bad rate of the approved", True),
    ]
    series += [(curve.profit, "Profit per application", False)] * (earned is not None)
    options = {
        choice["cutoff"] for choice in other_choices(run.contenders[run.champion].tradeoff, cutoff)
    }
    return {
        "business": business if earned is not None else None,
        "impact": curve.at(cutoff),
        "choices": [curve.at(value) for value in sorted(options)],
        "impact_charts": [
            charts.against_cutoff(curve.cutoff, values, label, cutoff, share=share)
            for values, label, share in series
        ],
    }
