"""The tables of one run, each with a row for every loan."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from loanscore.lifetime.series import Series, read_series, series_of
from loanscore.names import match_names
from loanscore.schema.applications import NO_LISTS
from loanscore.tables.reading import read_lists, read_table
from loanscore.tables.sheet import ReadOptions, Sheet
from loanscore_training.data.grouping import ungrouped
from loanscore_training.data.list_files import with_carried_lists
from loanscore_training.data.logged import is_export, logged_loans
from loanscore_training.data.taped import with_tape
from loanscore_training.settings import Settings


@dataclass(frozen=True)
class Sources:
    loans: Sheet
    test: Sheet | None = None
    applicants: Sheet | None = None
    checksum: str = ""
    """The SHA-256 of the loans' file."""
    economy: Mapping[str, Series] | None = None


def read_sources(
    settings: Settings,
    table: Path | Sheet,
    test: Path | Sheet | None = None,
    applicants: Path | Sheet | None = None,
    lists: Mapping[str, Path | Sheet] = NO_LISTS,
    history: Path | Sheet | None = None,
    economy: Path | Sheet | None = None,
) -> Sources:
    """Read the tables that are still files, and turn a grouped table into single loans.

    The lists serve all three tables. `history` takes the place of the settings' tape.
    """
    options = settings.read_options
    series = None if economy is None else _series_in(economy, settings)
    named = [name for name in (settings.date, settings.benchmark) if name]
    loans = _single_loans(read_loans(table, options, named), settings)
    files = read_lists(lists, options)
    loans = with_carried_lists(replace(loans, lists=files))
    checksum = _checksum(table) if isinstance(table, Path) else ""
    if test is not None:
        test = replace(_single_loans(read_loans(test, options, named), settings), lists=files)
    if applicants is not None:
        # Their table has no target, and --sheet names a sheet of the loans' workbook.
        applicants = read_loans(applicants, replace(options, expected=(), sheet=None), named)
        applicants = replace(applicants, lists=files)
    if settings.history:
        tape = Path(settings.history).expanduser() if history is None else history
        loans = with_tape(loans, tape)
        test = None if test is None else with_tape(test, tape)
    return Sources(loans=loans, test=test, applicants=applicants, checksum=checksum, economy=series)


def _series_in(table: Path | Sheet, settings: Settings) -> dict[str, Series]:
    if isinstance(table, Sheet):
        return series_of(table)
    options = ReadOptions(
        decimal=settings.decimal, dates=settings.dates, encoding=settings.encoding
    )
    return read_series(table, options)


def read_loans(table: Path | Sheet, options: ReadOptions, named: list[str] | None = None) -> Sheet:
    """Read any table of loans. Of the log's own columns in its export, `named` are kept."""
    sheet = read_table(table, options) if isinstance(table, Path) else table
    return logged_loans(sheet, named or ()) if is_export(sheet) else sheet


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _single_loans(sheet: Sheet, settings: Settings) -> Sheet:
    if not settings.weight:
        return sheet
    found = match_names([settings.target, settings.weight], sheet.table.column_names)
    if len(set(found.values())) < 2:
        # Opening the book will say which column is missing.
        return sheet
    return ungrouped(sheet, found[settings.target], found[settings.weight])
