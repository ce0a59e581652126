"""Recognise the columns of a list. Its dates matter most, since they say what was known when."""

from dataclasses import replace

import numpy as np

from loanscore.names import fold, match_names, words
from loanscore.schema.clocks import clocks_of
from loanscore.schema.fields import DateField
from loanscore.tables.sheet import Sheet
from loanscore.values.dates import iso_date, read_date
from loanscore.version.settings import FieldSettings, ListSettings
from loanscore.words.loading import vocabulary_of
from loanscore.words.prose import label_of
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.data.recognition import Recognised, recognise
from loanscore_training.settings import Settings

_SPREADSHEET_DAYS = (29_000, 66_000)
"""From about 1980 to about 2080."""
_MOST_BLANKS = 3
_FEWEST_DAYS = 5
_NAMES_OF_A_MONTH = {"month", "mth", "period", "mes", "mois", "monat", "mese", "maand"}


def read_records(
    list_name: str, records: Sheet, names: list[str], settings: Settings
) -> dict[str, Recognised]:
    """Recognise some columns of a list, by what the lender has said of each."""
    declared = {}
    descriptions = descriptions_in_list(list_name, settings)
    for name in names:
        said = settings.fields.get(f"{list_name}.{name}", FieldSettings())
        if name in descriptions and not said.label:
            said = said.model_copy(update={"label": label_of(name, descriptions[name][0])})
        declared[name] = said
    vocabulary = vocabulary_of(settings).with_descriptions(descriptions)
    own = settings.lists.get(list_name, ListSettings())
    dates = [*match_names([*filter(None, [own.date]), *(own.in_advance or ())], names).values()]
    undeclared = [name for name in names if not declared[name].declared_kind]
    dates += [name for name in undeclared if _are_day_numbers(name, records, vocabulary)]
    blanks = {name: _blanks_among_dates(name, records) for name in undeclared}
    dates += [name for name in undeclared if blanks[name]]
    for name in dates:
        declared[name] = declared[name].model_copy(update={"kind": "date"})
    columns = recognise(records, names, declared, vocabulary)
    return {
        column.field.name: _as_a_records_date(column, blanks.get(column.field.name, ()))
        for column in columns
    }


def _blanks_among_dates(name: str, records: Sheet) -> tuple[str, ...]:
    """The few texts, such as `open`, in a column that otherwise holds dates.

    As categories, its later dates would not be left out.
    """
    column = records.column(name)
    if column.plain is not None:
        return ()
    days, _ = clocks_of(column)
    blanks = set()
    day_count = 0
    for text in days.counts:
        if read_date(text):
            day_count += 1
        else:
            blanks.add(fold(text))
        if len(blanks) > _MOST_BLANKS:
            return ()
    return tuple(sorted(blanks)) if day_count >= _FEWEST_DAYS else ()


def _as_a_records_date(column: Recognised, blanks: tuple[str, ...]) -> Recognised:
    field = column.field
    if not isinstance(field, DateField):
        return column
    days = np.unique(column.values[~np.isnan(column.values)])
    is_named_a_month = not _NAMES_OF_A_MONTH.isdisjoint(words(field.name))
    whole_months = is_named_a_month and all(iso_date(day).endswith("-01") for day in days)
    return replace(column, field=replace(field, blanks=blanks, whole_months=whole_months))


def _are_day_numbers(name: str, records: Sheet, vocabulary: Vocabulary) -> bool:
    """Whether a column such as `due` or `repaid` holds dates as a spreadsheet stores them."""
    if not is_named_an_end(name, vocabulary) or vocabulary.is_about(vocabulary.money, name):
        return False
    numbers = records.column(name).plain
    if numbers is None or np.isnan(numbers).all():
        return False
    earliest, latest = _SPREADSHEET_DAYS
    return bool(earliest <= np.nanmin(numbers) and np.nanmax(numbers) <= latest)


def is_named_an_end(name: str, vocabulary: Vocabulary) -> bool:
    """Whether a date's name says that it is not when its record came to exist."""
    of_records = vocabulary.records
    ends = (of_records.in_advance, of_records.changing, of_records.updated)
    return any(vocabulary.is_about(phrases, name) for phrases in ends)


def descriptions_in_list(list_name: str, settings: Settings) -> dict[str, list[str]]:
    prefix = f"{list_name}."
    described = settings.all_descriptions().items()
    return {name.removeprefix(prefix): said for name, said in described if name.startswith(prefix)}
