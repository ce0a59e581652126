"""Read a list from a file of its own, and join it to a table of applications by a key."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Floats, Ints, cores
from loanscore.errors import UnreadableTable
from loanscore.messages import Interface, message_of
from loanscore.names import match_names, suggestion, words
from loanscore.schema.carried_records import UNDATED
from loanscore.schema.clocks import clocks_of
from loanscore.schema.columns import ParsedColumn, parse_column
from loanscore.schema.fields import DateField, Field
from loanscore.schema.identifiers import id_keys
from loanscore.schema.iso_dates import iso_cells
from loanscore.schema.labelled import column_for
from loanscore.schema.lists import ListSchema
from loanscore.schema.notation import TableNotation
from loanscore.schema.records import (
    Owners,
    ParsedRecords,
    Records,
    in_order,
    known_records,
    last_second_of,
    real_days,
    set_known_from,
)
from loanscore.tables.cells import Column
from loanscore.tables.sheet import ListFile, Sheet
from loanscore.values.notation import Notation

_NO_OWNER = -1
_FEWEST_MISMATCHES = 3


class Ids(NamedTuple):
    """A column of ids, as numbers."""

    distinct: pa.Array
    numbers: Ints
    """Each row's place among `distinct`, or -1 for a gap."""

    @classmethod
    def of(cls, column: Column) -> "Ids":
        # Several spellings may be one id, so the cells are told apart first, and then their keys.
        cells = pc.dictionary_encode(column.cells, null_encoding="encode").combine_chunks()
        keys = id_keys(Column(pa.chunked_array([cells.dictionary])).text).dictionary_encode()
        number_of_cell = pc.fill_null(keys.indices, _NO_OWNER).to_numpy()
        return cls(keys.dictionary, number_of_cell[cells.indices.to_numpy()])

    def numbers_of(self, other: Column) -> Ints:
        """The number of each id in another column, or -1 if it is not among these."""
        places = pc.index_in(id_keys(other.text), value_set=self.distinct)
        return np.asarray(pc.fill_null(places, _NO_OWNER).to_numpy())


def filed_records(
    schema: ListSchema, file: ListFile, sheet: Sheet, made_at: Floats, interface: Interface
) -> tuple[Records, dict[int, str]]:
    """The records of a sheet's applications, and by row the errors of those with a bad record."""
    key = file.key or schema.key or _shared_id(schema.name, file.sheet, sheet)
    if file.index is None or (file.index.schema, file.index.key) != (schema, key):
        # The old one is let go first, since each may take gigabytes.
        file.index = None
        file.index = _Index(schema, key, file.sheet)
    index: _Index = file.index
    owners = index.owners_in(sheet, made_at)
    records = known_records(schema, index.parsed, index.order, owners)
    return records, index.errors_of(records, owners, interface)


class _Index:
    """A file's records, parsed, and put in the order of their keys and dates."""

    def __init__(self, schema: ListSchema, key: str, file: Sheet) -> None:
        self.schema = schema
        self.key = key
        self._file = file
        key_column = file.column(_headings(file, [key], schema.name)[key])
        self._headings = _headings(file, schema.names, schema.name)
        self.parsed = ParsedRecords.blank(schema, len(file))
        # Arrow and the kernels release the interpreter's lock, so columns are read side by side.
        with ThreadPoolExecutor(cores()) as pool:
            keys = pool.submit(Ids.of, key_column)
            columns = zip(schema.names, pool.map(self._fill, schema.fields), strict=True)
            self._faulty = {name: column for name, column in columns if column}
        self._keys = keys.result()
        self._keys_without_zeros = pc.utf8_ltrim(self._keys.distinct, "0")

        present_ids = match_names([name for _, name in schema.own_ids], file.table.column_names)
        self._own_ids = {name: Ids.of(file.column(own)) for name, own in present_ids.items()}
        for place, (_, name) in enumerate(schema.own_ids):
            ids = self._own_ids.get(name)
            self.parsed.ids[:, place] = _with_gaps(ids.numbers) if ids else np.nan

        self.order = in_order(schema, self.parsed, self._keys.numbers)
        # Records with no key come first in that order, and belong to nobody.
        counts = np.bincount(self._keys.numbers + 1, minlength=len(self._keys.distinct) + 1)
        self._bounds = counts.cumsum()

    def _fill(self, field: Field) -> ParsedColumn | None:
        """Parse one field into `parsed`. It gives the parsed column if that has any fault."""
        schema, file = self.schema, self._file
        column = column_for(field, file, self._headings[field.name])
        if isinstance(field, DateField):
            parsed, dates = _parse_dates(field, column, file.notation)
            if field.name in schema.timed:
                set_known_from(self.parsed.times, schema.timed.index(field.name), dates)
        else:
            parsed = _parse_alone(field, column, file.notation)
        if (row := parsed.first_of_many_ambiguous_rows()) is not None:
            where = f"{file.place(row)}, column {field.name}: "
            raise UnreadableTable(where, message_of(parsed.faults[row]), ".")
        self.parsed.values[:, schema.names.index(field.name)] = parsed.values
        return parsed if parsed.faults else None

    def owners_in(self, sheet: Sheet, made_at: Floats) -> Owners:
        """An application with no key has an unknown list. A key with no record has an empty one."""
        keys = sheet.column(_headings(sheet, [self.key], self.schema.name)[self.key])
        numbers = self._keys.numbers_of(keys)
        has_records = numbers != _NO_OWNER
        self._require_same_zeros(keys.take(np.flatnonzero(~has_records)), sheet.source)
        ids = np.full((len(sheet), len(self.schema.own_ids)), np.nan)
        for place, (name, name_in_list) in enumerate(self.schema.own_ids):
            heading = match_names([name], sheet.table.column_names).get(name)
            if heading and name_in_list in self._own_ids:
                own_numbers = self._own_ids[name_in_list].numbers_of(sheet.column(heading))
                ids[:, place] = _with_gaps(own_numbers)
        return Owners(
            starts=np.where(has_records, self._bounds[numbers], 0),
            ends=np.where(has_records, self._bounds[numbers + 1], 0),
            is_unknown=id_keys(keys.text).is_null().to_numpy(zero_copy_only=False),
            times=made_at,
            ids=ids,
        )

    def _require_same_zeros(self, unmatched: Column, source: str) -> None:
        """A spreadsheet drops leading zeros, and a customer then seems to have no records."""
        keys = id_keys(unmatched.text)
        would_match = pc.is_in(pc.utf8_ltrim(keys, "0"), value_set=self._keys_without_zeros)
        examples = keys.filter(would_match)
        if len(examples) >= _FEWEST_MISMATCHES:
            raise UnreadableTable(
                f"{source} and {self._file.source} write {self.key} with different leading zeros, "
                f"so {examples[0].as_py()!r} and others find no record. Write them alike."
            )

    def errors_of(self, records: Records, owners: Owners, interface: Interface) -> dict[int, str]:
        """A bad record fails only the applications that could know it, or cannot tell."""
        schema = self.schema
        errors: dict[int, str] = {}
        for name, column in self._faulty.items():
            faults = column.worded_faults(interface)
            firsts = _first_among(list(faults), records.known, records.starts, records.ends)
            errors |= {row: self._error(at, name, faults[at]) for row, at in firsts.items()}

        if records.left_out.undated:
            date = str(schema.date)
            faults = self._faulty[date].worded_faults(interface) if date in self._faulty else {}
            undated = np.flatnonzero(np.isnan(self.parsed.times[:, 0])).tolist()
            bad_rows = list(faults) if schema.may_be_undated else undated
            for row, at in _first_among(bad_rows, self.order, owners.starts, owners.ends).items():
                errors[row] = self._error(at, date, faults.get(at, UNDATED))
        return errors

    def _error(self, record: int, name: str, fault: str) -> str:
        return f"{self.schema.name} ({self._file.place(record)}), {name}: {fault}"


