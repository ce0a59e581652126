"""The whole book of loans: its vintages, its early arrears, and its results by kind of loan."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import sqlalchemy as sa
from typing_extensions import TypedDict

from loanscore.errors import LoanscoreError
from loanscore.tape.rows import month_name
from loanscore_app.log.database import own
from loanscore_app.log.loans.definitions import stale_definitions
from loanscore_app.log.loans.maturity import Maturity
from loanscore_app.log.loans.summary import EARLY_AGES
from loanscore_app.log.loans.totals import ON_A_TAPE, Breakdown
from loanscore_app.log.tables import loan_totals
from loanscore_app.monitoring.early_arrears import EarlyArrears, Seen, early_arrears
from loanscore_app.monitoring.figures import Alarm
from loanscore_app.monitoring.loan_sums import sums_by
from loanscore_app.served_models import ServedModels

_LONGEST_CURVE = 120
"""In months."""
_BREAKDOWNS = (
    *(Breakdown.VINTAGE, Breakdown.ORIGIN, Breakdown.GRADE),
    *(Breakdown.RULES, Breakdown.ARM, Breakdown.UNDERWRITER),
)
_Sums = Counter[str]


class Results(TypedDict):
    """How some loans have done."""

    loans: int
    amount: float
    """The sum that was lent."""
    loss: float
    judged: int
    """The loans that are old enough to judge, and that have an outcome."""
    defaults: int
    """Of the judged loans."""
    observed_rate: float | None
    predicted_rate: float
    """Of the judged loans or, until there are any, of them all."""
    arrears_rates: dict[str, float | None]
    """By the age in months, of the loans whose vintage has reached it."""


class NamedResults(Results):
    name: str


class ArmResults(Results):
    test: str
    arm: str


class Vintage(Results):
    vintage: str
    """The month in which its loans were booked."""
    age: int | None
    """The age to which a tape has followed it."""
    curve: list[float | None]
    """The share of its loans that had defaulted by each age, from 0."""


class Book(Results):
    loans_without_amount: int
    open_loans: int
    balance: float
    """What the open loans owe."""
    vintages: list[Vintage]
    early_arrears: list[EarlyArrears]
    by_origin: list[NamedResults]
    by_grade: list[NamedResults]
    by_rule: list[NamedResults]
    """A loan is counted under every rule that fired on it."""
    by_arm: list[ArmResults]
    by_underwriter: list[NamedResults]


def book_of_loans(connection: sa.Connection, maturity: Maturity) -> Book | None:
    """It is None if the log knows of no loan."""
    sums: dict[str, dict[Any, _Sums]] = defaultdict(lambda: defaultdict(Counter))
    whole: _Sums = Counter()
    for row in sums_by(connection, maturity, *_BREAKDOWNS):
        figures = row._asdict()
        breakdown, subject, number = map(figures.pop, ("breakdown", "subject", "number"))
        for name in _names_in(breakdown, subject, number):
            sums[breakdown][name].update(figures)
        if breakdown == Breakdown.ORIGIN:
            whole.update(figures)
    if not whole["loans"]:
        return None

    vintages = sums[Breakdown.VINTAGE]
    curves = _curves(connection, maturity)
    return {
        **_results(whole),
        "loans_without_amount": whole["loans_without_amount"],
        "open_loans": whole["open_loans"],
        "balance": whole["balance_cents"] / 100,
        "vintages": [
            Vintage(
                vintage=month_name(month),
                age=maturity.age_of_vintage.get(month),
                **_results(of_month),
                curve=curves.get(month, []),
            )
            for month, of_month in vintages.items()
        ],
        "early_arrears": [early_arrears(age, _seen_at(age, vintages)) for age in EARLY_AGES],
        "by_origin": _by_name(sums[Breakdown.ORIGIN]),
        "by_grade": _by_name(sums[Breakdown.GRADE]),
        "by_rule": _by_name(sums[Breakdown.RULES]),
        "by_arm": [
            ArmResults(test=test, arm=arm, **_results(of_arm))
            for (test, arm), of_arm in sums[Breakdown.ARM].items()
        ],
        "by_underwriter": _by_name(sums[Breakdown.UNDERWRITER]),
    }


def has_any_loan(connection: sa.Connection) -> bool:
    is_a_loan = (loan_totals.c.breakdown == Breakdown.ORIGIN.value) & (loan_totals.c.loans > 0)
    query = sa.select(sa.exists().where(own(connection, loan_totals), is_a_loan))
    return bool(connection.scalar(query))


def tape_alarms(connection: sa.Connection, served: ServedModels) -> list[Alarm]:
    """Say so if the book's defaults are not all what `[tape]` now means by one."""
    try:
        faults = stale_definitions(connection, served.tape_settings())
    except LoanscoreError as error:
        faults = [f"{error} No tape can be loaded."]
    version = served.live.version.name
    return [Alarm(kind="tape", subject="settings", version=version, detail=one) for one in faults]


