"""From points to reasons that can go in a letter."""

import re
from collections.abc import Mapping
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict
from typing_extensions import TypedDict

from loanscore.arrays import Floats
from loanscore.config import read_config, validated
from loanscore.errors import InvalidSetting
from loanscore.names import match_names, suggestion, words
from loanscore.schema.fields import DateField, Field, NumberField
from loanscore.schema.schema import Schema

MOST_REASONS = 4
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


class Reason(TypedDict):
    code: str
    text: str
    features: list[str]


class Contribution(TypedDict):
    feature: str
    value: Any
    points: float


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
    ahead = isinstance(field, DateField) and field.typical < 0 and field.gap_rule != "scored"
    forms = _SENTENCES["date ahead" if ahead else field.kind] | _SENTENCES["gap"]
    if isinstance(field, NumberField) and field.codes:
        forms |= _SENTENCES["code"]
    made = {kind: form.format(field.label or _label(field.name)) for kind, form in forms.items()}
    made |= {kind: text for kind, text in field.sentences if kind in made}
    if isinstance(field, NumberField) and field.backwards:
        made["high"], made["low"] = made["low"], made["high"]
    return Wording.model_validate(made)


def _label(name: str) -> str:
    spoken = " ".join(_LONGHAND.get(word, word) for word in words(name))
    return spoken if spoken and re.fullmatch(r"[\w .-]+", name) else name


def _is_edited(entry: Wording, field: Field) -> bool:
    """Whether the lender has changed an entry. The stock sentences that `train` writes into the
    config file must not override wording that the lender gave at training.
    """
    stock = {
        form.format(_label(field.name)) for kind in _SENTENCES.values() for form in kind.values()
    }
    stock.update(text for _, text in field.sentences)
    return any(value not in stock for value in entry.model_dump(exclude_defaults=True).values())


def misspelt_inputs(schema: Schema, wording: Mapping[str, Wording]) -> list[str]:
    """Names in groups that nearly match an input. Others may belong to another version."""
    named = [name for entry in wording.values() for name in entry.inputs]
    found = match_names(named, schema.names)
    hints = {name: suggestion(name, set(schema.names) - {*found.values()}) for name in named}
    return [f"{name!r}{hint}" for name, hint in hints.items() if hint and name not in found]


def read_wording(path: Path) -> dict[str, Wording]:
    return validated(dict[str, Wording], read_config(path).get("reasons", {}), f"{path}, reasons")


def _distinct_stems(entries: Mapping[str, Wording]) -> dict[str, str]:
    """The start of each reason's code. Names that would give the same one are numbered."""
    stems: dict[str, str] = {}
    for name, entry in entries.items():
        stem = re.sub(r"\W+", "_", name).strip("_").upper() or "INPUT"
        numbered = chain([stem], (f"{stem}_{number}" for number in count(2)))
        stems[name] = entry.code or next(s for s in numbered if s not in stems.values())
    return stems


class Reasons:
    """Picks and words reasons. Later layers of wording override earlier ones, input by input."""

    def __init__(self, schema: Schema, *layers: Mapping[str, Wording]) -> None:
        self._fields = schema.fields
        self._defaults = [default_wording(field) for field in schema.fields]
        self._entries = list(zip(schema.names, self._defaults, strict=True))
        for layer in layers:
            grouped: dict[str, str] = {}
            # Groups come last, so that they win over their members' own entries.
            for name, entry in sorted(layer.items(), key=lambda item: bool(item[1].inputs)):
                for found in match_names(entry.inputs or [name], schema.names).values():
                    at = schema.names.index(found)
                    if entry.inputs and grouped.setdefault(found, name) != name:
                        raise InvalidSetting(
                            f"reasons: {found} is in both {grouped[found]} and {name}. Keep one."
                        )
                    if _is_edited(entry, schema.fields[at]):
                        self._entries[at] = (name, entry)
        groups: dict[str, list[int]] = {}
        for at, (name, _) in enumerate(self._entries):
            groups.setdefault(name, []).append(at)
        self.members = list(map(tuple, groups.values()))
        """For each reason, the inputs whose points it adds up."""
        self._order = np.concatenate(self.members)
        self._starts = np.cumsum([0, *map(len, self.members[:-1])])
        self._stems = _distinct_stems(dict(self._entries))

    def costs(self, points: Floats) -> Floats:
        """The points that each reason lost, as (rows, reasons). An unscored one has -infinity."""
        grouped = points.take(self._order, axis=1)
        scored = np.logical_or.reduceat(grouped != 0, self._starts, axis=1)
        costs = np.where(scored, -np.add.reduceat(grouped, self._starts, axis=1), -np.inf)
        return np.asarray(costs)

    def word(self, members: tuple[int, ...], kind: str) -> Reason:
        """A reason, worded for the kind of value (high, low...) in its most harmful input."""
        first = members[0]
        name, entry = self._entries[first]
        return {
            "code": f"{self._stems[name]}_{kind.upper()}",
            "text": getattr(entry, kind) or getattr(self._defaults[first], kind),
            "features": [self._fields[at].name for at in members],
        }
