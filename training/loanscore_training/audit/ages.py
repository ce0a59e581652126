"""Know a column of people's ages, by its name, its description or the shape of its values."""

import re

import numpy as np

from loanscore.arrays import Floats
from loanscore.schema.fields import CategoryField, DateField
from loanscore.values.numbers import DAYS_IN
from loanscore.words.protected import saying_of_an_age
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.data.recognition import Recognised

_YEAR_OF_DAY_ZERO = 1970
_YEARS_OF_BIRTH = (1900, 2100)
_MOST_YEARS = 5000
"""An age whose median is larger than this is in days."""
_AGE_OF_THE_YOUNGEST = 19

_MEDIAN_OF_NAMED_AGES = (10, 100)
_YOUNGEST_ADULT = (16, 26)
_OLDEST_BAND = (50, 100)
_YOUNG = 0.05
_OLD = 0.99
_ADULTS_QUANTILES = {0.002: _YOUNGEST_ADULT, _YOUNG: (0, 32), 0.5: (27, 58), _OLD: (52, 95)}
"""The range in which each quantile of borrowers' ages lies. Nobody borrows before adulthood."""
_LEAST_YEARS_MET = 0.8
"""Between the young and the old, at least this share of the years of age are met with."""

_BAND = re.compile(r"\d\D+\d|[<>+代]")
_FEWEST_BANDS = 3


def names_something_else(name: str, vocabulary: Vocabulary) -> bool:
    """Whether words say what the column holds, so that its shape need not be guessed from."""
    if vocabulary.known_input(name):
        return True
    other_things = (vocabulary.measures, vocabulary.things, vocabulary.debts.names)
    return any(vocabulary.is_about(phrases, name) for phrases in other_things)


def are_age_bands(labels: list[str]) -> bool:
    """Whether categories are bands that run from young adults to old ones, such as `25-34`."""
    bands = [label for label in labels if _BAND.search(label)]
    # One label may be something like "unknown".
    if len(bands) < max(_FEWEST_BANDS, len(labels) - 1) or any("%" in label for label in labels):
        return False
    ends = [int(number) for label in labels for number in re.findall(r"\d+", label)]
    if len(ends) < _FEWEST_BANDS:
        return False
    return _within(min(ends), _YOUNGEST_ADULT) and _within(max(ends), _OLDEST_BAND)


def ages_in_years(
    column: Recognised, vocabulary: Vocabulary, lent_on: Floats | None = None
) -> Floats | None:
    """The column as people's ages, if it holds them in years or days, or as dates of birth."""
    if isinstance(column.field, CategoryField) or np.isnan(column.values).all():
        return None
    ages, could_be_guessed = _as_years(column, lent_on)
    if np.isnan(ages).all():
        return None

    name = column.field.name
    if saying_of_an_age(name, vocabulary) or vocabulary.names(vocabulary.attributes["birth"], name):
        lowest, highest = _MEDIAN_OF_NAMED_AGES
        return ages if lowest < np.nanmedian(ages) < highest else None
    if (
        could_be_guessed
        and _are_spread_as_ages(ages)
        and not names_something_else(name, vocabulary)
    ):
        return ages
    return None


def _as_years(column: Recognised, lent_on: Floats | None) -> tuple[Floats, bool]:
    """The ages that the values would be, and whether ages are ever written so without a name."""
    values = column.values
    present = values[~np.isnan(values)]
    are_whole = not (present % 1).any()
    if isinstance(column.field, DateField):
        return _years_since(values, lent_on), True
    if _within(present.min(), _YEARS_OF_BIRTH) and _within(present.max(), _YEARS_OF_BIRTH):
        born_on = (values - _YEAR_OF_DAY_ZERO) * DAYS_IN["years"]
        return _years_since(born_on, lent_on), True
    if np.median(np.abs(present)) > _MOST_YEARS:
        # Positive numbers of this size are far more often money than days.
        are_days_back = are_whole and bool(present.max() < 0)
        return np.floor(np.abs(values) / DAYS_IN["years"]), are_days_back
    return values, are_whole


def _years_since(born_on: Floats, lent_on: Floats | None) -> Floats:
    # Where the loans have no dates, the youngest borrowers are taken to have just come of age.
    guessed_day = np.nanmax(born_on) + _AGE_OF_THE_YOUNGEST * DAYS_IN["years"]
    days = (guessed_day if lent_on is None else lent_on) - born_on
    return np.asarray(np.floor(days / DAYS_IN["years"]))


def _are_spread_as_ages(ages: Floats) -> bool:
    shares = list(_ADULTS_QUANTILES)
    quantiles = dict(zip(shares, np.nanquantile(ages, shares), strict=True))
    if not all(_within(quantiles[share], bounds) for share, bounds in _ADULTS_QUANTILES.items()):
        return False
    young = quantiles[_YOUNG]
    old = quantiles[_OLD]
    years_met = np.unique(ages[(ages >= young) & (ages <= old)])
    return bool(len(years_met) >= _LEAST_YEARS_MET * (old - young))


def _within(value: float, bounds: tuple[int, int]) -> bool:
    least, most = bounds
    return bool(least <= value <= most)
