"""Carry what the lender told the live version over to a new table, where it fits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from loanscore.config import validated
from loanscore.names import match_names, name_key
from loanscore.registry.declarations import Declaration
from loanscore.registry.registry import Registry
from loanscore.registry.storage import description_of
from loanscore.schema.fields import CategoryField
from loanscore.tables.sheet import Sheet
from loanscore.tape.settings import read_tape_settings
from loanscore.version.settings import FieldSettings
from loanscore.version.wording import Wording
from loanscore.words.loading import load_vocabulary
from loanscore_training.data.column_kinds import blank_field
from loanscore_training.data.formula_names import can_be_derived
from loanscore_training.data.named_columns import nameable
from loanscore_training.settings import Settings


def tape_declarations(registry: Registry, *, fresh: bool) -> list[Declaration]:
    """What the registry's config file says of the tape, and then what the live version was told.

    The config file serves a fresh version too, since the log reads its tapes by that file.
    """
    config = registry.config_file
    in_file = read_tape_settings(config).model_dump(exclude_unset=True)
    found = [Declaration("tape", key, value) for key, value in in_file.items()]
    stack = () if fresh else registry.promotions().stack
    live = description_of(registry, stack[-1]) if stack else None
    if not live:
        return found
    told = live.summary.settings
    if told.tape:
        found.append(Declaration("horizon", value=told.horizon))
    if told.known_tape and (own := told.known_tape.lasting()):
        found += [Declaration("tape", key, value) for key, value in own.items()]
        found.append(Declaration("earlier_tape", value=told.known_tape))
    return found


def inherit(
    settings: Settings, earlier: Sequence[Declaration], sheet: Sheet
) -> tuple[Settings, list[str]]:
    """The settings with what they leave unsaid filled in, and a list of what was filled in."""
    # Other settings may name a formula, and a column's order decides whether a direction fits it.
    places = {"derived": 0, "fields": 1}
    in_order = sorted(earlier, key=lambda declaration: places.get(declaration.setting, len(places)))
    earlier_formulas = {one.name: str(one.value) for one in earlier if one.setting == "derived"}
    taken = []
    for declaration in in_order:
        if declaration.setting == "derived" and not can_be_derived(
            declaration.name, earlier_formulas | settings.derived, sheet, settings
        ):
            continue
        change = _change_for(declaration, settings, sheet)
        if change is not None:
            settings = settings.model_copy(update={declaration.setting: change})
            taken.append(str(declaration))
    # `model_copy` checks nothing.
    given = settings.model_dump(exclude_unset=True)
    return validated(Settings, given, "The live version's settings"), list(dict.fromkeys(taken))


def _change_for(declaration: Declaration, settings: Settings, sheet: Sheet) -> Any:
    """The new value of the declaration's setting, or None if the declaration is not inherited."""
    name = declaration.name
    value = declaration.value
    if declaration.setting == "horizon":
        return value if settings.tape and not settings.horizon else None
    if declaration.setting == "earlier_tape":
        return None if settings.tape else value
    if declaration.setting == "tape":
        if not settings.tape or name in settings.tape.model_fields_set:
            return None
        return settings.tape.model_copy(update={name: value})
    if isinstance(value, FieldSettings) and (said := match_names([name], settings.fields)):
        return _with_both_fields(declaration, said[name], settings, sheet)

    is_of_columns = declaration.columns and declaration.setting != "derived"
    if is_of_columns and not _columns_in_table(declaration, settings, sheet):
        return None
    if _is_overruled(declaration, settings) or not _fits(declaration, settings, sheet):
        return None
    if not name:
        return value
    entries = getattr(settings, declaration.setting)
    if value is None:
        return (*entries, name)
    return entries | {name: value}


def _with_both_fields(
    declaration: Declaration, own_name: str, settings: Settings, sheet: Sheet
) -> dict[str, FieldSettings] | None:
    """Add what this run says of a field to what was said before, unless its kind may change."""
    assert isinstance(declaration.value, FieldSettings)
    said_now = settings.fields[own_name].model_dump(exclude_unset=True)
    if "kind" in said_now or "order" in said_now or not _fits(declaration, settings, sheet):
        return None
    return settings.fields | {own_name: declaration.value.model_copy(update=said_now)}


def _columns_in_table(declaration: Declaration, settings: Settings, sheet: Sheet) -> dict[str, str]:
    """The table's name for each of the declaration's columns that it has, but for the target."""
    target = name_key(settings.target)
    if declaration.setting == "lists":
        return match_names(declaration.columns, sheet.lists)
    columns = [name for name in nameable(sheet, settings) if name_key(name) != target]
    return match_names(declaration.columns, columns)


def _is_overruled(declaration: Declaration, settings: Settings) -> bool:
    """Whether this run has been told something of its own about the same thing."""
    if not declaration.name:
        return declaration.setting in settings.model_fields_set
    if declaration.setting == "directions" and settings.no_directions:
        return True
    if isinstance(declaration.value, Wording) and declaration.value.inputs:
        grouped = [name for entry in settings.reasons.values() for name in entry.inputs]
        if match_names(declaration.columns, grouped):
            return True

    spoken_of = list(getattr(settings, declaration.setting))
    if declaration.setting == "exclude":
        spoken_of += [*settings.keep, *settings.inputs, *settings.use_protected]
        spoken_of += [name for name in (settings.id, settings.date) if name]
    return bool(match_names([declaration.name], spoken_of))


def _fits(declaration: Declaration, settings: Settings, sheet: Sheet) -> bool:
    """Whether a declaration still makes sense. A column may keep its name and change its kind."""
    if declaration.setting == "vocabulary":
        assert isinstance(declaration.value, tuple)
        return all(Path(path).is_file() for path in declaration.value)
    found = _columns_in_table(declaration, settings, sheet)
    if not found or not _needs_an_order(declaration):
        return True
    ((declared_name, column),) = found.items()
    is_in_the_table = column in sheet.table.column_names
    if settings.fields.get(declared_name, FieldSettings()).order or not is_in_the_table:
        return True
    vocabulary = load_vocabulary()
    field = blank_field(column, sheet.column(column), vocabulary, kind=None, typed_category=False)
    return not isinstance(field, CategoryField) or bool(field.ordered)


def _needs_an_order(declaration: Declaration) -> bool:
    """Whether a declaration makes sense only for values that run from less to more."""
    value = declaration.value
    if isinstance(value, FieldSettings):
        has_limits = value.min is not None or value.max is not None
        return value.kind == "number" or bool(value.codes) or has_limits
    if declaration.setting == "directions":
        return value != "free"
    return declaration.setting == "business"
