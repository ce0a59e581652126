"""Carry what the lender told the live version over to a new table, where it fits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from loanscore.config import validated
from loanscore.names import match_names, name_key
from loanscore.registry.declarations import Declaration
from loanscore.tables.sheet import Sheet
from loanscore_training.data.column_kinds import blank_field
from loanscore_training.settings import Settings


def inherit(
    settings: Settings, earlier: Sequence[Declaration], sheet: Sheet
) -> tuple[Settings, list[str]]:
    """The settings with what they leave unsaid filled in, and a list of what that was."""
    given, taken = settings.model_dump(exclude_unset=True), []
    columns = [
        name for name in sheet.table.column_names if name_key(name) != name_key(settings.target)
    ]
    # Fields come first, since a column's declared order decides whether a direction fits it.
    for one in sorted(earlier, key=lambda one: one.setting != "fields"):
        found = match_names(one.columns, columns)
        if one.setting == "fields" and (own := match_names([one.name], given.get("fields", ()))):
            # What this run says of a field adds to what was said before, unless its kind changes.
            said = given["fields"][own[one.name]]
            if not said.keys() & {"kind", "order"} and _fits(one, found, given, sheet):
                given["fields"][own[one.name]] = one.value | said
                taken.append(str(one))
            continue
        if (
            (one.columns and not found)
            or _overruled(one, given)
            or not _fits(one, found, given, sheet)
        ):
            continue
        if not one.name:
            given[one.setting] = one.value
        elif one.value is None:
            given[one.setting] = (*given.get(one.setting, ()), one.name)
        else:
            given[one.setting] = given.get(one.setting, {}) | {one.name: one.value}
        taken.append(str(one))
    return validated(Settings, given, "The live version's settings"), taken


def _overruled(one: Declaration, given: dict[str, Any]) -> bool:
    """Whether this run has been told something of its own about the same thing."""
    if not one.name:
        return one.setting in given
    said = list(given.get(one.setting, ()))
    if one.setting == "exclude":
        said += [name for key in ("keep", "inputs", "use_protected") for name in given.get(key, ())]
        said += filter(None, [given.get("id"), given.get("date")])
    if one.setting == "reasons":
        grouped = [
            name for entry in given.get("reasons", {}).values() for name in entry.get("inputs", ())
        ]
        if one.value["inputs"] and match_names(one.columns, grouped):
            return True
    lifted = one.setting == "directions" and given.get("no_directions")
    return bool(lifted or match_names([one.name], said))


def _fits(one: Declaration, found: dict[str, str], given: dict[str, Any], sheet: Sheet) -> bool:
    """A column may have kept its name and changed its kind."""
    if one.setting == "vocabulary":
        return all(Path(path).is_file() for path in one.value)
    numeric = one.setting == "business" or (one.setting == "directions" and one.value != "free")
    if one.setting == "fields":
        numeric = one.value.get("kind") == "number" or any(
            one.value.get(key) not in (None, []) for key in ("codes", "min", "max")
        )
    if not numeric or not found:
        return True
    ((name, column),) = found.items()
    if given.get("fields", {}).get(name, {}).get("order"):
        return True
    field = blank_field(column, sheet.column(column), kind=None, typed_category=False)
    return field.kind != "category" or bool(field.ordered)
