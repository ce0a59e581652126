"""Rates as fractions, whether a tape writes `12%`, `12` or `0.12`."""

import numpy as np

from loanscore.arrays import Bools, Floats

_SURELY_A_FRACTION = 0.4
_SURELY_A_PERCENTAGE = 2.0
_DECIMAL_PLACES = 12


class RateScale:
    """Reads the rates of one tape, a block at a time."""

    def __init__(self, declared: str | None) -> None:
        self._declared = declared
        self._percentages_less_fractions = 0

    def fractions(self, written: Floats, *, has_percent_sign: Bools) -> Floats:
        is_percentage = has_percent_sign | self._bare_percentages(written, has_percent_sign)
        return np.where(is_percentage, np.round(written / 100, _DECIMAL_PLACES), written)

    def _bare_percentages(self, written: Floats, has_percent_sign: Bools) -> Bools:
        """A number such as 0.9 could be either, and so goes with most of the tape's others."""
        if self._declared:
            return np.full(len(written), self._declared == "percent")
        is_percentage = written >= _SURELY_A_PERCENTAGE
        is_fraction = (written > 0) & (written <= _SURELY_A_FRACTION) & ~has_percent_sign
        self._percentages_less_fractions += int(is_percentage.sum() - is_fraction.sum())
        if self._percentages_less_fractions > 0:
            return ~is_fraction
        if self._percentages_less_fractions < 0:
            return is_percentage
        return written >= 1
