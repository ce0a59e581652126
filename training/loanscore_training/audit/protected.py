"""Attributes that fair-lending law keeps out of a score, known by words, by values or by shape."""

import re
from functools import cache

import numpy as np
from babel import Locale
from babel.core import get_global

from loanscore.arrays import Floats
from loanscore.schema.fields import CategoryField
from loanscore.words.entries import Attribute
from loanscore.words.phrases import Phrases, spoken
from loanscore.words.protected import (
    LONGEST_CODE,
    MOST_ROWS,
    Shares,
    attribute_with_values,
    protected_by_sayings,
    share_of,
)
from loanscore.words.sayings import Saying
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.audit.ages import ages_in_years, are_age_bands, names_something_else
from loanscore_training.audit.value_shapes import is_a_flag, is_a_small_count
from loanscore_training.data.recognition import Recognised

_LANGUAGE_CODES = "en zh hi es fr ar bn pt ru ur id ms de ja tr ko vi it fa pl nl th sw uk ta sv"
_LANGUAGES = _LANGUAGE_CODES.split()
_LOCALE = re.compile(r"(?P<language>[a-z]{2})([-_][A-Z]{2})?")
_POSTCODE = re.compile(
    r"""
    \d{2,4} [x*]{1,3}                           # 860xx
    | \d{5}-\d{3,4} | \d\d-\d{3} | \d{3}-\d{4}  # The US and Brazil, Poland, Japan
    | \d{4} [ ]? [a-z]{2}                       # The Netherlands
    | [a-z]{1,2} \d [a-z\d]? [ ] \d [a-z]{2}    # Britain
    | [a-z] \d [a-z] [ ]? \d [a-z] \d           # Canada
    """,
    re.VERBOSE | re.IGNORECASE,
)
_REGIONS = Phrases("state, st, province, region, county, canton, estado, uf")

_MOST_LABELS = 500
_FEWEST_POSTCODES = 5
_FEWEST_COUNTRY_CODES = 3
# Short codes are alike by chance, as a state's is to a country's. So nearly all of them must fit.
_LEAST_ROWS_OF_COUNTRY_CODES = 0.97
_LEAST_LABELS_OF_LANGUAGES = 0.8


def protected_attribute(
    name: str, column: Recognised | None, vocabulary: Vocabulary, lent_on: Floats | None = None
) -> str | None:
    """Why a column is protected, or None if it is not. `lent_on` are the loans' own dates."""
    if why := protected_by_words(name, column, vocabulary):
        return why
    if column is None:
        return None
    if not isinstance(column.field, CategoryField):
        if ages_in_years(column, vocabulary, lent_on) is None:
            return None
        return (
            "Its values are spread as adults' ages or births are, and its name says nothing else."
        )

    shares = _shares(column.field, column.values)
    if what := _by_values(name, shares, vocabulary):
        return f"By its values it holds {what}."
    if are_age_bands(list(shares)) and not names_something_else(name, vocabulary):
        return "Its values are bands of adults' ages, and its name says nothing else."
    return None


def protected_by_words(name: str, column: Recognised | None, vocabulary: Vocabulary) -> str | None:
    """Why a column's name or description shows it to be protected, if its values fit that."""
    if column is None:
        return protected_by_sayings(name, vocabulary)
    return protected_by_sayings(
        name, vocabulary, lambda key, saying: _could_hold(key, saying, column, vocabulary)
    )


def protected_mention(name: str, vocabulary: Vocabulary) -> str | None:
    """A warning, if a description speaks of a protected attribute outside its subject.

    Ages and places are passed over, since honest descriptions speak of those all the time.
    """
    *descriptions, _ = vocabulary.sayings(name)
    texts = [spoken(description.text) for description in descriptions]
    for key, attribute in vocabulary.attributes.items():
        is_mentioned = attribute.names.within(*texts) and not attribute.unless.within(*texts)
        if is_mentioned and key not in ("age", "place"):
            return (
                f"Its description mentions {attribute.what}. If the column holds that, name it "
                "with --protected."
            )
    return None


