"""The champion against the score or grade that the lender uses now."""

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.errors import UnusableData
from loanscore.schema.fields import CategoryField, NumberField
from loanscore.statistics import auc, delong, or_ones
from loanscore.version.summary import Benchmark, Swap
from loanscore_training.data.applied import values_in
from loanscore_training.fitting.run import Run


def benchmark(run: Run) -> Benchmark | None:
    if not (name := run.book.settings.benchmark):
        return None
    theirs = _as_risk(run, name)
    known = np.flatnonzero(~np.isnan(theirs))
    loans, theirs, ours = run.test.loans.take(known), theirs[known], run.tested.probability[known]
    if len(set(loans.y)) < 2 or not np.ptp(theirs):
        raise UnusableData(
            f"--benchmark: too few of the test rows have different values of {name}."
        )
    weight = or_ones(loans.weight, len(loans))
    # A grade cannot be split, so the rate is the nearest to the champion's that it can give.
    passed = _best(theirs, weight, loans.mean(~run.strategy.too_risky(ours)))
    approved = _best(ours, weight, loans.mean(passed))

    def rate(rows: Bools) -> float | None:
        return loans.mean(loans.y, rows) if rows.any() else None

    swaps = [
        Swap(loans.mean(rows), rate(rows)) for rows in (approved & ~passed, passed & ~approved)
    ]
    return Benchmark(
        column=name,
        rows=len(loans),
        auc=auc(loans.y, theirs, weight).value,
        champion_auc=auc(loans.y, ours, weight).value,
        p_value=delong(loans.y, ours, theirs, weight)[1],
        approval_rate=loans.mean(passed),
        bad_rate=rate(passed),
        champion_bad_rate=rate(approved),
        swapped_in=swaps[0],
        swapped_out=swaps[1],
    )


def _best(risk: Floats, weight: Floats, share: float) -> Bools:
    """The safest rows, as near to that share as ties allow, but never all."""
    which = np.unique(risk, return_inverse=True)[1]
    reached = np.bincount(which, weight).cumsum()[:-1] / weight.sum()
    return np.asarray(which <= (np.abs(reached - share).argmin() if len(reached) else 0))


def _as_risk(run: Run, name: str) -> Floats:
    """The test rows' values, turned so that higher is riskier. The training rows say which way."""
    column, y = run.book.closed.columns[name], run.audit.loans.y
    if (tested := values_in(run.test.sheet, column)) is None:
        raise UnusableData(f"--benchmark: the test rows lack {name}.")
    known = ~np.isnan(trained := column.values[run.audit.rows])
    trained, y = trained[known], y[known]
    if len(set(y)) < 2:
        raise UnusableData(
            f"--benchmark: {name} is empty for all the defaults, or all the good loans."
        )
    field = column.field
    if not isinstance(field, CategoryField):
        special = field.reading.codes if isinstance(field, NumberField) else ()
        tested = np.where(np.isin(tested, special), np.nan, tested)
        return tested if auc(y, trained).value >= 0.5 else -tested
    codes = trained.astype(int)
    rates = (np.bincount(codes, y, field.levels) + 5 * y.mean()) / (
        np.bincount(codes, None, field.levels) + 5
    )
    # Grades such as A1 to G5 keep their own order, if it tells nearly as much as their rates do.
    in_order = auc(y, trained).value - 0.5
    if abs(in_order) >= 0.85 * (auc(y, rates[codes]).value - 0.5):
        rates = np.sign(in_order) * np.arange(field.levels)
    return np.where(tested >= 0, rates[np.nan_to_num(tested).astype(int)], np.nan)
