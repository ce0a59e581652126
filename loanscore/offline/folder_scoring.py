"""Find the tables under a folder. Every other file there is named, with the reason."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from loanscore.errors import InvalidSetting, LoanscoreError, UnreadableTable
from loanscore.messages import Interface, worded
from loanscore.names import match_names
from loanscore.tables.formats import format_of_name, may_name_a_table
from loanscore.tables.reading import read_blocks
from loanscore.tables.sheet import ReadOptions

_HIDDEN = (".", "_")
_OPEN_IN_EXCEL = "~$"
_MOST_LISTED = 10


@dataclass(frozen=True)
class FolderJobs:
    files: list[tuple[Path, Path]]
    """Each table, and the file for its scores."""
    passed_over: list[str]
    """For each file that is not scored, its name and the reason."""


def folder_jobs(
    folder: Path, out: Path, options: ReadOptions, lists: Mapping[str, Path]
) -> FolderJobs:
    """Pair each table with a file of the same name under `out`, and make the folders for those.

    `options` must expect the names of the inputs. The files of `lists` may lie in the folder too.
    """
    folder = folder.resolve()
    out = out.resolve()
    if out.is_relative_to(folder) or out.is_file():
        raise InvalidSetting(f"-o must be a folder outside {folder}, since the table is a folder.")

    list_in_file = {file.resolve(): name for name, file in lists.items()}
    passed_over = []
    name_of_target: dict[Path, Path] = {}
    for path in sorted(filter(_is_worth_naming, folder.rglob("*"))):
        name = path.relative_to(folder)
        if list_name := list_in_file.get(path.resolve()):
            passed_over.append(f"{name}: It holds the list {list_name}.")
            continue
        if reason := _reason_to_pass_over(path, options):
            passed_over.append(f"{name}: {reason}")
            continue
        target = out / _name_of_scores(name)
        if other := name_of_target.get(target):
            raise InvalidSetting(f"{other} and {name} would share the scores {target}. Rename one.")
        name_of_target[target] = name

    if not name_of_target:
        remedy = f"{folder} holds no table. Put CSV or Parquet files in it."
        raise UnreadableTable("\n".join([remedy, *passed_over[:_MOST_LISTED]]))
    for target in name_of_target:
        target.parent.mkdir(parents=True, exist_ok=True)
    files = [(folder / name, target) for target, name in name_of_target.items()]
    return FolderJobs(files, passed_over)


def _name_of_scores(table: Path) -> Path:
    form = format_of_name(table)
    return table if form and form.is_answered_in_kind else Path(f"{table}.csv")


def _is_worth_naming(path: Path) -> bool:
    """Folders are not, nor are the markers that programs leave, such as `_SUCCESS`."""
    if path.is_dir():
        return path.is_symlink()
    return not path.name.startswith(_HIDDEN) or may_name_a_table(path)


def _reason_to_pass_over(path: Path, options: ReadOptions) -> str | None:
    if not path.is_file():
        return "It is a link to a folder or to nothing, or is no ordinary file."
    if path.name.startswith((*_HIDDEN, _OPEN_IN_EXCEL)):
        return "Its name begins like that of a hidden or temporary file."
    if format_of_name(path):
        return None
    if not may_name_a_table(path):
        return "Its name does not end like a table's."
    return _reason_to_doubt(path, options)


def _reason_to_doubt(path: Path, options: ReadOptions) -> str | None:
    """Look into a file that may as well be a read-me or a manifest, which must stop no other."""
    try:
        with closing(read_blocks(path, options)) as blocks:
            present = next(blocks).table.column_names
    except LoanscoreError as error:
        return worded(error.message, Interface.COMMAND)
    found = match_names(options.expected, present)
    if not found:
        return "It has none of the inputs."
    absent = [name for name in options.expected if name not in found]
    if not absent:
        return None
    listed = ", ".join(absent[:_MOST_LISTED])
    if len(absent) > _MOST_LISTED:
        listed += " and others"
    return f"It lacks {len(absent)} of the {len(options.expected)} inputs: {listed}."
