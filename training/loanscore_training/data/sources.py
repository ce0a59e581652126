"""The tables of one run, each with a row for every loan."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from loanscore.names import match_names
from loanscore.tables.reading import read_table
from loanscore.tables.sheet import ReadOptions, Sheet
from loanscore_training.data.grouping import ungrouped
from loanscore_training.data.logged import is_export, logged_loans
from loanscore_training.settings import Settings


@dataclass(frozen=True)
class Sources:
    loans: Sheet
    test: Sheet | None = None
    applicants: Sheet | None = None
    checksum: str = ""
    """The SHA-256 of the loans' file."""


def read_sources(
    settings: Settings,
    table: Path | Sheet,
    test: Path | Sheet | None = None,
    applicants: Path | Sheet | None = None,
) -> Sources:
    named = [name for name in (settings.date, settings.benchmark) if name]
    options, checksum = settings.read_options, ""
    loans = _single_loans(read_loans(table, options, named), settings)
    if isinstance(table, Path):
        with table.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
    others = replace(options, expected=(), sheet=None)
    return Sources(
        loans,
        None if test is None else _single_loans(read_loans(test, options, named), settings),
        None if applicants is None else read_loans(applicants, others, named),
        checksum,
    )


def read_loans(table: Path | Sheet, options: ReadOptions, named: list[str] | None = None) -> Sheet:
    """Any table, or the log's export, of whose own columns those in `named` are kept."""
    sheet = read_table(table, options) if isinstance(table, Path) else table
    return logged_loans(sheet, named or ()) if is_export(sheet) else sheet


def _single_loans(sheet: Sheet, settings: Settings) -> Sheet:
    if not settings.weight:
        return sheet
    found = match_names([settings.target, settings.weight], sheet.table.column_names)
    if len(set(found.values())) < 2:
        return sheet  # Opening the book says which column is missing.
    return ungrouped(sheet, found[settings.target], found[settings.weight])
