"""The sentences of reasons: the stock ones, and the lender's own."""

import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from loanscore.config import read_config, validated
from loanscore.names import match_names, suggestion, words
from loanscore.schema.fields import CategoryField, Field, NumberField
from loanscore.schema.schema import Schema
from loanscore.version.earlier_wording import ALL_GUESSED, GUESSED_FOR, name_within

VALUE = "{value}"
"""In a sentence, this stands for the applicant's own value."""

_LONGHAND = {
    "acc": "accounts",
    "acct": "account",
    "amnt": "amount",
    "amt": "amount",
    "avg": "average",
    "bal": "balance",
    "cnt": "count",
    "cr": "credit",
    "debtinc": "debt-to-income ratio",
    "delinq": "delinquencies",
    "derog": "derogatory reports",
    "delq": "delinquency",
    "dti": "debt-to-income ratio",
    "emp": "employment",
    "inc": "income",
    "inq": "inquiries",
    "ltv": "loan-to-value ratio",
    "mths": "months",
    "ninq": "number of inquiries",
    "num": "number of",
    "pct": "percentage",
    "pub": "public",
    "rec": "records",
    "revol": "revolving",
    "tot": "total",
    "util": "utilisation",
    "yoj": "years in the job",
    "yrs": "years",
}


class Wording(BaseModel):
    """One reason: the inputs behind it, and a sentence for each way in which they can harm."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    inputs: tuple[str, ...] = ()
    """By default, the input that has the reason's own name."""
    code: str | None = None
    high: str | None = None
    low: str | None = None
    missing: str | None = None
    category: str | None = None
    special: str | None = None
    """For a bureau code, which is neither high nor low."""
    value: str | None = None
    """For an amount that cost points, though it is neither high nor low."""

    def sentences(self) -> dict[str, str]:
        """The sentences that it has, by kind of value."""
        return self.model_dump(exclude={"inputs", "code"}, exclude_none=True)


def default_wording(field: Field) -> Wording:
    """The trade's sentences where they are sure. The rest state the label and the value."""
    sentences = _plain_sentences(field, field.wording.label or spoken_name(field.name))
    return Wording.model_validate(sentences | _trades_sentences(field))


def _plain_sentences(field: Field, label: str) -> dict[str, str]:
    """A sentence for each kind of value that the field can have. They claim nothing but a fact."""
    if isinstance(field, CategoryField):
        kinds = ["category"]
    elif isinstance(field, NumberField) and field.reading.codes:
        kinds = ["high", "low", "value", "special"]
    else:
        kinds = ["high", "low", "value"]
    stated = dict.fromkeys(kinds, plain_sentence(label))
    return stated | {"missing": plain_sentence(label).replace(VALUE, "not given")}


def plain_sentence(label: str) -> str:
    """The sentence that states an input's value."""
    return f"{label[:1].upper()}{label[1:]}: {VALUE}"


def _trades_sentences(field: Field) -> dict[str, str]:
    sentences = dict(field.wording.sentences)
    # A version from before 0.3.0 stores no meaning, and its stock sentences were only guesses.
    if not field.wording.meaning:
        sentences = {kind: text for kind, text in sentences.items() if text not in ALL_GUESSED}
    # Where days are counted as negative numbers, a high value means less of the thing.
    if field.wording.backwards:
        opposite = {"high": "low", "low": "high"}
        sentences = {opposite.get(kind, kind): text for kind, text in sentences.items()}
    return sentences


def spoken_name(name: str) -> str:
    """A column's name as it would be spoken. A name with signs in it is left as it is."""
    spoken = " ".join(_LONGHAND.get(word, word) for word in words(name))
    return spoken if spoken and re.fullmatch(r"[\w .-]+", name) else name


def lenders_own(entry: Wording, field: Field) -> Wording:
    """An entry for one input, without the stock sentences that `train` wrote into it.

    Those must override neither a later label, nor wording that the lender gave at training.
    """
    sentences = entry.sentences()
    stock = {*_plain_sentences(field, spoken_name(field.name)).values()}
    stock |= {*_trades_sentences(field).values(), *_earlier_stock(sentences, field)}
    return entry.model_copy(update={kind: None for kind in sentences if sentences[kind] in stock})


def _earlier_stock(sentences: Mapping[str, str], field: Field) -> set[str]:
    """The stock sentences in an entry that a release before 0.3.0 wrote. Another entry has none.

    So in a new entry, a lender may give any of the trade's sentences.
    """
    made_from_the_name = {text for text in sentences.values() if _is_made_from(field.name, text)}
    if field.wording.meaning or field.wording.named_like:
        guessed = GUESSED_FOR.get(field.wording.named_like, set())
    else:
        guessed = {text for _, text in field.wording.sentences}
    is_an_earlier_entry = made_from_the_name or sentences.get("category") in guessed
    return made_from_the_name | guessed if is_an_earlier_entry else set()


def _is_made_from(name: str, sentence: str) -> bool:
    named = name_within(sentence)
    return named is not None and words(spoken_name(named)) == words(spoken_name(name))


def misspelt_inputs(schema: Schema, wording: Mapping[str, Wording]) -> list[str]:
    """The names in groups that are nearly an input's, each with a hint.

    A name that is like no input is not listed, since it may belong to another version.
    """
    named = list(dict.fromkeys(name for entry in wording.values() for name in entry.inputs))
    matched = match_names(named, schema.names)
    unclaimed = set(schema.names).difference(matched.values())
    hints = {name: suggestion(name, unclaimed) for name in named if name not in matched}
    return [f"{name!r}{hint}" for name, hint in hints.items() if hint]


def read_wording(path: Path) -> dict[str, Wording]:
    return validated(dict[str, Wording], read_config(path).get("reasons", {}), f"{path}, reasons")
