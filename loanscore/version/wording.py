"""The sentences of reasons: the stock ones, and the lender's own."""

import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from loanscore.config import read_config, validated
from loanscore.names import match_names, suggestion, words
from loanscore.schema.field_parts import GapRule
from loanscore.schema.fields import DateField, Field, NumberField
from loanscore.schema.schema import Schema

_LONGHAND = {
    "acc": "accounts",
    "acct": "account",
    "amnt": "amount",
    "amt": "amount",
    "avg": "average",
    "bal": "balance",
    "cnt": "count",
    "cr": "credit",
    "delinq": "delinquencies",
    "derog": "derogatory reports",
    "delq": "delinquency",
    "dti": "debt-to-income ratio",
    "emp": "employment",
    "inc": "income",
    "inq": "inquiries",
    "ltv": "loan-to-value ratio",
    "mths": "months",
    "num": "number of",
    "pct": "percentage",
    "pub": "public",
    "rec": "records",
    "revol": "revolving",
    "tot": "total",
    "util": "utilisation",
    "yrs": "years",
}
_SENTENCES = {
    "number": {"high": "The figure for {} is too high", "low": "The figure for {} is too low"},
    "date": {"high": "The date of {} is too long ago", "low": "The date of {} is too recent"},
    "date ahead": {"high": "The date of {} is too soon", "low": "The date of {} is too far off"},
    "category": {"category": "The answer given for {} carries a higher risk"},
    "gap": {"missing": "No information was given on {}"},
    "code": {"special": "There is no usable record of {}"},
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


def default_wording(field: Field) -> Wording:
    """The trade's sentences, or else some made from the input's name, for the lender to improve."""
    forms = _SENTENCES["date ahead" if _is_date_ahead(field) else field.kind] | _SENTENCES["gap"]
    if isinstance(field, NumberField) and field.reading.codes:
        forms |= _SENTENCES["code"]
    label = field.wording.label or _label(field.name)
    trades_sentences = dict(field.wording.sentences)
    sentences = {
        kind: trades_sentences.get(kind, form.format(label)) for kind, form in forms.items()
    }
    # Where days are counted as negative numbers, a high value means less of the thing.
    if isinstance(field, NumberField) and field.wording.backwards:
        sentences["high"], sentences["low"] = sentences["low"], sentences["high"]
    return Wording.model_validate(sentences)


def _is_date_ahead(field: Field) -> bool:
    """Whether it is a date that usually comes after the loan's own, as a contract's end does."""
    # Versions of format 1, whose rule for gaps is SCORED, word every date as a past one.
    if not isinstance(field, DateField) or field.referral.gap_rule is GapRule.SCORED:
        return False
    return field.seen.typical < 0


def _label(name: str) -> str:
    """A column's name as it would be spoken. A name with signs in it is left as it is."""
    spoken = " ".join(_LONGHAND.get(word, word) for word in words(name))
    return spoken if spoken and re.fullmatch(r"[\w .-]+", name) else name


def is_edited(entry: Wording, field: Field) -> bool:
    """Whether the lender has changed an entry.

    `train` writes stock sentences into the config file. Those must not override wording that the
    lender gave at training.
    """
    label = _label(field.name)
    stock = {form.format(label) for forms in _SENTENCES.values() for form in forms.values()}
    stock.update(text for _, text in field.wording.sentences)
    return any(value not in stock for value in entry.model_dump(exclude_defaults=True).values())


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
