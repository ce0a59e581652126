"""Score a file into a file, in memory that does not grow with it."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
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
from loanscore.offline.scored_table import rows_without_id, scored_table
from loanscore.schema.applications import Applications
from loanscore.strategy.strategy import DECISIONS
from loanscore.tables.left_out import LeftOut, by_reason
from loanscore.tables.reading import read_blocks
from loanscore.tables.sheet import ReadOptions, Sheet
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
        return replace(
            self,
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
    carry: tuple[str, ...] = ()
    """The columns that are copied into the scores."""

    @property
    def reading(self) -> ReadOptions:
        """The user's options, with what scoring expects of a table."""
        return replace(self.options, expected=tuple(self.decider.schema.names), every_row=True)

    def score(self, table: Path, out: Path) -> Scored:
        if out.exists() and table.exists() and out.samefile(table):
            raise InvalidSetting(f"{out} is the table itself. Write the scores to another file.")
        scored = Scored(source=table.name)
        shifts = ColumnShifts(self.decider.version)

        def scored_blocks() -> Iterator[pa.Table]:
            nonlocal scored
            sheets = read_blocks(table, self.reading)
            blocks = self.decider.schema.parse_blocks(sheets, interface=Interface.COMMAND)
            for sheet, applications in _read_ahead(blocks):
                _refuse_faults_of_the_file(sheet, applications)
                decisions = self.decider.decide(applications, reasons=self.reasons)
                answers = decisions.table()
                shifts.add(decisions)
                scored = scored.with_block(sheet, decisions, answers)
                yield scored_table(answers, sheet, self.carry)

        write_table(scored_blocks(), out, NESTED_FIELDS)
        warnings = tuple(
            f"{table.name}, column {shift['column']}: {shift['detail']}" for shift in shifts.found()
        )
        return replace(scored, warnings=warnings)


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
