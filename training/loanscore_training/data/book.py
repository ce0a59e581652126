"""A lender's table with its outcomes read, its columns recognised and its test rows set aside."""

from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.errors import InvalidSetting, UnusableData
from loanscore.names import find_column, match_names
from loanscore.registry.summary import DroppedRows
from loanscore.schema.columns import parse_column
from loanscore.schema.dates import iso_date
from loanscore.schema.fields import DateField
from loanscore.schema.identifiers import id_key
from loanscore.schema.notation import TableNotation
from loanscore.tables.sheet import Sheet
from loanscore_training.audit.vocabulary import Vocabulary, load_vocabulary
from loanscore_training.data import splitting
from loanscore_training.data.recognition import Recognised, recognise
from loanscore_training.data.target import outcome_values, outcomes
from loanscore_training.settings import FieldSettings, Settings

LEAST_OF_EACH = 15
"""Enough for two in the test rows and each of five folds, and for SMOTE's five neighbours."""
MOST_COLUMNS = 2000
_LISTS = ("inputs", "exclude", "keep", "protected", "use_protected", "required")


@dataclass(frozen=True)
class Book:
    """Closed loans only."""

    settings: Settings
    """With every column named as the table spells it."""
    sheet: Sheet
    columns: dict[str, Recognised]
    y: Array
    groups: Array
    training: Array
    """The rows of `sheet` that may be trained on."""
    test_sheet: Sheet
    test_y: Array
    loan_date: str | None
    dropped: list[DroppedRows]
    meanings: tuple[frozenset[str], frozenset[str]]
    """The target's bad values, and its good ones."""


def open_book(sheet: Sheet, settings: Settings, test: Sheet | None = None) -> Book:
    settings = _spelt_as_in(sheet, settings)
    if not sheet:
        raise UnusableData(f"{sheet.source} has a header but no rows.")
    target = sheet.column(settings.target)
    meanings = outcome_values(settings.target, target, settings.bad, settings.good)
    outcome = outcomes(target, *meanings)
    closed = ~np.isnan(outcome)
    dropped = [DroppedRows(int((~closed).sum()), "They are still open: neither bad nor good.")]
    require_enough(outcome[closed], sheet.source)
    names = [name for name in sheet.table.column_names if name != settings.target]
    declared = dict(settings.fields)
    if settings.date:
        declared[settings.date] = declared.get(settings.date, FieldSettings()).model_copy(
            update={"kind": "date"}
        )
    columns = {c.field.name: c for c in recognise(sheet, _needed(names, settings), declared)}
    if settings.date and test is None:
        mature, note = _mature(columns[settings.date], closed)
        closed &= mature
        dropped.append(note)
        require_enough(outcome[closed], f"The mature part of {sheet.source}")
    y = outcome[closed].astype(np.int64)
    if not closed.all():
        sheet = sheet.take(np.flatnonzero(closed))
        columns = {name: replace(c, values=c.values[closed]) for name, c in columns.items()}
    if test is not None:
        test, test_y, note = _closed_test_rows(test, settings, meanings)
        dropped.append(note)
    groups = _groups(sheet, test, columns, settings)
    if test is not None:
        held, groups = groups[len(sheet) :], groups[: len(sheet)]
        training = ~np.isin(groups, held)
        straddling = ~training
    else:
        days = columns[settings.date].values if settings.date else None
        testing = _test_rows(y, groups, days, settings)
        training = ~np.isin(groups, groups[testing])
        straddling = ~training & ~testing
        test, test_y = sheet.take(np.flatnonzero(testing)), y[testing]
    why = "They repeat a test row or share its id, so they cannot also be trained on."
    dropped.append(DroppedRows(int(straddling.sum()), why))
    loan_date = settings.date or _own_date(columns, load_vocabulary(settings.vocabulary))
    dropped = [note for note in dropped if note.count]
    rows = np.flatnonzero(training)
    return Book(
        settings, sheet, columns, y, groups, rows, test, test_y, loan_date, dropped, meanings
    )


def require_enough(y: Array, where: str, least: int = LEAST_OF_EACH) -> None:
    for outcome, called in ((1, "defaults"), (0, "good loans")):
        if (found := int((y == outcome).sum())) < least:
            raise UnusableData(
                f"{where} has {found} {called} among {len(y):,} closed loans, and at least {least} "
                "are needed to test and cross-validate. Add loans, or check --bad and --good."
            )


