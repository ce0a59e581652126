"""The champion against the score or grade that the lender uses now."""

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.errors import UnusableData
from loanscore.messages import Option
from loanscore.schema.fields import CategoryField, NumberField
from loanscore.statistics import auc, delong, or_ones
from loanscore.version.figures import Benchmark, Swap
from loanscore_training.data.applied import values_in
from loanscore_training.data.default_rates import steadied_rates
from loanscore_training.data.loans import Loans
from loanscore_training.fitting.run import Run

_AUC_OF_CHANCE = 0.5
_PRIOR_LOANS = 5
"""Each grade's default rate is steadied by this many loans at the overall rate."""
_NEARLY_AS_MUCH = 0.85


def benchmark(run: Run) -> Benchmark | None:
    """Compare the champion with the column named by --benchmark, at the same approval rate."""
    name = run.book.settings.benchmark
    if not name:
        return None
    risk_of_all = _as_risk(run, name)
    rated = np.flatnonzero(~np.isnan(risk_of_all))
    loans = run.test.loans.take(rated)
    their_risk = risk_of_all[rated]
    our_risk = run.tested.probability[rated]
    if not _has_both_outcomes(loans.y) or their_risk.min() == their_risk.max():
        raise UnusableData(
            Option("benchmark"), f": too few of the test rows have different values of {name}."
        )

    weight = or_ones(loans.weight, len(loans))
    # A grade cannot be split. So it comes as near to the champion's approval rate as it can, and
    # the champion is then held to the grade's rate.
    champions_rate = loans.mean(~run.strategy.too_risky(our_risk))
    they_approve = _safest(their_risk, weight, share=champions_rate)
    approval_rate = loans.mean(they_approve)
    we_approve = _safest(our_risk, weight, share=approval_rate)
    return Benchmark(
        column=name,
        rows=len(loans),
        auc=auc(loans.y, their_risk, weight).value,
        champion_auc=auc(loans.y, our_risk, weight).value,
        p_value=delong(loans.y, our_risk, their_risk, weight).p_value,
        approval_rate=approval_rate,
        bad_rate=_default_rate(loans, they_approve),
        champion_bad_rate=_default_rate(loans, we_approve),
        swapped_in=_swap(loans, we_approve & ~they_approve),
        swapped_out=_swap(loans, they_approve & ~we_approve),
    )


def _has_both_outcomes(y: Array) -> bool:
    return bool(y.any() and not y.all())


def _default_rate(loans: Loans, rows: Bools) -> float | None:
    return loans.mean(loans.y, rows) if rows.any() else None


def _swap(loans: Loans, rows: Bools) -> Swap:
    return Swap(share=loans.mean(rows), default_rate=_default_rate(loans, rows))


def _safest(risk: Floats, weight: Floats, *, share: float) -> Bools:
    """The safest rows, as near to a share as ties allow. The riskiest of several levels is out."""
    _, level_of_row = np.unique(risk, return_inverse=True)
    share_up_to_level = np.bincount(level_of_row, weight).cumsum() / weight.sum()
    misses = np.abs(share_up_to_level[:-1] - share)
    last_level = misses.argmin() if len(misses) else 0
    return np.asarray(level_of_row <= last_level)


def _as_risk(run: Run, name: str) -> Floats:
    """The test rows' values, turned so that higher is riskier. The training rows say which way."""
    column = run.book.closed.columns[name]
    test_values = values_in(run.test.sheet, column)
    if test_values is None:
        raise UnusableData(Option("benchmark"), f": the test rows lack {name}.")
    training_values = column.values[run.audit.rows]
    is_rated = ~np.isnan(training_values)
    training_values = training_values[is_rated]
    y = run.audit.loans.y[is_rated]
    if not _has_both_outcomes(y):
        raise UnusableData(
            Option("benchmark"), f": {name} is empty for all the defaults, or all the good loans."
        )

    field = column.field
    if isinstance(field, CategoryField):
        risk_of_grade = _risk_of_each_grade(field, training_values, y)
        is_known_grade = test_values >= 0
        test_grades = np.nan_to_num(test_values).astype(int)
        return np.where(is_known_grade, risk_of_grade[test_grades], np.nan)

    codes = field.reading.codes if isinstance(field, NumberField) else ()
    scores = np.where(np.isin(test_values, codes), np.nan, test_values)
    higher_is_riskier = auc(y, training_values).value >= _AUC_OF_CHANCE
    return scores if higher_is_riskier else -scores


def _risk_of_each_grade(field: CategoryField, values: Floats, y: Array) -> Floats:
    """Rank grades such as A1 to G5 by their own order, or else by their default rates.

    Their own order is kept if it tells nearly as much as the rates do.
    """
    grades = values.astype(int)
    rates = steadied_rates(
        grades, y, prior_loans=_PRIOR_LOANS, prior_rate=y.mean(), code_count=field.levels
    )

    power_of_order = auc(y, values).value - _AUC_OF_CHANCE
    power_of_rates = auc(y, rates[grades]).value - _AUC_OF_CHANCE
    if abs(power_of_order) >= _NEARLY_AS_MUCH * power_of_rates:
        return np.asarray(np.sign(power_of_order) * np.arange(field.levels))
    return rates
