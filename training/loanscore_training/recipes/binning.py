"""Cut one input into a few bins of like risk, and work out each bin's weight of evidence."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit
from sklearn.isotonic import isotonic_regression

from loanscore.arrays import Bools, Floats
from loanscore.schema.fields import CategoryField
from loanscore.statistics import or_ones
from loanscore_training.data.default_rates import steadied_rates
from loanscore_training.data.field_profiles import ordinary
from loanscore_training.data.loans import Loans
from loanscore_training.data.stretches import cautious_cuts, unseen_stretches
from loanscore_training.recipes.bin_search import BinRules, best_edges
from loanscore_training.recipes.bins import BAD, Bins
from loanscore_training.recipes.bound_columns import special_borders
from loanscore_training.recipes.declared_bins import declared_bin_of_code, declared_edges
from loanscore_training.settings import Settings

_LEAST_GAIN = 0.2
"""The log-likelihood that a cut must add. It is low, since the prior and the penalty help too."""
_LEAST_GAIN_FOR_A_FREE_NUMBER = 5.0
"""A number with no direction could zigzag. Noise seldom gains this at the best of fifty cuts."""
_PRIOR_LOANS_IN_A_BIN = 5.0
"""Loans of average risk that are added to every bin, so that a small bin says little."""
_PRIOR_LOANS_IN_A_CATEGORY = 30.0
"""The same are added to every category, before the categories are ranked by their risk."""


@dataclass(frozen=True)
class Binning:
    bins: Bins
    evidence: Floats
    """For each bin, its log-odds of default less those of all the loans."""


class _Cutting(NamedTuple):
    bins: Bins
    cuts: Floats
    """The edges between ordinary values. A direction holds across these edges, and no others."""


def bin_column(loans: Loans, column: int, most_bins: int, settings: Settings) -> Binning:
    """Bin the input at this place in the schema. Bins that the lender has declared are kept."""
    binner = _Binner(loans, column, most_bins, settings)
    cutting = binner.cut()
    return Binning(cutting.bins, binner.evidence(cutting))


class _Binner:
    def __init__(self, loans: Loans, column: int, most_bins: int, settings: Settings) -> None:
        self._field = loans.schema.fields[column]
        self._values = loans.X[:, column]
        self._y = loans.y
        self._weight = or_ones(loans.fit_weight, len(loans))
        self._default_rate = loans.mean(loans.y)

        own_settings = settings.fields.get(self._field.name)
        self._declared = own_settings.bins if own_settings else None
        is_free_number = not self._field.direction and not isinstance(self._field, CategoryField)
        self._rules = BinRules(
            most_bins=most_bins,
            least_share=settings.scorecard.least_bin,
            least_gain=_LEAST_GAIN_FOR_A_FREE_NUMBER if is_free_number else _LEAST_GAIN,
            direction=self._field.direction,
        )

    def cut(self) -> _Cutting:
        field = self._field
        if not isinstance(field, CategoryField):
            return self._cut_number()
        if self._declared is not None:
            bin_of_code = declared_bin_of_code(field, self._declared)
            edges = np.arange(bin_of_code.max(), dtype=np.float64)
            last_ordered_bin = bin_of_code[: field.ordered].max(initial=0)
            return _Cutting(Bins(field, edges, bin_of_code), cuts=edges[:last_ordered_bin])
        if field.direction:
            return self._cut_ordered_category(field)
        return self._cut_free_category(field)

    def _cut_number(self) -> _Cutting:
        if self._declared is None:
            cuts = self._best_ordinary_cuts()
        else:
            cuts = declared_edges(self._field, self._declared)
        edges = np.union1d(cuts, special_borders(self._field))
        return _Cutting(Bins(self._field, edges), cuts)

    def _cut_ordered_category(self, field: CategoryField) -> _Cutting:
        """Cut the codes as if they were numbers, so that a bin joins only neighbours."""
        cuts = self._best_ordinary_cuts()
        edges = np.union1d(cuts, special_borders(field))
        bin_of_code = np.searchsorted(edges, np.arange(field.levels))
        return _Cutting(Bins(field, edges, bin_of_code), cuts)

    def _cut_free_category(self, field: CategoryField) -> _Cutting:
        """Rank the categories by their default rates, and cut those ranks."""
        is_present = ~np.isnan(self._values)
        codes = np.nan_to_num(self._values).astype(int)
        rates = steadied_rates(
            codes,
            self._y,
            prior_loans=_PRIOR_LOANS_IN_A_CATEGORY,
            prior_rate=self._default_rate,
            code_count=field.levels,
            weight=np.where(is_present, self._weight, 0.0),
        )
        safest_first = rates.argsort(kind="stable")
        rank_of_code = safest_first.argsort()

        edges = self._best_edges(rank_of_code[codes].astype(float), among=is_present)
        bin_of_code = np.searchsorted(edges, rank_of_code)
        return _Cutting(Bins(field, edges, bin_of_code), cuts=edges)

    def _best_ordinary_cuts(self) -> Floats:
        cuts = self._best_edges(self._values, among=ordinary(self._field, self._values))
        stretches = list(unseen_stretches(self._field, self._values))
        return np.unique(cautious_cuts(self._field, stretches, cuts))

    def _best_edges(self, values: Floats, *, among: Bools) -> Floats:
        return best_edges(values[among], self._y[among], self._weight[among], self._rules)

    def evidence(self, cutting: _Cutting) -> Floats:
        bins, cuts = cutting
        outcomes = bins.outcomes(self._values, self._y, self._weight)
        loans = outcomes.sum(axis=1) + _PRIOR_LOANS_IN_A_BIN
        defaults = outcomes[:, BAD] + _PRIOR_LOANS_IN_A_BIN * self._default_rate
        rates = defaults / loans

        direction = self._field.direction
        if direction and len(cuts):
            # The prior pulls small bins further than large ones, which may put them out of order.
            first_bin = int(np.searchsorted(bins.edges, cuts[0]))
            ordered = slice(first_bin, first_bin + len(cuts) + 1)
            rates[ordered] = isotonic_regression(
                rates[ordered], sample_weight=loans[ordered], increasing=direction > 0
            )
        return np.asarray(logit(rates) - logit(self._default_rate))
