"""Find the columns that the settings name, however the lender spelt them."""

from loanscore.errors import InvalidSetting, UnusableData
from loanscore.messages import Option
from loanscore.names import find_column, match_names, words
from loanscore.tables.sheet import Sheet
from loanscore_training.data.list_files import columns_of_lists
from loanscore_training.settings import Settings

MOST_COLUMNS = 2000
_NAMING_ONE_COLUMN = ("id", "date", "weight", "months", "benchmark")
_LISTING_COLUMNS = ("inputs", "exclude", "keep", "protected", "use_protected", "required")
_KEYED_BY_COLUMN = ("directions", "fields")
_NAMING_FOUND_INPUTS = ("exclude", "fields")


def nameable(sheet: Sheet, settings: Settings) -> list[str]:
    """All that a setting may name: the table's columns, derived inputs and the lists' columns."""
    return [*sheet.table.column_names, *settings.derived, *columns_of_lists(sheet.lists)]


def spelt_as_in(sheet: Sheet, settings: Settings) -> Settings:
    """The settings, with every column named as the table spells it."""
    names = sheet.table.column_names
    if len(names) > MOST_COLUMNS:
        raise UnusableData(
            f"{sheet.source} has {len(names):,} columns; the limit is {MOST_COLUMNS:,}."
        )
    target = find_column(settings.target, names, Option("target"))

    every_name = nameable(sheet, settings)

    def spelt(name: str, asker: str | Option, among: list[str] = every_name) -> str:
        found = find_column(name, among, asker)
        if found == target:
            raise InvalidSetting(asker, f": {target} is the target. Name another column.")
        return found

    update: dict[str, object] = {"target": target}
    for setting in _NAMING_ONE_COLUMN:
        if name := getattr(settings, setting):
            update[setting] = spelt(name, Option(setting), names)

    def spelt_unless_found(name: str, setting: str, asker: str | Option) -> str:
        """The name of an input that a search finds begins with its list's, and is checked later."""
        prefixes = tuple("_".join(words(own)) + "_" for own in sheet.lists)
        may_be_found = setting in _NAMING_FOUND_INPUTS and name.startswith(prefixes)
        return name if may_be_found and not match_names([name], every_name) else spelt(name, asker)

    for setting in _LISTING_COLUMNS:
        option = Option(setting)
        update[setting] = tuple(
            spelt_unless_found(name, setting, option) for name in getattr(settings, setting)
        )
    for setting in _KEYED_BY_COLUMN:
        entries = getattr(settings, setting)
        update[setting] = {
            spelt_unless_found(name, setting, setting): entry for name, entry in entries.items()
        }
    if settings.business:
        amount = spelt(settings.business.amount, "business.amount", names)
        update["business"] = settings.business.model_copy(update={"amount": amount})
    lists = {}
    for name, entry in settings.lists.items():
        own_name = match_names([name], sheet.lists).get(name)
        # If a formula needs such a list, that is said of the formula.
        if own_name is None and entry.search == 0:
            continue
        if own_name is None:
            option = Option("lists", f"{name}=FILE")
            raise InvalidSetting(f"lists.{name}: there is no such list. Give it: ", option, ".")
        as_of = entry.as_of and spelt(entry.as_of, f"lists.{name}.as_of", names)
        lists[own_name] = entry.model_copy(update={"as_of": as_of}) if as_of else entry
    return settings.model_copy(update=update | {"lists": lists})
