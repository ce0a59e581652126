"""Score a file into a file, in memory that does not grow with it."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import NESTED_FIELDS, Decisions
from loanscore.errors import InvalidSetting, UnreadableTable
from loanscore.offline.column_shifts import ColumnShifts
from loanscore.offline.scored_table import rows_without_id, scored_table
from loanscore.strategy.strategy import DECISIONS
from loanscore.tables.left_out import LeftOut, by_reason
from loanscore.tables.reading import read_blocks
from loanscore.tables.sheet import ReadOptions, Sheet
from loanscore.tables.writing import write_table


@dataclass
class Scored:
    counts: Counter[str] = field(default_factory=Counter)
    """Of each decision, and of `error`."""
    source: str = ""
    left_out: tuple[LeftOut, ...] = ()
    without_id: int = 0
    first_error: str | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def skipped(self) -> int:
        return sum(part.rows for part in self.left_out)


@dataclass(frozen=True)
class FileScorer:
    decider: Decider
    options: ReadOptions
    reasons: bool = False
    carry: tuple[str, ...] = ()

    @property
    def reading(self) -> ReadOptions:
        """The user's options, with what scoring expects of a table."""
        return replace(self.options, expected=tuple(self.decider.schema.names), every_row=True)

    def score(self, table: Path, out: Path) -> Scored:
        if out.exists() and table.exists() and out.samefile(table):
            raise InvalidSetting(f"{out} is the table itself. Write the scores to another file.")
        scored = Scored(source=table.name)
        write_table(self._answers(table, scored), out, NESTED_FIELDS)
        return scored

    def _answers(self, table: Path, scored: Scored) -> Iterator[pa.Table]:
        schema, shifts = self.decider.schema, ColumnShifts(self.decider.version)
        blocks = schema.parse_blocks(read_blocks(table, self.reading))
        with ThreadPoolExecutor(1) as reader:  # The next block is read while this one is scored.
            coming = reader.submit(next, blocks, None)
            while block := coming.result():
                coming = reader.submit(next, blocks, None)
                sheet, applications = block
                # These are faults of the whole file, which its owner can mend at once.
                if (
                    row := len(sheet) - 1 if sheet.cut_short else applications.ambiguous
                ) is not None:
                    raise UnreadableTable(f"{sheet.place(row)}: {applications.errors[row]}")
                decisions = self.decider.decide(applications, reasons=self.reasons)
                shifts.add(decisions)
                _count(scored, sheet, decisions)
                answers = decisions.table()
                scored.without_id += rows_without_id(answers)
                yield scored_table(answers, sheet, self.carry)
        scored.warnings = [
            f"{table.name}, column {s['column']}: {s['detail']}" for s in shifts.found()
        ]


def _count(scored: Scored, sheet: Sheet, decisions: Decisions) -> None:
    applications = decisions.applications
    counts = np.bincount(
        decisions.judgement.decision[~applications.failed], minlength=len(DECISIONS)
    )
    scored.counts.update(
        dict(zip(DECISIONS, counts.tolist(), strict=True)), error=len(applications.errors)
    )
    scored.left_out = by_reason(scored.left_out + sheet.left_out)
    if applications.errors and not scored.first_error:
        row = min(applications.errors)
        scored.first_error = f"{sheet.place(row)}: {applications.errors[row]}"
