"""The tables of one run. The log's export is taken as it is."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from loanscore.errors import UnreadableTable
from loanscore.names import match_names
from loanscore.tables.reading import read_table
from loanscore.tables.sheet import ReadOptions, Sheet
from loanscore.tables.typed import from_cells
from loanscore_training.settings import Settings

_OF_AN_EXPORT = {"decision_id", "version", "probability", "inputs", "defaulted"}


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
    loans = read_loans(table, options, named)
    if isinstance(table, Path):
        with table.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
    others = replace(options, expected=(), sheet=None)
    return Sources(
        loans,
        None if test is None else read_loans(test, options, named),
        None if applicants is None else read_loans(applicants, others, named),
        checksum,
    )


def read_loans(table: Path | Sheet, options: ReadOptions, named: list[str] | None = None) -> Sheet:
    """Of an export: its live decisions' inputs, ids and outcomes, and any columns in `named`."""
    sheet = read_table(table, options) if isinstance(table, Path) else table
    names = sheet.table.column_names
    if not _OF_AN_EXPORT.issubset(names):
        return sheet
    if "trial" in names:
        sheet = sheet.take(np.flatnonzero(sheet.table["trial"].is_null().to_numpy()))
    try:
        rows = [dict(json.loads(text)) for text in sheet.column("inputs").text.to_pylist()]
    except (ValueError, TypeError):
        raise UnreadableTable(
            f"{sheet.source}: its column inputs is not as the log wrote it."
        ) from None
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = {key: [row.get(key) for row in rows] for key in keys}
    own = match_names([name for name in named or () if name not in keys], names).values()
    for name in (*own, "id", "defaulted"):
        columns[name] = sheet.table[name].to_pylist()
    return from_cells(columns, sheet.lines, sheet.source, sheet.notation)
