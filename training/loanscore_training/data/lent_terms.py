"""Put the amount and the term that were lent in the place of those that were asked for.

A loan that was made on a counter-offer has the risk of its own terms.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Bools, Floats
from loanscore.names import match_names
from loanscore.schema.fields import NumberField
from loanscore.strategy.loan_terms import in_periods_of
from loanscore.tables.cells import Column
from loanscore.tables.sheet import Sheet
from loanscore.tape.histories import Histories
from loanscore.words.asked_terms import likely_amounts, likely_terms
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.data.recognition import recognise
from loanscore_training.settings import Settings

_LEAST_USUAL_SHARE = 0.5
_MOST_USUAL_SHARE = 1.5
"""The typical loan must be lent between these shares of what its row says. Otherwise the tape's
column and the table's are not in one unit, or are not the same thing."""


def with_lent_terms(
    sheet: Sheet,
    histories: Histories,
    headings: Mapping[str, str],
    settings: Settings,
    vocabulary: Vocabulary,
) -> tuple[Sheet, list[str]]:
    """The table with the tape's terms, and a sentence on each. `headings` are the tape's."""
    notes = []
    for what, lent in (("amount", histories.amount), ("term", histories.term)):
        if np.isnan(lent).all():
            continue
        candidates = _columns_for(what, sheet, headings[what], settings, vocabulary)
        if len(candidates) == 1:
            sheet, note = _with_lent(what, sheet, candidates[0], lent)
        else:
            found = f"any of {', '.join(candidates)}" if candidates else "no column of the table"
            note = (
                f"The {what} that was lent is not used, since it could be {found}. To use it, "
                f"call the tape's column and the table's by one name."
            )
        notes.append(note)
    return sheet, notes


def _columns_for(
    what: str, sheet: Sheet, heading: str, settings: Settings, vocabulary: Vocabulary
) -> list[str]:
    """The table's columns that may hold the amount, or the term, that was asked for."""
    all_names = sheet.table.column_names
    excluded = match_names(settings.exclude, all_names).values()
    names = [name for name in all_names if name not in excluded]
    if what == "term":
        return likely_terms(names, namesake=heading)
    declared = settings.business.amount if settings.business else None
    return likely_amounts(names, vocabulary, declared=declared, namesake=heading)


def _with_lent(what: str, sheet: Sheet, name: str, lent: Floats) -> tuple[Sheet, str]:
    (column,) = recognise(sheet, [name])
    not_used = f"The {what} that was lent is not used, since {name}"
    if not isinstance(column.field, NumberField) or name in sheet.labelled:
        return sheet, f"{not_used} holds no plain numbers."
    if what == "term":
        lent = in_periods_of(column.field, lent)

    asked = column.values
    can_be_compared = (asked > 0) & ~np.isnan(lent)
    shares = lent[can_be_compared] / asked[can_be_compared]
    if not (len(shares) and _LEAST_USUAL_SHARE <= np.median(shares) <= _MOST_USUAL_SHARE):
        return sheet, f"{not_used} has numbers of quite another size."
    differs = ~np.isnan(lent) & (lent != asked)
    note = (
        f"{name} is taken to be the {what} that was lent, which differs from the table's in "
        f"{differs.sum():,} loans."
    )
    if not differs.any():
        return sheet, f"{name} is the same as the {what} that was lent."
    return _with_cells(sheet, name, lent, differs, unit=column.field.reading.unit), note


def _with_cells(sheet: Sheet, name: str, numbers: Floats, rows: Bools, *, unit: str) -> Sheet:
    """Write numbers into some rows of a column. The others keep their cells as they are."""
    column = sheet.column(name)
    stored_numbers = dict(sheet.stored_numbers)
    if column.typed:
        cells = pc.if_else(rows, numbers, pc.cast(column.cells, pa.float64(), safe=False))
    else:
        texts = Column(pa.chunked_array([numbers])).text
        if unit:
            texts = pc.binary_join_element_wise(texts, unit, " ")
        cells = pc.if_else(rows, texts, column.text)
        # These cells have a decimal point, whichever mark the column's others have.
        stored_numbers[name] = rows | stored_numbers.get(name, False)
    table = sheet.table.set_column(sheet.table.column_names.index(name), name, cells)
    return replace(sheet, table=table, stored_numbers=stored_numbers)
