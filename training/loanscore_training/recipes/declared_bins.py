"""Read the scorecard bins that a lender has declared for an input, under `[fields]`."""

from collections.abc import Sequence

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.errors import InvalidSetting
from loanscore.names import suggestion
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, Field
from loanscore_training.recipes.bound_columns import special_codes


def declared_edges(field: Field, declared: Sequence[object]) -> Floats:
    """Sort a number's edges, and drop any that lies beyond a code, which has a bin of its own."""
    if not all(isinstance(edge, float) for edge in declared):
        raise InvalidSetting(f"fields.{field.name}.bins: it holds numbers, so give their edges.")
    edges = np.unique(np.array(declared, np.float64))

    codes = special_codes(field)
    nearest_low_code = codes[codes < field.seen.low].max(initial=-np.inf)
    nearest_high_code = codes[codes > field.seen.low].min(initial=np.inf)
    border_of_high_code = np.nextafter(nearest_high_code, -np.inf)
    return np.asarray(edges[(edges > nearest_low_code) & (edges < border_of_high_code)])


def declared_bin_of_code(field: CategoryField, declared: Sequence[object]) -> Array:
    """Give each category's code its bin. Categories that no list names share one more bin."""
    setting = f"fields.{field.name}.bins"
    named = {label for labels in declared if isinstance(labels, tuple) for label in labels}
    unnamed = set(field.categories) - named

    bin_of_code = np.full(field.levels, len(declared))
    for number, labels in enumerate(declared):
        if not isinstance(labels, tuple):
            raise InvalidSetting(
                f'{setting}: it holds categories, so give lists: [["a"], ["b", "c"]].'
            )
        for label in labels:
            code = len(field.categories) if label == "(rare)" else field.parse(label)
            if NEW_CATEGORY < code < field.levels:
                bin_of_code[int(code)] = number
            # A category that no loan has is passed over, unless it looks like a misspelling.
            elif nearest := suggestion(label, unnamed):
                raise InvalidSetting(f"{setting}: no loan has the category {label!r}{nearest}.")

    if field.direction:
        bin_of_code = _numbered_as_they_appear(bin_of_code)
        if (np.diff(bin_of_code[: field.ordered]) < 0).any():
            raise InvalidSetting(
                f"{setting}: it has a direction, so a bin may join only neighbours."
            )
    _, without_empty_bins = np.unique(bin_of_code, return_inverse=True)
    return without_empty_bins


def _numbered_as_they_appear(bin_of_code: Array) -> Array:
    """Renumber the bins, so that those of the ordered categories come first, and in their order."""
    old_numbers = list(dict.fromkeys(bin_of_code.tolist()))
    return np.array([old_numbers.index(number) for number in bin_of_code])
