"""Made-up applications, with the service's answers, for the receiving team to reconcile."""

import math
from typing import Any

import numpy as np

from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Decisions
from loanscore.deciding.factors import MOST_REASONS
from loanscore.exporting.unpacked import Unpacked
from loanscore.schema.applications import Applications, Inputs
from loanscore.schema.fields import CategoryField, DateField
from loanscore.values.dates import DAYS_IN_MONTH, iso_date
from loanscore.values.numbers import LARGEST

CASES = 300
_LOAN_DAY = 20_000
"""The date of every loan, in days since 1970. Only the time from other dates to it matters."""
_MOST_DAYS_FROM_THE_LOAN = 50_000
_MOST_THRESHOLDS = 100
_SHARE_OF_TYPICAL_VALUES = 0.4

_Application = dict[str, Any]


def made_up(model: Unpacked, *, reasons: bool, dates_as_days: bool) -> list[dict[str, Inputs]]:
    """Cases, each with its `inputs` and the answer that is `expected`.

    A date is ISO text, or with `dates_as_days` the number of days since 1970.
    """
    with_days = _applications(model)
    with_iso_dates = [_with_iso_dates(model, application) for application in with_days]

    decisions = model.decider.decide(_parsed(model.decider, with_iso_dates))
    answers = decisions.records()
    codes = _reason_codes(model.decider, decisions) if reasons else []

    applications = with_days if dates_as_days else with_iso_dates
    cases = []
    for row, (application, answer) in enumerate(zip(applications, answers, strict=True)):
        expected: dict[str, object] = {
            "probability": answer["probability"],
            "score": answer["score"],
        }
        if reasons:
            expected["reasons"] = codes[row]
        cases.append({"inputs": application, "expected": expected})
    return cases


def _parsed(decider: Decider, applications: list[_Application]) -> Applications:
    """The cases as the service would parse them, if its formulas came to the cases' values."""
    schema = decider.schema
    ready_made = decider.version.schema.ready_made()
    # The service needs the inputs that no tree tests, too.
    typical = ready_made.example() | schema.example()
    complete = [typical | application for application in applications]
    parsed = schema.parse(complete)
    derived_columns = [schema.names.index(name) for name in schema.derived]
    parsed.X[:, derived_columns] = ready_made.parse(complete).X[:, derived_columns]
    return parsed


def _reason_codes(decider: Decider, decisions: Decisions) -> list[list[str]]:
    """The model's own reasons. Where it finds only trifles, an export makes no second search."""
    points = decider.points_of(decisions)
    finds_nothing = decider.factors.finds_only_trifles(decisions.judgement.assessment, points)
    key_factors = decider.key_factors(decisions, points).tolist()
    return [
        [] if is_empty else [reason["code"] for reason in (reasons or [])[:MOST_REASONS]]
        for reasons, is_empty in zip(key_factors, finds_nothing, strict=True)
    ]


def _applications(model: Unpacked) -> list[_Application]:
    """Random combinations of the inputs' telling values. Dates are in days since 1970."""
    schema = model.decider.version.schema.ready_made()
    typical = schema.example()
    random = np.random.default_rng(0)
    columns = {}
    for field in model.inputs:
        telling = _telling_values(model, schema.names.index(field.name))
        values = [telling[at % len(telling)] for at in random.permutation(CASES)]
        if field.name == model.loan_date:
            values = [_LOAN_DAY] * CASES
        elif not isinstance(field, DateField):
            # With far-out values in every input, the cases would have only extreme scores.
            for row in np.flatnonzero(random.random(CASES) < _SHARE_OF_TYPICAL_VALUES):
                values[row] = typical[field.name]
        columns[field.name] = values
    return [{name: values[row] for name, values in columns.items()} for row in range(CASES)]


def _with_iso_dates(model: Unpacked, application: _Application) -> _Application:
    rewritten = dict(application)
    for field in model.inputs:
        if isinstance(field, DateField) and application[field.name] is not None:
            rewritten[field.name] = iso_date(application[field.name])
    return rewritten


def _telling_values(model: Unpacked, column: int) -> list[Any]:
    """The values that an export could get wrong: a gap, every code, and both sides of splits."""
    field = model.fields[column]
    if isinstance(field, CategoryField):
        return [None, "not a known category", *field.rare[:1], *field.categories]

    thresholds = [value for value in model.thresholds(column) if abs(value) < LARGEST]
    stride = len(thresholds) // _MOST_THRESHOLDS + 1
    thresholds = thresholds[::stride]
    if isinstance(field, DateField):
        return [None, *_days_around(thresholds)]

    moved_codes = [number for number, _ in field.reading.moved]
    just_past = [math.nextafter(threshold, math.inf) for threshold in thresholds]
    return [None, *field.reading.codes, *moved_codes, *thresholds, *just_past]


def _days_around(months_before_loan: list[float]) -> list[int]:
    """For each threshold, the last date that passes it and the first that does not."""
    spans = []
    for months in months_before_loan:
        longest_passing = math.floor(months * DAYS_IN_MONTH)
        spans += [longest_passing, longest_passing + 1]
    return [_LOAN_DAY - span for span in spans if abs(span) < _MOST_DAYS_FROM_THE_LOAN]
