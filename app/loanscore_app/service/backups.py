"""A backup is a registry folder with a SQLite log in it, whichever database the log is on."""

import hashlib
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from loanscore.errors import DamagedVersion, InvalidSetting
from loanscore.files import sync
from loanscore.registry.manifest import verify_all
from loanscore.registry.registry import Registry
from loanscore.registry.storage import publish
from loanscore_app.log.copying import copy_log, count_decisions, held_or_purged
from loanscore_app.log.database import Database
from loanscore_app.log.entries import iso_time, now
from loanscore_app.service.keys import EVER_MADE, Keys
from loanscore_app.settings import sqlite_url

FORMAT = 1
_MARK, _LOG = "backup.json", "log/decisions.sqlite"
_FILES = ("config.toml", "notice.html", "strategy.toml", "keys.json", EVER_MADE, "registry.json")
"""The last makes a version live, so it comes after the keys."""


@dataclass
class Copied:
    decisions: int = 0
    versions: int = 0
    files: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """Files that differ from the backup's, and were left as they are."""
    faults: list[str] = field(default_factory=list)


def back_up(registry: Registry, database: Database | None, folder: Path) -> Copied:
    """An earlier backup in the folder stays usable until this one has replaced it."""
    backup, started, copied = Registry(folder), now(), Copied()
    if folder.resolve().is_relative_to(registry.root.resolve()):
        raise InvalidSetting(f"{folder} is inside the registry. Choose a folder elsewhere.")
    if not (folder / _MARK).exists():
        if folder.is_dir() and any(path.name != "lost+found" for path in folder.iterdir()):
            raise InvalidSetting(
                f"{folder} holds something other than a backup. Choose an empty folder."
            )
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _mark(backup, None, [])
    with tempfile.TemporaryDirectory(dir=folder, prefix=".draft-") as draft:
        # The log comes first, so that every version that it names is in the registry by then.
        log = Path(draft, "log.sqlite")
        if database and database.file and not database.is_current():
            database.copy_file(log)  # Only the copy is migrated, so an older release can go on.
            database = None
        with closing(Database(sqlite_url(log))) as copy:
            if database:
                copied.faults += map(str, copy_log(database, copy)[1])
            copied.decisions = count_decisions(copy)
            _require_same_log(folder, copy)
        files = _sound_files(registry, copied)
        _copy_versions(registry, backup, copied)
        (folder / _LOG).parent.mkdir(mode=0o700, exist_ok=True)
        checksum = _checksum(log)
        _mark(backup, started, [checksum, *_marked(folder)["log_sha256"][:1]])
        sync(log)
        log.replace(folder / _LOG)
        sync((folder / _LOG).parent)
    for name, content in files.items():
        with backup.replacing(folder / name) as file:
            file.write(content)
    _mark(backup, started, [checksum])
    return copied


def _require_same_log(folder: Path, copy: Database) -> None:
    """The backup that follows the loss of a log must not destroy the only copy of it."""
    if not (folder / _LOG).exists():
        return
    with suppress(sqlite3.Error), closing(sqlite3.connect(folder / _LOG)) as earlier:
        (newest,) = earlier.execute("SELECT max(id) FROM entries").fetchone()
        if newest and not held_or_purged(copy, newest):
            raise InvalidSetting(
                f"{folder} holds decisions that this log lacks, so it was left as it is. Check "
                "--models and LOANSCORE_DATABASE_URL. Restore it first, or choose another folder."
            )


def _sound_files(registry: Registry, copied: Copied) -> dict[str, bytes]:
    names = [name for name in _FILES if (registry.root / name).exists()]
    damaged = [name for name in names if not _readable(registry, name)]
    copied.faults += [f"{name} is damaged, so any earlier copy was kept." for name in damaged]
    return {name: (registry.root / name).read_bytes() for name in names if name not in damaged}


def restore(folder: Path, registry: Registry, database: Database, *, overwrite: bool) -> Copied:
    """Bring back what is missing or damaged. With `overwrite`, also what is live and the keys."""
    if (
        not (folder / _LOG).exists()
        or _checksum(folder / _LOG) not in _marked(folder)["log_sha256"]
    ):
        raise InvalidSetting(f"{folder} holds no finished backup, or its log has been changed.")
    registry.create()
    copied = Copied()
    _copy_versions(Registry(folder), registry, copied)
    # A later release may migrate the log that it reads, so it reads a copy.
    with tempfile.TemporaryDirectory(dir=registry.root, prefix=".draft-") as draft:
        log = Path(shutil.copy(folder / _LOG, draft))
        with closing(Database(sqlite_url(log))) as source:
            copied.decisions, damaged = copy_log(source, database)
    copied.faults += map(str, damaged)
    with registry.lock():
        for name in (name for name in _FILES if (folder / name).exists()):
            path, content = registry.root / name, (folder / name).read_bytes()
            if path.exists() and path.read_bytes() == content:
                continue
            if path.exists() and _readable(registry, name) and not overwrite:
                copied.kept.append(name)
                continue
            with registry.replacing(path) as file:
                file.write(content)
            copied.files.append(name)
    return copied


def _copy_versions(source: Registry, target: Registry, copied: Copied) -> None:
    for path in source.strategies.glob("*.json"):
        try:
            target.keep(source.strategy(path.stem))
        except DamagedVersion as error:
            copied.faults.append(str(error))
    for name in source.names():
        with suppress(DamagedVersion):
            verify_all(target.root / name)
            continue
        with tempfile.TemporaryDirectory(dir=target.root, prefix=".draft-") as scratch:
            draft = Path(shutil.copytree(source.root / name, Path(scratch, name)))
            try:
                verify_all(draft)
            except DamagedVersion as error:
                copied.faults.append(str(error))
                continue
            with suppress(FileNotFoundError):
                (target.root / name).rename(Path(scratch, "damaged"))
            publish(draft, target, name)
            copied.versions += 1


def _readable(registry: Registry, name: str) -> bool:
    try:
        if name == "keys.json":
            Keys(registry).stored()
        elif name == "registry.json":
            registry.promotions()
    except DamagedVersion:
        return False
    return True


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _mark(backup: Registry, started: int | None, checksums: list[str]) -> None:
    """While one log replaces another, the checksums of both are listed."""
    mark = {"format": FORMAT, "started_at": started and iso_time(started), "log_sha256": checksums}
    with backup.replacing(backup.root / _MARK) as file:
        file.write(json.dumps(mark, indent=1).encode())


def _marked(folder: Path) -> dict[str, list[str]]:
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / _MARK).read_bytes()))
    return {"log_sha256": []}
