"""From points to reasons that can go in a letter."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from loanscore.arrays import Floats
from loanscore.config import read_config, validated
from loanscore.errors import InvalidSetting
from loanscore.names import match_names, words
from loanscore.schema.fields import CategoryField, DateField, Field
from loanscore.schema.schema import Schema

MOST_REASONS = 4
_SHORTHAND = (
    "acc=accounts acct=account amnt=amount amt=amount avg=average bal=balance cnt=count "
    "cr=credit delinq=delinquencies derog=derogatory_reports dti=debt-to-income_ratio "
    "emp=employment inc=income inq=inquiries ltv=loan-to-value_ratio mths=months "
    "num=number_of pct=percentage pub=public rec=records revol=revolving tot=total "
    "util=utilisation yrs=years"
)
_LONGHAND = dict(pair.replace("_", " ").split("=") for pair in _SHORTHAND.split())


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
    """Sentences made from a column's name, for the lender to improve on."""
    label = " ".join(_LONGHAND.get(word, word) for word in words(field.name)) or field.name
    if not re.fullmatch(r"[\w .-]+", field.name):
        label = field.name
    texts = {"missing": f"No information was given on {label}"}
    if isinstance(field, CategoryField):
        texts["category"] = f"The answer given for {label} carries a higher risk"
    elif isinstance(field, DateField):
        texts |= {
            "high": f"The date of {label} is too long ago",
            "low": f"The date of {label} is too recent",
        }
    else:
        texts |= {
            "high": f"The figure for {label} is too high",
            "low": f"The figure for {label} is too low",
        }
        if field.codes:
            texts["special"] = f"There is no usable record of {label}"
    return Wording.model_validate(texts)


def read_wording(path: Path) -> dict[str, Wording]:
    return validated(dict[str, Wording], read_config(path).get("reasons", {}), f"{path}, reasons")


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
                    if entry != self._defaults[at]:
                        self._entries[at] = (name, entry)
        self._groups: dict[str, list[int]] = {}
        for at, (name, _) in enumerate(self._entries):
            self._groups.setdefault(name, []).append(at)

    def harm(self, points: Floats) -> list[tuple[float, list[int]]]:
        """Each reason's points and inputs, the most harmful first. Unscored ones are left out."""
        values = points.tolist()
        totals = [
            (sum(values[at] for at in members), sorted(members, key=values.__getitem__))
            for members in self._groups.values()
            if any(values[at] for at in members)
        ]
        return sorted(totals)

    def word(self, members: list[int], state: str) -> dict[str, Any]:
        """A reason, worded for the state of its most harmful input."""
        first = members[0]
        name, entry = self._entries[first]
        stem = entry.code or re.sub(r"\W+", "_", name).strip("_").upper() or "INPUT"
        return {
            "code": f"{stem}_{state.upper()}",
            "text": getattr(entry, state) or getattr(self._defaults[first], state),
            "features": [self._fields[at].name for at in members],
        }
