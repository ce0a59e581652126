"""What a lender told a training run, and would expect the next one to keep."""

from dataclasses import asdict
from typing import Any, NamedTuple

from loanscore.names import match_names
from loanscore.version.scale import Scale

BY_COLUMN = ("directions", "fields", "required", "exclude", "protected")
"""Settings that are a list of columns, or a table with an entry for each."""


class Declaration(NamedTuple):
    setting: str
    name: str = ""
    """Its column or reason, unless it is the whole setting."""
    value: Any = None

    def __str__(self) -> str:
        return f"{self.setting}: {self.name}" if self.name else self.setting

    @property
    def columns(self) -> list[str]:
        if self.setting == "business":
            return [self.value["amount"]]
        if self.setting == "reasons":
            return list(self.value["inputs"] or [self.name])
        return [self.name] if self.name else []


def declarations(settings: dict[str, Any], wording: dict[str, Any]) -> list[Declaration]:
    """From a version's stored settings and wording."""
    found = [Declaration("reasons", name, entry) for name, entry in wording.items()]
    for setting in BY_COLUMN:
        given = settings.get(setting, ())
        found += [
            Declaration(setting, n, given[n] if isinstance(given, dict) else None) for n in given
        ]
    found += [
        Declaration(s, value=settings[s])
        for s in ("business", "vocabulary", "scorecard")
        if settings.get(s)
    ]
    if settings["scale"] != asdict(Scale()):
        found.append(Declaration("scale", value=settings["scale"]))
    return found


def dropped(old: list[Declaration], new: list[Declaration], inputs: list[str]) -> list[Declaration]:
    """Those of `old` that would bear on a version with these inputs, and that it lacks."""

    def kept(one: Declaration) -> bool:
        names = [other.name for other in new if other.setting == one.setting]
        return bool(match_names([one.name], names))

    return [
        one for one in old if not kept(one) and (not one.name or match_names(one.columns, inputs))
    ]
