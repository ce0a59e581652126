"""Attributes that fair-lending law keeps out of a score, known by name, by values or by shape."""

import re
from functools import cache

import numpy as np
from babel import Locale
from babel.core import get_global

from loanscore.arrays import Floats
from loanscore.schema.fields import CategoryField, DateField
from loanscore_training.data.recognition import Recognised
from loanscore_training.words.phrases import spoken
from loanscore_training.words.vocabulary import Attribute, Vocabulary, load_vocabulary

_TONGUES = "en zh hi es fr ar bn pt ru ur id ms de ja tr ko vi it fa pl nl th sw uk ta sv"
_LANGUAGES = _TONGUES.split()
_POSTCODE = re.compile(
    r"(?i)\d{2,4}[x*]{1,3}|\d{5}-\d{3,4}|\d\d-\d{3}|\d{3}-\d{4}|\d{4} ?[a-z]{2}"
    r"|[a-z]{1,2}\d[a-z\d]? \d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d"
)
_REGION = re.compile(r"\b(state|st|province|region|county|canton|estado|uf)\b")


def protected_attribute(
    name: str, column: Recognised | None, vocabulary: Vocabulary, lent_on: Floats | None = None
) -> str | None:
    """Why a column is protected, or None if it is not. `lent_on` are the loans' own dates."""
    for key, attribute in vocabulary.attributes.items():
        if _is_age(name, vocabulary) if key == "age" else vocabulary.names(attribute, name):
            return f"By its name it holds {attribute.what}."
    if column and isinstance(column.field, CategoryField):
        known = column.values[~np.isnan(column.values)].astype(int)
        counts = np.bincount(known, minlength=column.field.levels)
        top = np.argsort(-counts, kind="stable")[:500]
        shares = {
            column.field.categories[at]: counts[at] / counts[top].sum() for at in top if counts[at]
        }
        if what := _by_values(name, shares, vocabulary):
            return f"By its values it holds {what}."
        if _are_age_bands(list(shares)) and not _says_otherwise(name, vocabulary):
            return "Its values are bands of adults' ages, and its name says nothing else."
    elif column and ages_in_years(column, vocabulary, lent_on) is not None:
        return (
            "Its values are spread as adults' ages or births are, and its name says nothing else."
        )
    return None


def protected_name(name: str) -> str | None:
    """For a field that a rule names, and that training never saw."""
    return protected_attribute(name, None, load_vocabulary())


def _is_age(name: str, vocabulary: Vocabulary) -> bool:
    readings = vocabulary.readings(name)
    of_a_person = vocabulary.persons.within(*readings) or not vocabulary.things.within(*readings)
    return of_a_person and vocabulary.names(vocabulary.attributes["age"], name)


def _says_otherwise(name: str, vocabulary: Vocabulary) -> bool:
    readings = vocabulary.readings(name)
    return bool(vocabulary.known_input(name)[0]) or any(
        listed.within(*readings)
        for listed in (vocabulary.measures, vocabulary.things, vocabulary.debts.names)
    )


def _are_age_bands(labels: list[str]) -> bool:
    bands = [[int(number) for number in re.findall(r"\d+", label)] for label in labels]
    ends = sorted(end for band in bands for end in band)
    banded = [label for label in labels if re.search(r"\d\D+\d|[<>+代]", label)]
    enough = len(banded) >= max(3, len(labels) - 1) and not any("%" in label for label in labels)
    return enough and len(ends) > 2 and 16 <= ends[0] <= 26 and 50 <= ends[-1] <= 100


