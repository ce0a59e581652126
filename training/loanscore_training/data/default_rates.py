"""The default rate of each category or bin, steadied so that a small one says little."""

import numpy as np

from loanscore.arrays import Array, Floats


def steadied_rates(
    codes: Array,
    y: Array,
    *,
    prior_loans: float,
    prior_rate: float,
    code_count: int = 0,
    weight: Floats | None = None,
) -> Floats:
    """Give each code's default rate, after adding to it `prior_loans` loans at `prior_rate`."""
    loans = np.bincount(codes, weights=weight, minlength=code_count)
    defaults = np.bincount(codes, weights=y if weight is None else weight * y, minlength=code_count)
    return np.asarray((defaults + prior_loans * prior_rate) / (loans + prior_loans))
