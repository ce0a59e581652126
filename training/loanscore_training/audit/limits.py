"""Work out from the training rows which values of an input are credible.

Training's extremes may be slips themselves, so sizes are judged by its percentiles too.
"""

import numpy as np

from loanscore.arrays import Floats
from loanscore.schema.fields import DateField, NumberField
from loanscore.version.screen import wide_range
from loanscore.words.vocabulary import Vocabulary

_FEW_LEVELS = 20
_TAILS = (0.05, 0.95)
_MARGINS_IN_THE_RANGE = 10
_TIMES_THE_LARGE = 20
"""No credible value is more than so many times the 99th percentile."""
_TIMES_BELOW_THE_SMALL = 10
"""A value that is so many times below the 1st percentile is in another unit."""

_TENURES = ("employment", "residence", "relationship", "credit_history")
_LEAST_AT_THE_CAP = 0.05
_TIMES_THE_CAP = 6
_LONGEST_TENURE = 60

_MOST_ZEROS_OF_A_KNOWN_POSITIVE = 0.05
_MOST_ZEROS_OF_A_POSITIVE = 0.001
_MOST_MEDIAN_OVER_THE_SMALL = 20
_SMALLEST_THAT_IS_NO_COUNT = 6

_FEWEST_FOR_A_SIZE = 100
_SMALLEST_WITH_A_SIZE = 10


def credible_range(
    field: NumberField | DateField, amounts: Floats, vocabulary: Vocabulary
) -> tuple[float, float]:
    """The least and the most that an application may give without being referred."""
    seen = field.seen
    least, most = wide_range(seen.low, seen.high)
    if isinstance(field, DateField) or not seen.sizes:
        return least, most
    small, large = seen.sizes

    # A score on a fixed scale has no long tail, so little lies beyond what training saw of it.
    if _has_many_levels(amounts):
        low_tail, high_tail = np.quantile(amounts, _TAILS)
        margin = (seen.high - seen.low) / _MARGINS_IN_THE_RANGE
        least = max(least, seen.low - max(low_tail - seen.low, margin))
        most = min(most, seen.high + max(seen.high - high_tail, margin))
    least = max(least, -_TIMES_THE_LARGE * large)
    most = min(most, _TIMES_THE_LARGE * large)

    # A table may stop counting years of service, as "10+ years" does.
    is_a_tenure = vocabulary.meaning_of(field.name) in _TENURES
    if is_a_tenure and np.mean(amounts == seen.high) >= _LEAST_AT_THE_CAP:
        most = max(most, _TIMES_THE_CAP * seen.high, _LONGEST_TENURE)

    if _is_always_positive(field.name, amounts, vocabulary, small=small):
        least = max(least, small / _TIMES_BELOW_THE_SMALL, seen.low / 2)
    return float(least), float(most)


def _has_many_levels(amounts: Floats) -> bool:
    return len(np.unique(amounts)) > _FEW_LEVELS


def _is_always_positive(
    name: str, amounts: Floats, vocabulary: Vocabulary, *, small: float
) -> bool:
    """Whether zero is no credible value. `small` is the 1st percentile of the input's sizes."""
    known = vocabulary.known_input(name)
    share_of_zeros = float(np.mean(amounts <= 0))
    if known and known.positive:
        return share_of_zeros < _MOST_ZEROS_OF_A_KNOWN_POSITIVE
    # Few owe nothing, but some past borrowers did.
    if known and known.direction == "raises" and share_of_zeros:
        return False
    if share_of_zeros >= _MOST_ZEROS_OF_A_POSITIVE:
        return False

    # A share or a count runs all the way down to zero. An income or a price keeps away from it.
    is_near_the_median = small >= np.median(amounts) / _MOST_MEDIAN_OVER_THE_SMALL
    is_no_count = small >= _SMALLEST_THAT_IS_NO_COUNT or _has_many_levels(amounts)
    return bool(is_near_the_median and is_no_count) or vocabulary.is_about(vocabulary.money, name)


def least_size(field: NumberField, amounts: Floats) -> float:
    """The smallest credible value besides zero, or 0 if any size is credible.

    A rent is either none or some hundreds. In between, it has been given in thousands.
    """
    sizes = np.abs(amounts[amounts != 0])
    if not field.seen.sizes or field.seen.low < 0 or len(sizes) < _FEWEST_FOR_A_SIZE:
        return 0.0
    small, _ = field.seen.sizes
    if small < _SMALLEST_WITH_A_SIZE:
        return 0.0
    return float(min(sizes.min() / 2, small / _TIMES_BELOW_THE_SMALL))
