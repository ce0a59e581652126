"""Find the column that says when each loan was made, or applied for."""

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.messages import Option
from loanscore.names import find_column
from loanscore.schema.fields import DateField
from loanscore.tables.sheet import Sheet
from loanscore.version.settings import FieldSettings
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.data.recognition import Recognised, recognise
from loanscore_training.settings import Settings

_MOST_GAPS_IN_A_LOAN_DATE = 0.05


def named_dates(settings: Settings) -> list[str]:
    """The columns that the lender has named as the date of a loan or of its application."""
    dates = [settings.date, *(entry.as_of for entry in settings.lists.values())]
    return [name for name in dates if name]


def own_date(
    columns: dict[str, Recognised], is_closed: Bools, vocabulary: Vocabulary
) -> str | None:
    """The column that, by its name or else by its description, says when the loan was made."""
    dates = [
        name
        for name, column in columns.items()
        if isinstance(column.field, DateField)
        and np.isnan(column.values[is_closed]).mean() < _MOST_GAPS_IN_A_LOAN_DATE
    ]
    described = []
    for entry in vocabulary.loan_dates.values():
        for name in dates:
            saying = vocabulary.saying_that_names(entry, name)
            if saying and not saying.is_a_description:
                return name
            # One day for all the loans is that of the export, whatever it is said to be.
            if saying and saying.mentions(vocabulary.loans) and np.nanstd(columns[name].values):
                described.append(name)
    return next(iter(described), None)


def dates_of_loans(
    sheet: Sheet, settings: Settings, vocabulary: Vocabulary
) -> tuple[str | None, Floats]:
    """Read only that column, and give its name and its days. With none, all days are NaN."""
    names = sheet.table.column_names
    if named := named_dates(settings):
        name = find_column(named[0], names, Option("date"))
        (column,) = recognise(sheet, [name], {name: FieldSettings(kind="date")}, vocabulary)
        return name, column.values

    entries = vocabulary.loan_dates.values()
    likely = [
        name
        for name in names
        if name not in settings.exclude and any(vocabulary.names(one, name) for one in entries)
    ]
    recognised = recognise(sheet, likely, settings.fields, vocabulary)
    columns = {column.field.name: column for column in recognised}
    if own := own_date(columns, np.ones(len(sheet), bool), vocabulary):
        return own, columns[own].values
    return None, np.full(len(sheet), np.nan)
