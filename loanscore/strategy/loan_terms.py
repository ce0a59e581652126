"""A loan's term in months, from the field in which an application gives it."""

import numpy as np

from loanscore.arrays import Floats
from loanscore.lifetime.curve import LONGEST_TERM
from loanscore.lifetime.prospects import in_whole_months
from loanscore.schema.fields import Field, NumberField
from loanscore.schema.schema import Schema
from loanscore.values.numbers import DAYS_IN


def months_in_a_period_of(term: Field | None) -> float:
    """A term counts months, unless its training values or its name gave another unit."""
    period = term.counted_period if isinstance(term, NumberField) else ""
    return DAYS_IN[period or "months"] / DAYS_IN["months"]


def in_periods_of(term: NumberField, months: Floats) -> Floats:
    """Terms as a field counts them, which may be in years or in days."""
    return np.round(months / months_in_a_period_of(term), 6)


def has_doubtful_unit(term: NumberField) -> bool:
    """Whether nothing gave a trained field's unit, and its values do not look like months."""
    looks_like_months = term.likely_period == "months" and term.seen.high <= LONGEST_TERM
    was_trained = term.seen.high > 0
    return was_trained and not (term.counted_period or looks_like_months)


def months_among_inputs(schema: Schema, X: Floats) -> Floats:
    """Each row's term, if just one of a model's inputs is named like a term. Otherwise all gaps."""
    # The words are slow to import, and a service that only scores never needs them.
    from loanscore.words.asked_terms import likely_terms

    numbers = {field.name: field for field in schema.fields if isinstance(field, NumberField)}
    names = likely_terms(list(numbers))
    if len(names) != 1 or has_doubtful_unit(numbers[names[0]]):
        return np.full(len(X), np.nan)
    periods = X[:, schema.names.index(names[0])]
    return in_whole_months(periods * months_in_a_period_of(numbers[names[0]]))
