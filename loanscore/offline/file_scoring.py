"""Score a file into a file, in memory that does not grow with it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from loanscore.deciding.answers import NESTED_FIELDS
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Decisions
from loanscore.errors import InvalidSetting, UnreadableTable
from loanscore.messages import Interface
from loanscore.offline.column_shifts import ColumnShifts
from loanscore.offline.given_lists import RecordCounts, needed_columns
from loanscore.offline.scored_table import rows_without_id, scored_table, with_derived_columns
from loanscore.schema.applications import Applications
from loanscore.strategy.strategy import DECISIONS
from loanscore.tables.left_out import LeftOut, by_reason
from loanscore.tables.reading import read_blocks, read_lists
from loanscore.tables.sheet import ListFile, ReadOptions, Sheet
from loanscore.tables.writing import write_table

_Item = TypeVar("_Item")


@dataclass(frozen=True, kw_only=True)
class Scored:
    """What became of a file's rows."""

    source: str
    counts: Counter[str] = field(default_factory=Counter)
    """How many rows got each decision, and how many got an `error`."""
    left_out: tuple[LeftOut, ...] = ()
    without_id: int = 0
    first_error: str | None = None
    warnings: tuple[str, ...] = ()
    records: Mapping[str, RecordCounts] = field(default_factory=dict)
    """What became of each list's records."""
    left_out_of_lists: tuple[str, ...] = ()
    """A sentence on each kind of row in a list's file that was not read as a record."""

    @property
    def skipped(self) -> int:
        return sum(part.rows for part in self.left_out)

    def with_block(self, sheet: Sheet, decisions: Decisions, answers: pa.Table) -> "Scored":
        """The account so far, with one more block of rows."""
        applications = decisions.applications
        decided = decisions.judgement.decision[~applications.failed]
        rows_of_decision = np.bincount(decided, minlength=len(DECISIONS)).tolist()
        counts = self.counts.copy()
        counts.update(dict(zip(DECISIONS, rows_of_decision, strict=True)))
        counts["error"] += len(applications.errors)

        first_error = self.first_error
        if applications.errors and not first_error:
            first_error = _error_with_place(sheet, applications, min(applications.errors))
        records = {
            name: self.records.get(name, RecordCounts()) + RecordCounts.of(own)
            for name, own in applications.lists.items()
        }
        return replace(
            self,
            records=records,
            counts=counts,
            left_out=by_reason(self.left_out + sheet.left_out),
            without_id=self.without_id + rows_without_id(answers),
            first_error=first_error,
        )


@dataclass(frozen=True)
class FileScorer:
    """Scores files for the `score` command, in whose words it names options."""

    decider: Decider
    options: ReadOptions
    reasons: bool = False
    derived: bool = False
    """Whether the scores get a column for each derived input."""
    carry: tuple[str, ...] = ()
    """The columns that are copied into the scores."""
    lists: Mapping[str, Path] = field(default_factory=dict)
    """The file of each list that is not in a column of the table."""

    @property
    def reading(self) -> ReadOptions:
        """The user's options, with what scoring expects of a table."""
        expected = needed_columns(self.decider.schema, self.lists)
        return replace(self.options, expected=expected, every_row=True)

    @cached_property
    def _list_files(self) -> dict[str, ListFile]:
        """They are read once, and serve every table."""
        return read_lists(self.lists, self.options)

    def score(self, table: Path, out: Path) -> Scored:
        self._refuse_to_overwrite(table, out)
        files = self._list_files
        scored = Scored(source=table.name, left_out_of_lists=_rows_left_out(files))
        shifts = ColumnShifts(self.decider.version)

        def scored_blocks() -> Iterator[pa.Table]:
            nonlocal scored
            sheets = (replace(sheet, lists=files) for sheet in read_blocks(table, self.reading))
            blocks = self.decider.schema.parse_blocks(sheets, interface=Interface.COMMAND)
            for sheet, applications in _read_ahead(blocks):
                _refuse_faults_of_the_file(sheet, applications)
                decisions = self.decider.decide(applications, reasons=self.reasons)
                answers = decisions.table()
                shifts.add(decisions)
                scored = scored.with_block(sheet, decisions, answers)
                block = scored_table(answers, sheet, self.carry)
                if self.derived:
                    block = with_derived_columns(block, self.decider.schema, applications)
                yield block

        write_table(scored_blocks(), out, NESTED_FIELDS)
        warnings = []
        for shift in shifts.found():
            name = shift["column"]
            kind = "derived input" if name in self.decider.schema.derived else "column"
            warnings.append(f"{table.name}, {kind} {name}: {shift['detail']}")
        return replace(scored, warnings=tuple(warnings))

    def _refuse_to_overwrite(self, table: Path, out: Path) -> None:
        read = {"the table itself": table}
        read |= {f"the list {name}": file for name, file in self.lists.items()}
        for what, file in read.items():
            if out.exists() and file.exists() and out.samefile(file):
                raise InvalidSetting(f"{out} is {what}. Write the scores to another file.")


def _rows_left_out(files: Mapping[str, ListFile]) -> tuple[str, ...]:
    return tuple(
        f"{part.rows:,} rows of the list {name} are left out. {part.sentence(file.sheet.source)}"
        for name, file in files.items()
        for part in file.sheet.left_out
    )


def _read_ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """Give each item while another thread is already getting the next."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


def _refuse_faults_of_the_file(sheet: Sheet, applications: Applications) -> None:
    """A file that is cut short or ambiguous is not scored, since its owner can mend it at once."""
    row = len(sheet) - 1 if sheet.cut_short else applications.ambiguous
    if row is not None:
        raise UnreadableTable(_error_with_place(sheet, applications, row))


def _error_with_place(sheet: Sheet, applications: Applications, row: int) -> str:
    return f"{sheet.place(row)}: {applications.errors[row]}"