def ages_in_years(
    column: Recognised, vocabulary: Vocabulary, lent_on: Floats | None = None
) -> Floats | None:
    """The column as people's ages, if it holds them in years or days, or as dates of birth."""
    name, present = column.field.name, column.values[~np.isnan(column.values)]
    if isinstance(column.field, CategoryField) or not len(present):
        return None
    named = _is_age(name, vocabulary) or vocabulary.names(vocabulary.attributes["birth"], name)
    whole = not (present % 1).any()
    if isinstance(column.field, DateField) or (present.min() >= 1900 and present.max() <= 2100):
        born = column.values if column.field.kind == "date" else (column.values - 1970) * 365.25
        # Where the loans have no dates, the youngest borrowers are taken to have just come of age.
        lent = np.nanmax(born) + 19 * 365.25 if lent_on is None else lent_on
        ages, whole = np.floor((lent - born) / 365.25), True
    elif np.median(np.abs(present)) > 5000:
        ages, whole = np.floor(np.abs(column.values) / 365.25), whole and present.max() < 0
    else:
        ages = column.values
    if np.isnan(ages).all():
        return None
    least, young, middle, old = np.nanquantile(ages, [0.002, 0.05, 0.5, 0.99])
    if named:
        return ages if 10 < middle < 100 else None
    levels = np.unique(ages[(ages >= young) & (ages <= old)])
    # Nobody borrows before adulthood, and every year of age after it is met with.
    shaped = 16 <= least <= 26 and young <= 32 and 27 <= middle <= 58 and 52 <= old <= 95
    full = whole and len(levels) >= 0.8 * (old - young)
    return ages if shaped and full and not _says_otherwise(name, vocabulary) else None


def _by_values(name: str, shares: dict[str, float], vocabulary: Vocabulary) -> str | None:
    """`shares` has each category's share of the rows."""
    said = {label: spoken(label) for label in shares}
    for attribute in vocabulary.attributes.values():
        if _holds(attribute, shares, said):
            return attribute.what
    coded = [label for label in shares if _POSTCODE.fullmatch(label)]
    if len(coded) >= 5 and sum(map(shares.__getitem__, coded)) > 0.5:
        return vocabulary.attributes["place"].what
    peoples, origin = _countries_and_languages(), vocabulary.attributes["origin"]
    named = [label for label, text in said.items() if text in peoples or origin.values.equal(text)]
    if origin.unless.within(*vocabulary.readings(name)):
        return None
    if len(named) >= max(2, len(shares) / 2) and sum(map(shares.__getitem__, named)) > 0.5:
        return "countries, nationalities or languages"
    # Short codes are alike by chance, as a state's is to a country's. So nearly all must fit.
    countries = sum(share for label, share in shares.items() if label in _country_codes())
    if countries > 0.97 and len(shares) >= 3 and not _REGION.search(spoken(name)):
        return "countries"
    languages = {label[:2] for label in shares if re.fullmatch(r"[a-z]{2}([-_][A-Z]{2})?", label)}
    if "en" in languages and len(languages.intersection(_LANGUAGES)) >= max(2, 0.8 * len(shares)):
        return "languages"
    return None


def _holds(attribute: Attribute, shares: dict[str, float], said: dict[str, str]) -> bool:
    if any(map(attribute.unless.equal, said.values())):
        return False
    # A value may say two things at once, as `female, divorced` does.
    parts = {
        label: {text, *map(spoken, re.split(r"[:,/;]", label))} for label, text in said.items()
    }
    hits = [label for label in shares if any(map(attribute.values.equal, parts[label]))]
    needed = 0.0 if attribute.least == 1 else 0.5
    if all(len(label) == 1 and label.isascii() for label in hits):
        needed = 0.9  # M and F, beside W, are more likely monthly and fortnightly.
    return len(hits) >= attribute.least and sum(map(shares.__getitem__, hits)) > needed


@cache
def _countries_and_languages() -> frozenset[str]:
    """Their names in each of `_LANGUAGES`, from CLDR. A language's is often its people's too."""
    names: set[str] = set()
    for locale in map(Locale, _LANGUAGES):
        names.update(name for code, name in locale.territories.items() if code.isalpha())
        names.update(name for code, name in locale.languages.items() if len(code) == 2)
    return frozenset(text for text in map(spoken, names) if len(text) > 3 or not text.isascii())


@cache
def _country_codes() -> frozenset[str]:
    codes = [*Locale("en").territories, *get_global("territory_aliases")]
    return frozenset(code for code in codes if code.isalpha())
