"""One block of a tape while it is being read: its cells by column, and the faults found so far."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Bools, Floats
from loanscore.messages import Interface, worded
from loanscore.schema.columns import parse_column
from loanscore.schema.fields import Field
from loanscore.schema.identifiers import FAULT, FORM, id_keys
from loanscore.schema.labelled import column_for
from loanscore.schema.notation import SettledNotation, TableNotation
from loanscore.tables.cells import Column
from loanscore.tables.sheet import Sheet


class Block:
    def __init__(
        self,
        sheet: Sheet,
        headings: Mapping[str, str],
        fields: Sequence[Field],
        settled: SettledNotation,
        interface: Interface,
    ) -> None:
        """`fields` are those that will be parsed. `settled` is what earlier blocks have shown."""
        self._sheet = sheet
        self._headings = headings
        self._interface = interface
        present = [field for field in fields if field.name in headings]
        self._columns = {one.name: column_for(one, sheet, headings[one.name]) for one in present}
        columns = [(field, self._columns[field.name]) for field in present]
        self.notation = TableNotation(columns, sheet.notation, settled)
        self.errors = {row: worded(fault, interface) for row, fault in sheet.faults.items()}
        """The first fault that was found in each bad row."""

    def __len__(self) -> int:
        return len(self._sheet)

    def has(self, name: str) -> bool:
        return name in self._headings

    def cells(self, name: str) -> Column:
        """A column as its file shows it. One that the tape lacks is all gaps."""
        if not self.has(name):
            return Column(pa.chunked_array([pa.nulls(len(self), pa.string())]))
        heading = self._headings[name]
        labelled = self._sheet.labelled.get(heading)
        return labelled.shown if labelled else self._sheet.column(heading)

    def values(self, field: Field, *, forgiving: bool = False) -> Floats:
        """Parse a column. A cell that cannot be read spoils its row, unless `forgiving` is set."""
        if not self.has(field.name):
            return np.full(len(self), np.nan)
        parsed = parse_column(field, self._columns[field.name], self.notation)
        if not forgiving:
            for row, fault in parsed.worded_faults(self._interface).items():
                self.reject_row(row, field.name, fault)
        return parsed.values

    def ids(self, name: str) -> pa.Array:
        """Each row's `id_key`, or null."""
        texts = self.cells(name).text
        is_sound = pc.match_substring_regex(texts, f"^{FORM}$")
        self.reject(~pc.fill_null(is_sound, True).to_numpy(), name, FAULT)
        return id_keys(pc.if_else(is_sound, texts, None))

    def reject(self, is_bad: Bools, name: str, fault: str) -> None:
        for row in np.flatnonzero(is_bad).tolist():
            self.reject_row(row, name, fault)

    def reject_row(self, row: int, name: str, fault: str) -> None:
        self.errors.setdefault(row, f"{self._headings.get(name, name)}: {fault}")
