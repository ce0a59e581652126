"""A table of applicants as they arrive, read under the columns of the loans that were made."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.errors import UnusableData
from loanscore.names import match_names
from loanscore.schema.columns import parse_column
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, category_key
from loanscore.schema.labelled import column_for
from loanscore.schema.notation import TableNotation
from loanscore.tables.cells import Column
from loanscore.tables.sheet import Sheet
from loanscore.values.spellings import loose_key
from loanscore_training.data.field_profiles import MOST_CATEGORIES
from loanscore_training.data.recognition import Recognised

LACKED_BY_APPLICANTS = "The table of applicants lacks it, so it is not known at application."
_FEWEST_APPLICANTS = 50
_TOO_LONG_FOR_A_LABEL = 200
_UNDECODED = "\ufffd"
_FEWEST_EXPECTED = 5
"""A value that fewer applicants would be expected to have may be absent from them by chance."""


@dataclass(frozen=True, kw_only=True)
class ApplicantTable:
    """Everyone who applied, whether or not they were lent to."""

    sheet: Sheet
    values: dict[str, Floats]
    """The applicants' values, for those of the loans' columns that their table has."""

    @property
    def rows(self) -> int:
        return len(self.sheet)


def values_in(sheet: Sheet, column: Recognised) -> Floats | None:
    """A recognised column's values in another sheet, or None if that sheet lacks the column."""
    field = column.field
    found = match_names([field.name], sheet.table.column_names)
    if not found:
        return None
    cells = column_for(field, sheet, found[field.name])
    notation = TableNotation([(field, cells)], sheet.notation)
    return parse_column(field, cells, notation).values


def with_applicants(
    columns: dict[str, Recognised], sheet: Sheet
) -> tuple[dict[str, Recognised], ApplicantTable]:
    """Read the applicants. Also gives the loans' columns, which now know their categories too."""
    if len(sheet) < _FEWEST_APPLICANTS:
        raise UnusableData(
            f"{sheet.source} has {len(sheet)} applicants. Give {_FEWEST_APPLICANTS} or more."
        )
    widened = dict(columns)
    applied = {}
    for name, name_in_sheet in match_names(list(columns), sheet.table.column_names).items():
        column = columns[name]
        field = column.field
        if isinstance(field, CategoryField) and len(field.categories) < MOST_CATEGORIES:
            cells = column_for(field, sheet, name_in_sheet)
            column = replace(column, field=_with_new_categories(field, cells))

        values = values_in(sheet, column)
        assert values is not None
        applied[name] = values
        if isinstance(field, CategoryField):
            applied[name] = np.where(values == NEW_CATEGORY, np.nan, values)

        # What never varied among the loans may be just what the others were refused for.
        varies_among_applicants = len(np.unique(values[~np.isnan(values)])) > 1
        if np.ptp(column.values) == 0 and varies_among_applicants:
            column = replace(column, finding=None)
        widened[name] = column
    return widened, ApplicantTable(sheet=sheet, values=applied)


def _with_new_categories(field: CategoryField, cells: Column) -> CategoryField:
    new_labels = {}
    for text, _ in Counter(cells.counts).most_common(MOST_CATEGORIES):
        is_a_label = len(text) < _TOO_LONG_FOR_A_LABEL and _UNDECODED not in text
        if is_a_label and field.parse(text) == NEW_CATEGORY:
            new_labels[loose_key(category_key(text))] = " ".join(text.split())
    return replace(field, categories=(*field.categories, *new_labels.values()))


def unknown_at_application(column: Recognised, applied: Floats | None) -> str | None:
    """Why a column cannot be known when someone applies, or None if it can."""
    if applied is None:
        return LACKED_BY_APPLICANTS
    if len(np.unique(applied)) > 1:
        return None
    levels, counts = np.unique(column.values, return_counts=True)
    unusual_share = 1 - counts.max() / counts.sum()
    if len(levels) > 1 and len(applied) * unusual_share < _FEWEST_EXPECTED:
        return None
    state = "empty" if np.isnan(applied[0]) else "the same"
    return f"It is {state} for every applicant, so it is not known at application."
