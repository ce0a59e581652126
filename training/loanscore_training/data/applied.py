"""A table of applicants as they arrive, read under the columns of the loans that were made."""

from collections import Counter
from dataclasses import replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.errors import UnusableData
from loanscore.names import match_names
from loanscore.schema.columns import parse_column
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, category_key
from loanscore.schema.labelled import column_for
from loanscore.schema.notation import TableNotation
from loanscore.tables.sheet import Sheet
from loanscore.values.spellings import loose_key
from loanscore_training.data.field_profiles import MOST_CATEGORIES
from loanscore_training.data.recognition import Recognised

_FEWEST = 50


def values_in(sheet: Sheet, column: Recognised) -> Floats | None:
    """A recognised column's values in another sheet, if that has it."""
    found = match_names([column.field.name], sheet.table.column_names)
    if not found:
        return None
    cells = column_for(column.field, sheet, found[column.field.name])
    notation = TableNotation([(column.field, cells)], sheet.notation)
    return parse_column(column.field, cells, notation).values


def with_applicants(
    columns: dict[str, Recognised], sheet: Sheet
) -> tuple[dict[str, Recognised], dict[str, Floats]]:
    """The columns, knowing the applicants' categories too; and their values, for those it has."""
    if len(sheet) < _FEWEST:
        raise UnusableData(f"{sheet.source} has {len(sheet)} applicants. Give {_FEWEST} or more.")
    widened, applied = dict(columns), {}
    for name, own in match_names(list(columns), sheet.table.column_names).items():
        column, field = columns[name], columns[name].field
        if isinstance(field, CategoryField) and len(field.categories) < MOST_CATEGORIES:
            counts = column_for(field, sheet, own).counts
            new = {
                loose_key(category_key(text)): " ".join(text.split())
                for text, _ in Counter(counts).most_common(MOST_CATEGORIES)
                if len(text) < 200 and "\ufffd" not in text and field.parse(text) == NEW_CATEGORY
            }
            column = replace(
                column, field=replace(field, categories=(*field.categories, *new.values()))
            )
        values = values_in(sheet, column)
        assert values is not None
        applied[name] = (
            np.where(values == NEW_CATEGORY, np.nan, values) if field.kind == "category" else values
        )
        # What never varied among the loans may be just what the others were refused for.
        if np.ptp(column.values) == 0 and len(np.unique(values[~np.isnan(values)])) > 1:
            column = replace(column, finding=None)
        widened[name] = column
    return widened, applied


def unknown_at_application(column: Recognised, applied: Floats | None) -> str | None:
    """Why a column cannot be known when someone applies, or None if it can."""
    if applied is None:
        return "The table of applicants lacks it, so it is not known at application."
    levels, counts = np.unique(column.values, return_counts=True)
    expected = len(applied) * (1 - counts.max() / counts.sum())
    # Something rare may be absent from a small table by chance.
    if len(np.unique(applied)) > 1 or (len(levels) > 1 and expected < 5):
        return None
    state = "empty" if np.isnan(applied[0]) else "the same"
    return f"It is {state} for every applicant, so it is not known at application."
