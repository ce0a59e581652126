"""Find the tables under a folder. Every other file there is named, with the reason."""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from loanscore.errors import InvalidSetting, LoanscoreError, UnreadableTable
from loanscore.names import match_names
from loanscore.tables.reading import read_blocks
from loanscore.tables.sheet import ReadOptions

_ANSWERED_IN_KIND = {".csv", ".tsv", ".parquet", ".jsonl"}
"""A table in any other format is answered in CSV."""
_TABLES = _ANSWERED_IN_KIND | {".xlsx", ".xls", ".dta", ".sas7bdat", ".xpt"}
_PERHAPS_TABLES = {".txt", ".json", ".ndjson", ".dat", ".tab", ".psv", ".xlsm", ".ods"}
"""Such a file may as well be a read-me or a manifest, which must not stop the others."""
_MOST_LISTED = 10


@dataclass
class FolderJobs:
    files: list[tuple[Path, Path]] = field(default_factory=list)
    """Each table, and the file for its scores."""
    passed_over: list[str] = field(default_factory=list)
    """For each file that is not scored, its name and the reason."""


def folder_jobs(folder: Path, out: Path, options: ReadOptions) -> FolderJobs:
    """Scores go to a file of the same name under `out`. `options` expects the inputs' names."""
    folder, out = folder.resolve(), out.resolve()
    if out.is_relative_to(folder) or out.is_file():
        raise InvalidSetting(f"-o must be a folder outside {folder}, since the table is a folder.")
    jobs, tables_by_target = FolderJobs(), dict[Path, Path]()
    for path in sorted(filter(_is_worth_naming, folder.rglob("*"))):
        name = path.relative_to(folder)
        if reason := _reason_to_pass_over(path, options):
            jobs.passed_over.append(f"{name}: {reason}")
            continue
        target = out / (name if _suffix(path) in _ANSWERED_IN_KIND else f"{name}.csv")
        if (other := tables_by_target.setdefault(target, name)) != name:
            raise InvalidSetting(f"{other} and {name} would share the scores {target}. Rename one.")
        jobs.files.append((path, target))
    if not jobs.files:
        remedy = f"{folder} holds no table. Put CSV or Parquet files in it."
        raise UnreadableTable("\n".join([remedy, *jobs.passed_over[:10]]))
    for target in tables_by_target:
        target.parent.mkdir(parents=True, exist_ok=True)
    return jobs


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _is_worth_naming(path: Path) -> bool:
    """Folders are not, nor are the markers that programs leave, such as `_SUCCESS`."""
    if path.is_dir():
        return path.is_symlink()
    return not path.name.startswith((".", "_")) or _suffix(path) in _TABLES | _PERHAPS_TABLES


def _reason_to_pass_over(path: Path, options: ReadOptions) -> str | None:
    if not path.is_file():
        return "It is a link to a folder or to nothing, or is no ordinary file."
    if path.name.startswith((".", "_", "~$")):
        return "Its name begins like that of a hidden or temporary file."
    if _suffix(path) in _TABLES:
        return None
    if _suffix(path) not in _PERHAPS_TABLES:
        return "Its name does not end like a table's."
    try:
        with closing(read_blocks(path, options)) as blocks:
            present = next(blocks).table.column_names
    except LoanscoreError as error:
        return str(error)
    found = match_names(options.expected, present)
    absent = [name for name in options.expected if name not in found]
    if not found:
        return "It has none of the inputs."
    if absent:
        listed = ", ".join(absent[:_MOST_LISTED]) + (" and others" if absent[_MOST_LISTED:] else "")
        return f"It lacks {len(absent)} of the {len(options.expected)} inputs: {listed}."
    return None
