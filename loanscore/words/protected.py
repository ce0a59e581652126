"""Attributes that fair-lending law keeps out of a score, known by names and labels alone.

Training adds what it can tell from a column's values.
"""

import re
from collections.abc import Callable

from loanscore.words.entries import Attribute
from loanscore.words.loading import load_vocabulary
from loanscore.words.phrases import spoken
from loanscore.words.prose import meanings_of_codes
from loanscore.words.sayings import Saying
from loanscore.words.vocabulary import Vocabulary

LONGEST_CODE = 3
MOST_ROWS = 0.5
# Single letters are alike by chance, so nearly all of them must fit.
_LEAST_ROWS_OF_LETTERS = 0.9

Shares = dict[str, float]
"""Each category's share of a column's rows, by the category's label."""


def is_protected_name(name: str, *, in_a_list: bool = False) -> bool:
    """Whether a name that a strategy uses is protected. Training may not have seen it.

    `in_a_list` is whether it is a record's field, or a category that one is compared with.
    """
    vocabulary = load_vocabulary()
    if in_a_list and is_protected_kind(name, vocabulary):
        return True
    return protected_by_sayings(name, vocabulary) is not None


def is_protected_kind(label: str, vocabulary: Vocabulary) -> bool:
    """Whether records of a category, such as a pension, give a protected attribute away."""
    said = spoken(label)
    if vocabulary.records.protected.within(said) and not vocabulary.records.unless.within(said):
        return True
    return any(
        (attribute.names.within(said) and not attribute.unless.within(said))
        or (attribute.least == 1 and attribute.values.equal(said))
        for attribute in vocabulary.attributes.values()
    )


def protected_by_sayings(
    name: str, vocabulary: Vocabulary, could_hold: Callable[[str, Saying], bool] | None = None
) -> str | None:
    """Why a name or its description shows a field to be protected, if it does.

    `could_hold` is for a field whose values are known. It takes an attribute's key and the saying
    that suggests that attribute, and says whether the values fit.
    """
    for key, attribute in vocabulary.attributes.items():
        if key == "age":
            saying = saying_of_an_age(name, vocabulary)
        else:
            saying = vocabulary.saying_that_names(attribute, name)
        if saying and (could_hold is None or could_hold(key, saying)):
            return f"By its {saying.source} it holds {attribute.what}."

    for saying in vocabulary.sayings(name):
        if what := _attribute_asked_about(saying, vocabulary):
            return f"By its {saying.source} it holds {what}."
        labels = meanings_of_codes(saying.text)
        if what := attribute_with_values({label: 1 / len(labels) for label in labels}, vocabulary):
            return f"By its {saying.source} it holds {what}."
    return None


def saying_of_an_age(name: str, vocabulary: Vocabulary) -> Saying | None:
    """The name or description that gives a column as a person's age.

    A description may clear a bare `age`, by saying which thing's age it is.
    """
    age = vocabulary.attributes["age"]
    *descriptions, own = vocabulary.sayings(name)
    of_a_person = next((said for said in descriptions if _is_a_persons_age(said, vocabulary)), None)
    is_of_a_thing = any(
        said.is_about(age.names)
        and vocabulary.things.within(said.owner or said.readings[0].subject)
        for said in descriptions
    )
    if is_of_a_thing and not of_a_person:
        return None
    return own if _is_a_persons_age(own, vocabulary) else of_a_person


def _is_a_persons_age(saying: Saying, vocabulary: Vocabulary) -> bool:
    """Whether a name or a description is of a person's age, and not a thing's, as `car_age` is."""
    age = vocabulary.attributes["age"]
    if not vocabulary.matches(age, saying):
        return False
    # In "years of age" the age owns the years, and says nothing of its own owner.
    if saying.owner and not age.names.within(saying.owner):
        return vocabulary.anyone.within(saying.owner)
    subjects = [reading.subject for reading in saying.readings]
    return vocabulary.persons.within(*subjects) or not vocabulary.things.within(*subjects)


def _attribute_asked_about(saying: Saying, vocabulary: Vocabulary) -> str | None:
    """The attribute of which a question such as "Is the applicant Black?" names one value."""
    if not saying.is_a_question:
        return None
    asked = vocabulary.grammar.without_lead_in(saying.readings[0].subject, vocabulary.anyone)
    for attribute in vocabulary.attributes.values():
        if len(asked) > LONGEST_CODE and attribute.values.equal(asked):
            return attribute.what
    return None


def share_of(labels: list[str], shares: Shares) -> float:
    return sum(shares[label] for label in labels)


def attribute_with_values(shares: Shares, vocabulary: Vocabulary) -> str | None:
    parts = {label: _parts(label) for label in shares}
    whole_labels = [spoken(label) for label in shares]
    for attribute in vocabulary.attributes.values():
        is_ruled_out = any(attribute.unless.equal(label) for label in whole_labels)
        if not is_ruled_out and _are_values_of(attribute, shares, parts):
            return attribute.what
    return None


def _parts(label: str) -> set[str]:
    """A label and its parts. It may say two things at once, as `female, divorced` does."""
    return {spoken(text) for text in (label, *re.split(r"[:,/;]", label))}


def _are_values_of(attribute: Attribute, shares: Shares, parts: dict[str, set[str]]) -> bool:
    matching = [
        label for label in shares if any(attribute.values.equal(text) for text in parts[label])
    ]
    if all(len(label) == 1 and label.isascii() for label in matching):
        # M and F, beside W, are more likely monthly and fortnightly.
        least_share = _LEAST_ROWS_OF_LETTERS
    elif attribute.least == 1:
        least_share = 0.0
    else:
        least_share = MOST_ROWS
    return len(matching) >= attribute.least and share_of(matching, shares) > least_share
