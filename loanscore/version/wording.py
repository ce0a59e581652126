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

_SHORTHAND = (
    "acc=accounts acct=account amnt=amount amt=amount avg=average bal=balance cnt=count "
    "cr=credit delinq=delinquencies derog=derogatory_reports delq=delinquency "
    "dti=debt-to-income_ratio "
    "emp=employment inc=income inq=inquiries ltv=loan-to-value_ratio mths=months "
    "num=number_of pct=percentage pub=public rec=records revol=revolving tot=total "
    "util=utilisation yrs=years"
)
_LONGHAND = dict(pair.replace("_", " ").split("=") for pair in _SHORTHAND.split())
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
    ahead = (
        isinstance(field, DateField)
        and field.seen.typical < 0
        and field.referral.gap_rule is not GapRule.SCORED
    )
    forms = _SENTENCES["date ahead" if ahead else field.kind] | _SENTENCES["gap"]
    if isinstance(field, NumberField) and field.reading.codes:
        forms |= _SENTENCES["code"]
    made = {
        kind: form.format(field.wording.label or _label(field.name)) for kind, form in forms.items()
    }
    made |= {kind: text for kind, text in field.wording.sentences if kind in made}
    if isinstance(field, NumberField) and field.wording.backwards:
        made["high"], made["low"] = made["low"], made["high"]
    return Wording.model_validate(made)


def _label(name: str) -> str:
    spoken = " ".join(_LONGHAND.get(word, word) for word in words(name))
    return spoken if spoken and re.fullmatch(r"[\w .-]+", name) else name


def is_edited(entry: Wording, field: Field) -> bool:
    """Whether the lender has changed an entry. The stock sentences that `train` writes into the
    config file must not override wording that the lender gave at training.
    """
    stock = {
        form.format(_label(field.name)) for kind in _SENTENCES.values() for form in kind.values()
    }
    stock.update(text for _, text in field.wording.sentences)
    return any(value not in stock for value in entry.model_dump(exclude_defaults=True).values())


def misspelt_inputs(schema: Schema, wording: Mapping[str, Wording]) -> list[str]:
    """Names in groups that nearly match an input. Others may belong to another version."""
    named = [name for entry in wording.values() for name in entry.inputs]
    found = match_names(named, schema.names)
    hints = {name: suggestion(name, set(schema.names) - {*found.values()}) for name in named}
    return [f"{name!r}{hint}" for name, hint in hints.items() if hint and name not in found]


def read_wording(path: Path) -> dict[str, Wording]:
    return validated(dict[str, Wording], read_config(path).get("reasons", {}), f"{path}, reasons")