def _parse_alone(field: Field, column: Column, notation: Notation) -> ParsedColumn:
    """A list's column settles its own notation, so its values do not depend on which are read."""
    return parse_column(field, column, TableNotation([(field, column)], notation))


def _parse_dates(
    field: DateField, column: Column, notation: Notation
) -> tuple[ParsedColumn, Floats]:
    """A column's days and faults, and its dates in the form that `set_known_from` takes."""
    if column.typed or field.whole_months:
        dates = np.full((3, len(column.cells)), np.nan)
    else:
        dates = iso_cells(column.text)
    rows = np.flatnonzero(np.isnan(dates[0]))
    if not len(rows):
        return ParsedColumn(dates[0], faults={}), dates

    others, clocks = clocks_of(column.take(rows))
    parsed = _parse_alone(field, others, notation)
    texts, positions = others.distinct
    last_seconds = np.array([last_second_of(field, text or "") for text in texts])
    dates[0, rows] = real_days(parsed.values)
    dates[1, rows] = np.fmax(clocks[:, 0], last_seconds[positions])
    dates[2, rows] = clocks[:, 1]
    faults = {int(rows[at]): fault for at, fault in parsed.faults.items()}
    return ParsedColumn(dates[0], faults), dates


def _first_among(wanted: list[int], records: Ints, starts: Ints, ends: Ints) -> dict[int, int]:
    """For each span of `records` that holds any of the wanted ones, the first of those."""
    places = np.append(np.flatnonzero(np.isin(records, wanted)), len(records))
    firsts = places[places.searchsorted(starts)]
    rows = np.flatnonzero(firsts < ends)
    return dict(zip(rows.tolist(), records[firsts[rows]].tolist(), strict=True))


def _with_gaps(numbers: Ints) -> Floats:
    return np.where(numbers == _NO_OWNER, np.nan, numbers)


def _headings(sheet: Sheet, names: Sequence[str], list_name: str) -> dict[str, str]:
    present = sheet.table.column_names
    headings = match_names(names, present)
    spare = set(present) - set(headings.values())
    for name in names:
        if name not in headings:
            raise UnreadableTable(
                f"{sheet.source} lacks the column {name!r}{suggestion(name, spare)}, which the "
                f"list {list_name} needs. Add it."
            )
    return headings


def _shared_id(list_name: str, file: Sheet, sheet: Sheet) -> str:
    """The key of a list that training did not read from a file."""
    shared = match_names(sheet.table.column_names, file.table.column_names)
    ids = [name for name in shared if "id" in words(name)]
    if len(ids) != 1:
        raise UnreadableTable(
            f"To join the list {list_name}, {file.source} and {sheet.source} must share exactly "
            f"one column of ids, such as customer_id. They share {', '.join(ids) or 'none'}."
        )
    return ids[0]
