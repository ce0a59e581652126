"""What training saw of each input, beyond its counts by bin. A drift alarm quotes these."""

from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Floats
from loanscore.schema.fields import CategoryField, Field, NumberField
from loanscore.schema.schema import Schema
from loanscore.statistics import or_ones
from loanscore.version.baseline import BINS


@dataclass(frozen=True, kw_only=True)
class InputProfile:
    mean: float | None
    """The mean of its amounts, which leave out gaps and codes. It is None if there were none."""
    code_share: float
    """The share of the rows that held any code, such as a bureau's -9."""
    value_shares: tuple[float, ...]
    """The share of the rows that held each of `itemised_values`."""


def codes_of(field: Field) -> tuple[float, ...]:
    """A field's bureau codes, ascending. Only a number can have any."""
    return tuple(sorted(field.reading.codes)) if isinstance(field, NumberField) else ()


def itemised_values(field: Field) -> tuple[float, ...]:
    """The values, ascending, that are counted one by one because bins cannot tell them apart.

    They are the categories of an input that has more categories than bins, or the codes of an
    input that has several codes. Stored profiles and tallies rely on this choice and its order.
    """
    if isinstance(field, CategoryField):
        return tuple(map(float, range(field.levels))) if field.levels >= BINS else ()
    codes = codes_of(field)
    return codes if len(codes) > 1 else ()


def input_profiles(
    schema: Schema, X: Floats, weight: Floats | None = None
) -> dict[str, InputProfile]:
    weight = or_ones(weight, len(X))
    return {
        field.name: _profile(field, values, weight)
        for field, values in zip(schema.fields, X.T, strict=True)
    }


def _profile(field: Field, values: Floats, weight: Floats) -> InputProfile:
    is_code = np.isin(values, codes_of(field))
    is_amount = ~is_code & ~np.isnan(values)
    mean = None
    if not isinstance(field, CategoryField) and weight[is_amount].any():
        mean = float(np.average(values[is_amount], weights=weight[is_amount]))
    total = weight.sum()
    return InputProfile(
        mean=mean,
        code_share=float(weight[is_code].sum() / total),
        value_shares=tuple(
            float(weight[values == value].sum() / total) for value in itemised_values(field)
        ),
    )
