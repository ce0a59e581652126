"""Read a table of past applications, with its lists, for versions that exist already."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from loanscore.errors import InvalidSetting
from loanscore_app.cli import options
from loanscore_app.cli.option_groups import Reading
from loanscore_app.cli.output import note_left_out

if TYPE_CHECKING:
    from loanscore.schema.schema import Schema
    from loanscore.tables.sheet import Sheet


def read_past_table(
    table: Path, lists: list[str] | None, reading: Reading, schemas: Sequence["Schema"]
) -> "Sheet":
    """`schemas` will parse the table. Its header is found by the names in the last of them."""
    from loanscore.offline.given_lists import needed_columns
    from loanscore.tables.reading import read_lists
    from loanscore_training.data.sources import read_loans

    files = options.needed_list_files(lists, schemas)
    read_options = reading.options(expected=needed_columns(schemas[-1], files))
    sheet = read_loans(table, read_options)
    note_left_out(sheet)
    records = read_lists(files, read_options)
    for file in records.values():
        note_left_out(file.sheet)
    return replace(sheet, lists=records)


def refuse_lists_for_the_log(lists: list[str] | None) -> None:
    if lists:
        raise InvalidSetting("--list needs a TABLE. Logged decisions have their own lists.")
