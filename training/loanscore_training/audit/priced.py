"""Find the inputs that are calculated from the lender's price. No name is looked at.

An instalment, the total interest and the total repayable are each the amount lent, times a factor
that depends only on the rate and the term and that rises with the rate. A ratio such as
payment-to-income has a third column in it. In logarithms, then, two or three columns add up to a
smooth function of the rate and the term, whatever the lender's formula and units are.

A score from which the price was set follows the price by itself, and so is part of no such sum.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField, NumberField
from loanscore_training.data.recognition import Recognised

_HIGHEST_USUAL_RATE = 100
_FEWEST_RATES = 3
_FEWEST_ROWS = 60
_MOST_SEARCHED_ROWS = 600
_MOST_CHECKED_ROWS = 2000
_LEAST_FILLED = 0.6
_MOST_AMOUNTS = 100
_MOST_TERMS = 40
"""In a wider table, the amounts and terms that stand nearest to the price are tried."""

_FEW_TERMS = 8
_MOST_DIFFERENT_TERMS = 120
_LONGEST_TERM = 480
_ROWS_TO_A_COEFFICIENT = 5

_LOOSE_FIT = 0.25
"""A sum is looked into if its variance is under this share of that of each column in it."""
_MOST_LOOKED_INTO = 12
_TIGHT_FIT = 0.1
"""A sum holds if its usual error is under this share of that of each column in it."""
_MOST_ERROR_WITH_THE_PRICE = 0.5
"""The price must also cut the sum's usual error to this share."""
_EXACT = 1e-9
_ELASTICITIES = (0.01, 1.3)
"""When a rate rises by 1%, a payment rises by up to about 1%. A ratio from which the rate was set
moves by more, since a price has a floor."""
_REFITS = 3
_STRAY = 5
"""A row is left out of a fit if its error is so many times the usual one."""
_MOST_ZEROS = 6


@dataclass(frozen=True, kw_only=True)
class _Sum:
    """Columns whose logarithms, added and subtracted, follow the price and the term."""

    added: tuple[str, ...]
    subtracted: tuple[str, ...]
    term: str | None

    @property
    def names(self) -> tuple[str, ...]:
        return self.added + self.subtracted


def calculated_from(price: Recognised, columns: list[Recognised]) -> dict[str, str]:
    """The columns that are calculated from a price, each with the evidence.

    Those that stand nearest to the price in the table come first among `columns`.
    """
    is_priced = price.values > 0
    rates = price.values[is_priced]
    if not isinstance(price.field, NumberField) or len(rates) < _FEWEST_ROWS:
        return {}
    if np.median(rates) > _HIGHEST_USUAL_RATE or len(np.unique(rates)) < _FEWEST_RATES:
        return {}

    amounts: dict[str, Floats] = {}
    terms: dict[str, Floats] = {}
    for column in columns:
        values = column.values[is_priced]
        if _could_be_a_term(column, values):
            if len(terms) < _MOST_TERMS:
                terms[column.field.name] = values
        elif _could_be_an_amount(column, values) and len(amounts) < _MOST_AMOUNTS:
            amounts[column.field.name] = np.where(values > 0, values, np.nan)
    return _Search(price.field.name, rates, amounts, terms).run()


def _could_be_a_term(column: Recognised, values: Floats) -> bool:
    filled = values[~np.isnan(values)]
    levels = np.unique(filled)
    if len(levels) < 2 or len(filled) < _LEAST_FILLED * len(values):
        return False
    if len(levels) <= _FEW_TERMS:
        return True
    if isinstance(column.field, CategoryField):
        return False
    are_whole = not (levels % 1).any()
    are_short = levels[0] > 0 and levels[-1] <= _LONGEST_TERM
    return bool(are_whole and are_short and len(levels) <= _MOST_DIFFERENT_TERMS)


def _could_be_an_amount(column: Recognised, values: Floats) -> bool:
    return isinstance(column.field, NumberField) and bool(np.mean(values > 0) >= _LEAST_FILLED)