def _spelt_as_in(sheet: Sheet, settings: Settings) -> Settings:
    names = sheet.table.column_names
    if len(names) > MOST_COLUMNS:
        raise UnusableData(
            f"{sheet.source} has {len(names):,} columns; the limit is {MOST_COLUMNS:,}."
        )
    target = find_column(settings.target, names, "--target")

    def other(name: str, option: str) -> str:
        if (found := find_column(name, names, option)) == target:
            raise InvalidSetting(f"{option}: {target} is the target. Name another column.")
        return found

    update: dict[str, object] = {"target": target}
    for option in ("id", "date"):
        if name := getattr(settings, option):
            update[option] = other(name, f"--{option}")
    for option in _LISTS:
        flag = f"--{option.replace('_', '-')}"
        update[option] = tuple(other(name, flag) for name in getattr(settings, option))
    for section in ("directions", "fields"):
        update[section] = {other(k, section): v for k, v in getattr(settings, section).items()}
    if business := settings.business:
        amount = other(business.amount, "business.amount")
        update["business"] = business.model_copy(update={"amount": amount})
    return settings.model_copy(update=update)


def _needed(names: list[str], settings: Settings) -> list[str]:
    """A column that the lender has ruled out is not read, so it cannot stop the run."""
    special = {settings.date, settings.business and settings.business.amount, *settings.protected}
    needed = [name for name in names if name not in settings.exclude or name in special]
    if not needed:
        raise UnusableData("The table has no column besides the target. Add the inputs.")
    return needed


def _mature(date: Recognised, closed: Bools) -> tuple[Bools, DroppedRows]:
    days = date.values
    if len(np.unique(days[closed & ~np.isnan(days)])) < 2:
        raise InvalidSetting(f"--date: {date.field.name} holds fewer than two different dates.")
    last = splitting.last_mature_day(days, ~closed)
    young = days > last
    if not young.any():
        return ~young, DroppedRows(0, "")
    return ~young, DroppedRows(
        int((young & closed).sum()),
        f"They were made after {iso_date(last)}, and {np.mean(~closed[young]):.0%} of those loans "
        "are still open, so the closed ones are no fair sample.",
    )


def _closed_test_rows(
    test: Sheet, settings: Settings, meanings: tuple[frozenset[str], frozenset[str]]
) -> tuple[Sheet, Array, DroppedRows]:
    target = find_column(settings.target, test.table.column_names, "--test")
    outcome = outcomes(test.column(target), *meanings)
    closed = np.flatnonzero(~np.isnan(outcome))
    note = DroppedRows(len(test) - len(closed), "They are test rows that are still open.")
    return test.take(closed), outcome[closed].astype(np.int64), note


def values_in(sheet: Sheet, column: Recognised) -> Floats | None:
    """A recognised column's values in another sheet, if that has it."""
    found = match_names([column.field.name], sheet.table.column_names)
    if not found:
        return None
    cells = sheet.column(found[column.field.name])
    notation = TableNotation([(column.field, cells)], sheet.notation)
    return parse_column(column.field, cells, notation).values


def earnings(book: Book, y: Array, amounts: Floats | None) -> Floats | None:
    """What each loan made or lost. One of unknown size counts as the median."""
    business = book.settings.business
    if not business or amounts is None or np.isnan(amounts).all():
        return None
    amounts = np.where(np.isnan(amounts), np.nanmedian(amounts), amounts)
    return np.asarray(amounts * np.where(y == 1, -business.loss_given_default, business.margin))


def _groups(
    sheet: Sheet, test: Sheet | None, columns: dict[str, Recognised], settings: Settings
) -> Array:
    """Group numbers for the rows of `sheet`, followed by those of `test`."""
    content = []
    for name, column in columns.items():
        if name != settings.id and not (column.finding and column.finding.kind != "warning"):
            more = values_in(test, column) if test is not None else np.empty(0)
            if more is not None:
                content.append(np.concatenate([column.values, more]))
    sheets = [sheet, test] if test is not None else [sheet]
    keys = [splitting.fingerprints(content)] if content else []
    if settings.id:
        ids: list[str | None] = []
        for part in sheets:
            found = match_names([settings.id], part.table.column_names)
            cells = part.table[found[settings.id]].to_pylist() if found else [None] * len(part)
            ids += map(id_key, cells)
        keys.append(np.array(ids, dtype=object))
    return splitting.related(sum(len(part) for part in sheets), keys)


def _test_rows(y: Array, groups: Array, days: Floats | None, settings: Settings) -> Bools:
    if days is not None:
        return splitting.latest(days)
    return splitting.shuffled_places(y, groups, settings.seed) < splitting.TEST_SHARE


def _own_date(columns: dict[str, Recognised], vocabulary: Vocabulary) -> str | None:
    """The column that, by its name, says when the loan was made."""
    dates = [
        name
        for name, column in columns.items()
        if isinstance(column.field, DateField) and np.isnan(column.values).mean() < 0.05
    ]
    entries = vocabulary.loan_dates.values()
    return next((n for entry in entries for n in dates if vocabulary.names(entry, n)), None)