def _names_in(breakdown: str, subject: str, number: int) -> Iterable[Any]:
    if breakdown == Breakdown.VINTAGE:
        return [number]
    if breakdown == Breakdown.RULES:
        return set(json.loads(subject))
    if breakdown == Breakdown.ARM:
        return [tuple(subject.rsplit(" ", 1))]
    return [subject]


def _by_name(sums: dict[str, _Sums]) -> list[NamedResults]:
    return [NamedResults(name=name, **_results(sums[name])) for name in sorted(sums)]


def _results(sums: _Sums) -> Results:
    if sums["judged"]:
        predicted_rate = sums["judged_probability"] / sums["judged"]
    else:
        predicted_rate = sums["probability"] / sums["loans"]
    return {
        "loans": sums["loans"],
        "amount": sums["amount_cents"] / 100,
        "loss": sums["loss_cents"] / 100,
        "judged": sums["judged"],
        "defaults": sums["defaults"],
        "observed_rate": _share(sums["defaults"], sums["judged"]),
        "predicted_rate": predicted_rate,
        "arrears_rates": {
            str(age): _share(sums[f"behind_at_{age}"], sums[f"seen_at_{age}"]) for age in EARLY_AGES
        },
    }


def _seen_at(age: int, vintages: dict[int, _Sums]) -> list[Seen]:
    return [
        Seen(month_name(month), sums[f"seen_at_{age}"], sums[f"behind_at_{age}"])
        for month, sums in vintages.items()
        if sums[f"seen_at_{age}"]
    ]


def _curves(connection: sa.Connection, maturity: Maturity) -> dict[int, list[float | None]]:
    """Each vintage's default rate at every horizon that it has reached."""
    totals = loan_totals.c
    horizons = (totals.seen_from, totals.good_through, totals.bad_from)
    query = sa.select(totals.vintage, *horizons, totals.loans).where(
        own(connection, loan_totals),
        totals.breakdown == Breakdown.VINTAGE.value,
        totals.day == ON_A_TAPE,
    )
    rows_of = defaultdict(list)
    for vintage, *figures in connection.execute(query):
        rows_of[vintage].append(figures)

    curves = {}
    for vintage, rows in rows_of.items():
        seen_from, good_through, bad_from, loans = np.array(rows).T
        oldest = min(maturity.age_of_vintage.get(vintage, 0), _LONGEST_CURVE)
        ages = np.arange(oldest + 1)[:, None]
        # Many tapes begin in a loan's second month, which leaves its first with no figure.
        was_seen = seen_from <= ages
        bad = ((was_seen & (bad_from <= ages)) @ loans).tolist()
        good = ((was_seen & (good_through >= ages)) @ loans).tolist()
        curves[vintage] = [
            _share(count, count + others) for count, others in zip(bad, good, strict=True)
        ]
    return curves


def _share(count: int, of: int) -> float | None:
    return count / of if of else None
