"""Give a table of loans its lists: those in files of their own, and those in its own cells."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.errors import InvalidSetting, UnreadableTable
from loanscore.json_text import parse_json
from loanscore.names import match_names, name_key
from loanscore.tables.sheet import ListFile, Sheet
from loanscore.tables.typed import from_cells
from loanscore.values.numbers import is_blank

_START_OF_A_LIST = r"^\s*\[\s*[\]{]"
_CELLS_EXAMINED = 100


def with_carried_lists(sheet: Sheet) -> Sheet:
    """Turn each column whose cells are JSON arrays of objects into a table of records.

    The column stays, and becomes the key: it holds each row's number, or a gap for an unknown list.
    """
    for name in sheet.table.column_names:
        if not _holds_lists(sheet.table[name]):
            continue
        if match_names([name], sheet.lists):
            raise InvalidSetting(f"{sheet.source} has the list {name} in a column. Give it once.")
        keys, records = _spread(sheet, name)
        table = sheet.table.set_column(sheet.table.column_names.index(name), name, keys)
        stored_numbers = {own: cells for own, cells in sheet.stored_numbers.items() if own != name}
        lists = {**sheet.lists, name: ListFile(records, key=name)}
        sheet = replace(sheet, table=table, stored_numbers=stored_numbers, lists=lists)
    return sheet


def columns_of_lists(lists: Mapping[str, ListFile]) -> list[str]:
    """The names by which settings speak of the lists' columns, such as `earlier.status`."""
    return [f"{name}.{column}" for name, file in lists.items() for column in own_columns(file)]


def made_up_keys(sheet: Sheet) -> list[str]:
    """The columns that held lists, and now only join those."""
    return [file.key for file in sheet.lists.values() if file.key]


def own_columns(file: ListFile) -> list[str]:
    """A list's columns, without the key that was made up for a list in cells."""
    return [column for column in file.sheet.table.column_names if column != file.key]


def _holds_lists(cells: pa.ChunkedArray) -> bool:
    if not pa.types.is_string(cells.type):
        return False
    filled = cells.drop_null()[:_CELLS_EXAMINED]
    begins_a_list = pc.match_substring_regex(filled, _START_OF_A_LIST)
    return bool(len(filled)) and pc.mean(begins_a_list.cast(pa.int8())).as_py() > 0.5


def _spread(sheet: Sheet, name: str) -> tuple[pa.Array, Sheet]:
    """Each row's key, and a table of all the rows' records."""
    keys: list[int | None] = []
    owners: list[int] = []
    records: list[dict[str, object]] = []
    for row, cell in enumerate(sheet.table[name].to_pylist()):
        own = _records_in(cell, f"{sheet.place(row)}, column {name}")
        keys.append(None if own is None else row)
        records += own or []
        owners += [row] * len(own or [])

    spellings = dict.fromkeys(key for record in records for key in record)
    headings: dict[str, str] = {}
    columns: dict[str, list[object]] = {}
    for key in spellings:
        heading = headings.setdefault(name_key(key), key)
        earlier = columns.get(heading, [None] * len(records))
        cells = zip(records, earlier, strict=True)
        columns[heading] = [record.get(key, cell) for record, cell in cells]
    columns[name] = list(owners)
    lines = sheet.lines[np.array(owners, np.int64)]
    return pa.array(keys, pa.int64()), from_cells(columns, lines, sheet.source, sheet.notation)


def _records_in(cell: str | None, place: str) -> list[dict[str, object]] | None:
    if cell is None or is_blank(cell):
        return None
    try:
        records = parse_json(cell.encode())
    except ValueError as error:
        raise UnreadableTable(f"{place}: it is not JSON ({error}). It may be cut short.") from None
    is_a_list = isinstance(records, list) and all(isinstance(one, dict) for one in records)
    if records is not None and not is_a_list:
        raise UnreadableTable(f"{place}: it must be an array of objects, as the other cells are.")
    return list(records) if is_a_list else None