class _Search:
    def __init__(
        self, price: str, rates: Floats, amounts: Mapping[str, Floats], terms: Mapping[str, Floats]
    ) -> None:
        self._price = price
        self._log_rates = np.log(rates) - np.log(rates).mean()
        self._amounts = amounts
        self._logs = {name: np.log(values) for name, values in amounts.items()}
        self._terms = terms

    def run(self) -> dict[str, str]:
        """Sums of two columns come first, since they leave no doubt which one is calculated."""
        found: dict[str, str] = {}
        for size in (2, 3):
            while more := self._calculated(size, but_for=found):
                found |= more
        return found

    def _calculated(self, size: int, *, but_for: Mapping[str, str]) -> dict[str, str]:
        names = [name for name in self._logs if name not in but_for]
        if len(names) < size:
            return {}
        logs = np.column_stack([self._logs[name] for name in names])
        gaps = np.isnan(logs)
        fullest_first = np.argsort(gaps.sum(axis=1), kind="stable")
        rows = fullest_first[: min(_MOST_SEARCHED_ROWS, max(len(logs) // 2, _FEWEST_ROWS))]
        logs = np.where(gaps, np.nanmedian(logs, axis=0), logs)

        likely: list[tuple[float, _Sum]] = []
        for term in (None, *self._terms):
            likely += self._likely_sums(names, logs, rows, term, size)
        likely.sort(key=lambda scored: scored[0])

        found: dict[str, str] = {}
        for _, candidate in likely[:_MOST_LOOKED_INTO]:
            if verdict := self._verdict(candidate):
                found.setdefault(*verdict)
        return found

    def _likely_sums(
        self, names: list[str], logs: Floats, rows: Array, term: str | None, size: int
    ) -> Iterator[tuple[float, _Sum]]:
        """The sums that nearly hold, each after the share of its variance that the price leaves."""
        if term:
            rows = rows[~np.isnan(self._terms[term][rows])]
        by_term, by_both = self._designs(term, rows)
        if len(rows) < _ROWS_TO_A_COEFFICIENT * by_both.shape[1]:
            return
        without_price = _covariance_left(logs[rows], by_term)
        with_price = _covariance_left(logs[rows], by_both)

        sums = _tight_sums(with_price, size)
        signs = np.array([1] + [-1] * (size - 1))
        pairs = (sums[:, :, None], sums[:, None, :])
        variance_with = with_price[pairs] @ signs @ signs
        variance_without = without_price[pairs] @ signs @ signs
        share_left = (variance_with + _EXACT) / (variance_without + _EXACT)
        for place in np.argsort(share_left)[:_MOST_LOOKED_INTO]:
            first, *others = (names[at] for at in sums[place])
            yield (
                float(share_left[place]),
                _Sum(added=(first,), subtracted=tuple(others), term=term),
            )

    def _designs(self, term: str | None, rows: Array) -> tuple[Floats, Floats]:
        """The terms of a linear model that knows the loan's term, and of one with the price too."""
        by_term = np.ones((len(rows), 1))
        if term:
            values = self._terms[term][rows]
            levels = np.unique(values)
            if len(levels) <= _FEW_TERMS:
                by_term = (values[:, None] == levels).astype(float)
            else:
                by_term = np.vander(np.log(values) - np.log(values).mean(), 5)
        log_rates = self._log_rates[rows, None]
        return by_term, np.hstack([by_term, by_term * log_rates, by_term * log_rates**2])

    def _verdict(self, candidate: _Sum) -> tuple[str, str] | None:
        """The calculated column and the evidence, if the sum holds when stray rows are ignored."""
        total = sum(self._logs[name] for name in candidate.added) - sum(
            self._logs[name] for name in candidate.subtracted
        )
        assert isinstance(total, np.ndarray)
        is_filled = ~np.isnan(total)
        if candidate.term:
            is_filled &= ~np.isnan(self._terms[candidate.term])
        rows = np.flatnonzero(is_filled)
        rows = rows[:: len(rows) // _MOST_CHECKED_ROWS + 1]
        by_term, by_both = self._designs(candidate.term, rows)
        if len(rows) < max(_FEWEST_ROWS, _ROWS_TO_A_COEFFICIENT * by_both.shape[1]):
            return None

        error, fitted = _robust_fit(total[rows], by_both)
        error_without_price, _ = _robust_fit(total[rows], by_term)
        if error + _EXACT >= _MOST_ERROR_WITH_THE_PRICE * error_without_price:
            return None
        for name in candidate.names:
            error_alone, _ = _robust_fit(self._logs[name][rows], by_both)
            if error + _EXACT >= _TIGHT_FIT * error_alone:
                return None

        straight = np.column_stack([by_term, self._log_rates[rows]])
        elasticity = np.linalg.lstsq(straight, fitted)[0][-1]
        least, most = _ELASTICITIES
        if not least <= abs(elasticity) <= most:
            return None

        calculated = self._calculated_column(candidate, rises=elasticity > 0)
        if calculated is None:
            return None
        sources = [self._price, *candidate.names, candidate.term]
        *first_sources, last = (source for source in sources if source and source != calculated)
        listed = ", ".join(first_sources)
        why = (
            f"It is calculated from the lender's price: {listed} and {last} give it to within "
            f"{max(error, 0.0001):.2%} in half of the loans. A model that used it would repeat "
            "past decisions, and could not run before the price is set."
        )
        return calculated, why

    def _calculated_column(self, candidate: _Sum, *, rises: bool) -> str | None:
        """Any column of a sum follows from the others. This is the one that came last."""
        if len(candidate.names) == 3:
            # A ratio is far smaller than the sums of money that it is made of.
            return min(candidate.subtracted, key=lambda name: np.nanmedian(self._amounts[name]))

        payment, amount = candidate.names if rises else reversed(candidate.names)
        # People ask for round sums. If that is what rises, the price was set from it or cut it.
        is_rounder = _final_zeros(self._amounts[payment]) > _final_zeros(self._amounts[amount]) + 1
        return None if is_rounder else payment


def _covariance_left(logs: Floats, design: Floats) -> Floats:
    """The covariance of what a linear model leaves unexplained of each column."""
    errors = logs - design @ np.linalg.lstsq(design, logs)[0]
    return np.asarray(errors.T @ errors / (len(logs) - design.shape[1]))


def _tight_sums(covariance: Floats, size: int) -> Array:
    """The columns, a row for each sum, of which the first less the others nearly vanishes."""
    own = np.diag(covariance)
    of_difference = own[:, None] + own - 2 * covariance
    least_own = np.minimum.outer(own, own)
    if size == 2:
        return np.argwhere(np.triu(of_difference < _LOOSE_FIT * least_own, k=1))

    sums = []
    for first in range(len(own)):
        less_one = of_difference[first]
        less_two = less_one[:, None] + less_one - own[first] + 2 * covariance
        is_tight = less_two < _LOOSE_FIT * np.minimum(least_own, own[first])
        sums += [(first, second, third) for second, third in np.argwhere(np.triu(is_tight, k=1))]
    return np.array(sums, dtype=int).reshape(-1, 3)


def _robust_fit(values: Floats, design: Floats) -> tuple[float, Floats]:
    """The median error of a linear model that ignores stray rows, and its fitted values."""
    is_used: Bools = np.ones(len(values), dtype=bool)
    for _ in range(_REFITS + 1):
        fitted = design @ np.linalg.lstsq(design[is_used], values[is_used])[0]
        errors = np.abs(values - fitted)
        usual_error = float(np.median(errors))
        is_used = errors <= _STRAY * usual_error
    return usual_error, fitted


def _final_zeros(amounts: Floats) -> float:
    """How many zeros an amount ends in, on average, when it is written in cents."""
    cents = np.round(100 * amounts[~np.isnan(amounts)])
    return float(sum(np.mean(cents % 10**zeros == 0) for zeros in range(1, _MOST_ZEROS + 3)))
