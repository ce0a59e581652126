"""Read a tape for training, and keep only the rows that are about a table's loans."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Ints
from loanscore.errors import UnreadableTable, quoted
from loanscore.messages import Interface, Option
from loanscore.tables.left_out import LeftOut, by_reason
from loanscore.tables.reading import read_blocks
from loanscore.tables.sheet import Sheet
from loanscore.tape.reader import TapeReader
from loanscore.tape.rows import Figures, TapeRows
from loanscore_training.settings import Settings

_MOST_UNREADABLE = 0.01
"""With a larger share of bad rows, the fault is the tape's and not those rows'."""
_MOST_LISTED = 8
_FIXED_AT_BOOKING = ("id", "decision_id", "booked_on", "amount", "rate", "term")


@dataclass(frozen=True, kw_only=True)
class MatchedRows:
    """The sound rows that are about a table's loans."""

    loan: Ints
    """For each row, the first row of the table that has its id."""
    figures: Figures
    in_all: int
    """How many rows the whole tape has."""
    unmatched_id: str | None
    """One of the tape's ids that the table lacks."""
    notes: list[str]


class TapeFile:
    """A tape that has been opened, and whose columns are known. Its rows can be read once."""

    def __init__(self, tape: Path | Sheet, settings: Settings) -> None:
        assert settings.tape
        interface = Interface.COMMAND if isinstance(tape, Path) else Interface.PYTHON
        self._reader = TapeReader(settings.tape, interface=interface, may_count_back=True)
        # --sheet and --columns describe the table of loans alone.
        options = replace(
            settings.read_options, sheet=None, columns=(), expected=settings.tape.expected
        )
        blocks: Iterator[Sheet] = (
            read_blocks(tape, options) if isinstance(tape, Path) else iter([tape])
        )
        first = next(blocks)
        self._blocks = chain([first], blocks)
        self.source = first.source
        self.headings = self._reader.headings(first)
        self.id_heading = self.headings.get("id") or self.headings["decision_id"]

    @property
    def changing_columns(self) -> list[str]:
        """The headings of the columns that are read, and that say how a loan went."""
        return [heading for name, heading in self.headings.items() if name not in _FIXED_AT_BOOKING]

    def rows_of(self, ids: pa.Array) -> MatchedRows:
        """Read the rows that have one of these ids."""
        loans = []
        parts = []
        tally = _Tally(self.source)
        for sheet in self._blocks:
            rows = self._reader.read(sheet)
            own_ids = rows.ids if "id" in self.headings else rows.decision_ids
            found = pc.index_in(own_ids, value_set=ids, skip_nulls=True)
            loan = found.fill_null(-1).to_numpy()
            is_sound = rows.is_sound
            kept = np.flatnonzero(is_sound & (loan >= 0))
            loans.append(loan[kept])
            parts.append(rows.figures.take(kept))
            tally.add(sheet, rows, unmatched=own_ids.filter(is_sound & (loan < 0)))
        tally.require_a_readable_tape()

        figures = Figures.joined(parts)
        # On a daily or weekly tape, a month's latest row stands for it, wherever that row is.
        by_day = np.argsort(figures.day, kind="stable")
        return MatchedRows(
            loan=np.concatenate(loans)[by_day],
            figures=figures.take(by_day),
            in_all=tally.rows,
            unmatched_id=tally.unmatched_id,
            notes=tally.notes(),
        )


class _Tally:
    """Counts the rows of a tape that are not used, or that are used on an assumption."""

    def __init__(self, source: str) -> None:
        self._source = source
        self.rows = 0
        self.unmatched_id: str | None = None
        self._unmatched_rows = 0
        self._bad_rows = 0
        self._first_error = ""
        self._unknown_statuses = Counter[str]()
        self._codes_taken_as_open = Counter[str]()
        self._skipped: list[LeftOut] = []

    def add(self, sheet: Sheet, rows: TapeRows, *, unmatched: pa.Array) -> None:
        self.rows += len(rows) + sheet.skipped
        self._skipped += sheet.left_out
        self._unmatched_rows += len(unmatched)
        if len(unmatched) and not self.unmatched_id:
            self.unmatched_id = unmatched[0].as_py()
        if rows.errors and not self._bad_rows:
            row = min(rows.errors)
            self._first_error = f"line {rows.lines[row]}: {rows.errors[row]}"
        self._bad_rows += len(rows.errors)
        self._unknown_statuses += rows.unknown_statuses
        self._codes_taken_as_open += rows.codes_taken_as_open

    def require_a_readable_tape(self) -> None:
        if not self.rows:
            raise UnreadableTable(f"{self._source} has a header but no rows.")
        # However rare a status is, it may stand for many of the defaults.
        if self._unknown_statuses:
            raise UnreadableTable(
                f"{self._source} has statuses whose meaning is not known: "
                f"{_listed(self._unknown_statuses)}. List each under [tape] in the config file, as "
                "open, repaid or written_off. Or name those that are a default in ",
                Option("default_when"),
                ".",
            )
        if self._bad_rows > _MOST_UNREADABLE * self.rows:
            raise UnreadableTable(
                f"{self._bad_rows:,} of the {self.rows:,} rows of {self._source} cannot be read. "
                f"The first is on {self._first_error}."
            )

    def notes(self) -> list[str]:
        notes = [
            f"{part.rows:,} of its rows are left out. {part.sentence(self._source)}"
            for part in by_reason(self._skipped)
        ]
        if self._codes_taken_as_open:
            notes.append(
                "These statuses are taken to mean an open loan: "
                f"{_listed(self._codes_taken_as_open)}. If one means a repaid loan, list it under "
                "[tape] as repaid."
            )
        if self._bad_rows:
            notes.append(
                f"{self._bad_rows:,} of its rows cannot be read, and are ignored. The first is on "
                f"{self._first_error}."
            )
        if self._unmatched_rows:
            notes.append(
                f"{self._unmatched_rows:,} of its rows are about loans that are not in the table, "
                f"such as {quoted(self.unmatched_id)}."
            )
        return notes


def _listed(counts: Counter[str]) -> str:
    listed = [f"{quoted(text)} ({rows:,})" for text, rows in counts.most_common(_MOST_LISTED)]
    return ", ".join(listed) + (", ..." if len(counts) > _MOST_LISTED else "")