def _could_hold(key: str, saying: Saying, column: Recognised, vocabulary: Vocabulary) -> bool:
    """Whether a column's values fit the attribute that its words suggest.

    A yes or a no may be a person's sex, or say that they are over 60. But it is no postcode, and
    under a name such as `birth_date_verified` it only records a check.
    """
    # `zip_860` and `age_25` each mark one of the attribute's values.
    marks_one_value = any(map(str.isdigit, saying.readings[0].subject))
    if key == "place":
        return marks_one_value or not (is_a_flag(column) or is_a_small_count(column))
    if key in ("age", "birth"):
        is_a_check = saying.mentions(vocabulary.checks) and is_a_flag(column)
        return marks_one_value or not is_a_check
    return True


def _shares(field: CategoryField, values: Floats) -> Shares:
    codes = values[~np.isnan(values)].astype(int)
    counts = np.bincount(codes, minlength=field.levels)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_LABELS]
    rows = counts[commonest].sum()
    return {field.categories[code]: counts[code] / rows for code in commonest if counts[code]}


def _by_values(name: str, shares: Shares, vocabulary: Vocabulary) -> str | None:
    """The protected attribute that a column's categories are values of, if there is one."""
    if what := attribute_with_values(shares, vocabulary):
        return what
    if _are_postcodes(shares):
        return vocabulary.attributes["place"].what

    origin = vocabulary.attributes["origin"]
    if vocabulary.is_about(origin.unless, name):
        return None
    if _are_names_of_peoples(shares, origin):
        return "countries, nationalities or languages"
    if _are_country_codes(shares) and not vocabulary.is_about(_REGIONS, name):
        return "countries"
    if _are_language_codes(shares):
        return "languages"
    return None


def _are_postcodes(shares: Shares) -> bool:
    postcodes = [label for label in shares if _POSTCODE.fullmatch(label)]
    return len(postcodes) >= _FEWEST_POSTCODES and share_of(postcodes, shares) > MOST_ROWS


def _are_names_of_peoples(shares: Shares, origin: Attribute) -> bool:
    matching = []
    for label in shares:
        said = spoken(label)
        if said in _countries_and_languages() or origin.values.equal(said):
            matching.append(label)
    are_most_labels = len(matching) >= max(2, len(shares) / 2)
    return are_most_labels and share_of(matching, shares) > MOST_ROWS


def _are_country_codes(shares: Shares) -> bool:
    codes = [label for label in shares if label in _country_codes()]
    are_nearly_all = share_of(codes, shares) > _LEAST_ROWS_OF_COUNTRY_CODES
    return are_nearly_all and len(shares) >= _FEWEST_COUNTRY_CODES


def _are_language_codes(shares: Shares) -> bool:
    locales = [_LOCALE.fullmatch(label) for label in shares]
    languages = {locale["language"] for locale in locales if locale}.intersection(_LANGUAGES)
    fewest = max(2, _LEAST_LABELS_OF_LANGUAGES * len(shares))
    return "en" in languages and len(languages) >= fewest


@cache
def _countries_and_languages() -> frozenset[str]:
    """Their names in each of `_LANGUAGES`, from CLDR. A language's is often its people's too."""
    names: set[str] = set()
    for language in _LANGUAGES:
        locale = Locale(language)
        names.update(name for code, name in locale.territories.items() if code.isalpha())
        names.update(name for code, name in locale.languages.items() if len(code) == 2)
    said = [spoken(name) for name in names]
    # A very short name could as well be a code for anything.
    return frozenset(text for text in said if len(text) > LONGEST_CODE or not text.isascii())


@cache
def _country_codes() -> frozenset[str]:
    codes = [*Locale("en").territories, *get_global("territory_aliases")]
    return frozenset(code for code in codes if code.isalpha())
