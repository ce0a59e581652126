"""Score a file into a file, in memory that does not grow with it."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import NESTED_FIELDS
from loanscore.deciding.strategy import DECISIONS
from loanscore.errors import InvalidSetting, UnreadableTable
from loanscore.tables.reading import read_blocks
from loanscore.tables.sheet import ReadOptions
from loanscore.tables.writing import write_table

_SUFFIXES = {".csv", ".tsv", ".parquet", ".jsonl", ".xlsx", ".xls"}


@dataclass
class Scored:
    counts: Counter[str] = field(default_factory=Counter)
    """Of each decision, and of `error`."""
    first_error: str | None = None


def score_file(
    decider: Decider, table: Path, out: Path, options: ReadOptions, *, reasons: bool
) -> Scored:
    if out.exists() and table.exists() and out.samefile(table):
        raise InvalidSetting(f"-o {out} would overwrite the table itself. Choose another name.")
    scored = Scored()
    write_table(_answers(decider, table, options, reasons, scored), out, NESTED_FIELDS)
    return scored


def _answers(
    decider: Decider, table: Path, options: ReadOptions, reasons: bool, scored: Scored
) -> Iterator[pa.Table]:
    options = replace(options, expected=tuple(decider.schema.names))
    blocks = decider.schema.parse_blocks(read_blocks(table, options))
    with ThreadPoolExecutor(1) as reader:  # The next block is read while this one is scored.
        coming = reader.submit(next, blocks, None)
        while block := coming.result():
            coming = reader.submit(next, blocks, None)
            sheet, applications = block
            if (row := applications.ambiguous) is not None:
                place = sheet.source if row in sheet.faults else sheet.place(row)
                raise UnreadableTable(f"{place}: {applications.errors[row]}")
            decisions = decider.decide(applications, reasons=reasons)
            made = decisions.scores.decision[~applications.failed]
            counts = np.bincount(made, minlength=len(DECISIONS))
            scored.counts.update(
                dict(zip(DECISIONS, counts.tolist(), strict=True)), error=len(applications.errors)
            )
            if applications.errors and not scored.first_error:
                row = min(applications.errors)
                scored.first_error = f"{sheet.place(row)}: {applications.errors[row]}"
            yield decisions.table()


def folder_jobs(folder: Path, out: Path) -> list[tuple[Path, Path]]:
    """Each table under a folder, and the file of the same name under `out` for its scores."""
    folder, out = folder.resolve(), out.resolve()
    if out.is_relative_to(folder) or out.is_file():
        raise InvalidSetting(f"-o must be a folder outside {folder}, since the table is a folder.")
    jobs = []
    for path in sorted(folder.rglob("[!._]*")):
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if path.is_file() and suffix in _SUFFIXES:
            target = out / path.relative_to(folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            jobs.append((path, target.with_name(f"{path.name}.csv") if "xls" in suffix else target))
    if not jobs:
        raise UnreadableTable(f"{folder} holds no table. Put CSV or Parquet files in it.")
    return jobs
