"""Check the names in the lender's formulas, before any column is read."""

from loanscore.errors import InvalidSetting
from loanscore.formulas.formula import Scope
from loanscore.formulas.parsing import derived_formula
from loanscore.messages import Option
from loanscore.names import find_column, match_names, name_key
from loanscore.schema.lists import Derivation, ListSchema
from loanscore.schema.schema import Schema
from loanscore.tables.sheet import Sheet
from loanscore_training.data.list_files import own_columns
from loanscore_training.settings import Settings


def fields_of_formulas(sheet: Sheet, settings: Settings) -> frozenset[str]:
    """The table's columns that the formulas under `[derived]` name."""
    return _fields_of(list(settings.derived), settings.derived, sheet, settings)


def can_be_derived(name: str, formulas: dict[str, str], sheet: Sheet, settings: Settings) -> bool:
    """Whether a table has all that one of these formulas names."""
    try:
        _fields_of([name], formulas, sheet, settings)
    except InvalidSetting:
        return False
    return True


def _fields_of(
    names: list[str], formulas: dict[str, str], sheet: Sheet, settings: Settings
) -> frozenset[str]:
    columns = [name for name in sheet.table.column_names if name not in sheet.lists]
    taken = {name_key(name) for name in (*columns, *sheet.lists)}
    for name in names:
        if name_key(name) in taken or not name_key(name):
            raise InvalidSetting(
                f"derived, {name}: a column, a list or a formula has this name already. Rename it."
            )
        taken.add(name_key(name))

    lists = tuple(ListSchema(name=name) for name in sheet.lists)
    derivation = Derivation(formulas=tuple(formulas.items()), lists=lists)
    scope = Scope(Schema((), derivation=derivation), other_columns=columns)
    named = set()
    for name in names:
        place = f"derived, {name}"
        formula = derived_formula(name, scope)
        for list_name in formula.list_names:
            if list_name not in sheet.lists:
                option = Option("lists", f"{list_name}=FILE")
                raise InvalidSetting(
                    f"{place}: there is no list {list_name}. Give it: ", option, "."
                )
        for use in formula.record_uses:
            records_columns = own_columns(sheet.lists[use.list_name])
            find_column(use.name, records_columns, f"{place}, list {use.list_name}")
        named |= {find_column(field, columns, place) for field in formula.names}
        if match_names(settings.outcome_columns, formula.names):
            raise InvalidSetting(
                f"{place}: {settings.target} is the outcome, which no application can know."
            )
    return frozenset(named)
