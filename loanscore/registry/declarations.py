"""What a lender told a training run, and would expect the next one to keep."""

from collections.abc import Mapping
from typing import NamedTuple

from loanscore.errors import InvalidSetting
from loanscore.names import match_names, name_key
from loanscore.registry.registry import Registry
from loanscore.registry.storage import description_of
from loanscore.tape.settings import TapeSettings
from loanscore.version.scale import Scale
from loanscore.version.settings import (
    Business,
    CardSettings,
    DirectionName,
    FieldSettings,
    ListSettings,
    ScoreScale,
    VersionSettings,
)
from loanscore.version.wording import Wording

_DESCRIBING = ("descriptions", "variable_labels")
BY_COLUMN = ("directions", "fields", "required", "exclude", "protected", *_DESCRIBING)
"""Settings that are a list of columns, or a table with an entry for each."""

_Value = (
    Wording
    | DirectionName
    | FieldSettings
    | ListSettings
    | Business
    | tuple[str, ...]
    | CardSettings
    | ScoreScale
    | TapeSettings
    | float
    | str
)


class Declaration(NamedTuple):
    """A whole setting, or one entry of a setting."""

    setting: str
    name: str = ""
    """The entry's column or reason. It is empty for a whole setting."""
    value: _Value | None = None
    """It is None for a column in a list, such as `exclude`."""

    def __str__(self) -> str:
        # A dictionary describes too many columns to list.
        if not self.name or self.setting in _DESCRIBING:
            return self.setting
        return f"{self.setting}: {self.name}"

    @property
    def columns(self) -> list[str]:
        """The columns that the declaration is about."""
        if isinstance(self.value, Business):
            return [self.value.amount]
        if isinstance(self.value, Wording) and self.value.inputs:
            return list(self.value.inputs)
        return [self.name] if self.name else []


def declarations(settings: VersionSettings, wording: Mapping[str, Wording]) -> list[Declaration]:
    """List what a version's settings and wording declare."""
    found = [Declaration("reasons", name, entry) for name, entry in wording.items()]
    found += [Declaration("directions", name, way) for name, way in settings.directions.items()]
    found += [Declaration("fields", name, entry) for name, entry in settings.fields.items()]
    found += [Declaration("required", name) for name in settings.required]
    found += [Declaration("exclude", name) for name in settings.exclude]
    found += [Declaration("protected", name) for name in settings.protected]
    found += [Declaration("derived", name, text) for name, text in settings.derived.items()]
    found += [Declaration("lists", name, entry) for name, entry in settings.lists.items()]
    for setting in _DESCRIBING:
        texts = getattr(settings, setting)
        found += [Declaration(setting, name, text) for name, text in texts.items()]
    if settings.business:
        found.append(Declaration("business", value=settings.business))
    if settings.vocabulary:
        found.append(Declaration("vocabulary", value=settings.vocabulary))
    if settings.scorecard_was_chosen:
        found.append(Declaration("scorecard", value=settings.scorecard))
    if settings.scale.as_scale() != Scale():
        found.append(Declaration("scale", value=settings.scale))
    return found


def dropped(old: list[Declaration], new: list[Declaration], inputs: list[str]) -> list[Declaration]:
    """The declarations in `old` that would bear on a version with these inputs, but `new` lacks."""

    def is_kept(declaration: Declaration) -> bool:
        names = [other.name for other in new if other.setting == declaration.setting]
        return bool(match_names([declaration.name], names))

    def bears_on_the_inputs(declaration: Declaration) -> bool:
        if not declaration.name or declaration.setting == "derived":
            return True
        return bool(match_names(declaration.columns, inputs))

    return [one for one in old if not is_kept(one) and bears_on_the_inputs(one)]


def live_declarations(registry: Registry) -> list[Declaration]:
    """What the live version was told.

    For a column that its table lacked, it adds what the last version with that column was told.
    """
    found: list[Declaration] = []
    columns_seen: set[str] = set()
    for age, deployment in enumerate(reversed(registry.promotions().stack)):
        description = description_of(registry, deployment)
        if not description:
            break
        summary = description.summary
        for declaration in declarations(summary.settings, description.wording):
            is_of_a_column = declaration.setting in BY_COLUMN
            if age == 0 or (is_of_a_column and name_key(declaration.name) not in columns_seen):
                found.append(declaration)
        columns_seen.update(map(name_key, summary.inputs))
        columns_seen.update(name_key(finding.column) for finding in summary.withheld)
    return found


def frozen_bins(registry: Registry) -> list[Declaration]:
    """The live scorecard's bins, as if the lender had declared them."""
    description = description_of(registry, registry.live())
    if not (description and description.summary.scorecard):
        raise InvalidSetting("--freeze-bins: the live version has no scorecard with bins to keep.")
    return [
        Declaration("fields", part.input, FieldSettings.model_validate({"bins": part.bins}))
        for part in description.summary.scorecard
    ]
