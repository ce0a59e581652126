"""A backup is a registry folder with a SQLite log in it, whichever database the log is on.

A backup only gains. It gives up a decision only if that was erased, or was purged and is past the
retention period. It never takes a damaged copy over a sound one.

Given the whole log, these functions copy every product. Given one product's view, they copy that.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from loanscore.errors import InvalidSetting
from loanscore.files import checksum_of, draft_folder, remove_abandoned_drafts, sync
from loanscore.registry.products import all_products, existing_product, place_for_product
from loanscore.registry.registry import PRODUCTS, Registry
from loanscore_app.errors import LogUnavailable
from loanscore_app.log.copying import MergeRules, count_decisions, merge_log
from loanscore_app.log.database import Database
from loanscore_app.log.ids import iso_time, now
from loanscore_app.log.removals import revocations
from loanscore_app.log.retention import Removed, erase
from loanscore_app.service import registry_copying
from loanscore_app.service.registry_copying import CopiedFiles
from loanscore_app.settings import sqlite_url

FORMAT = 1
_MARK = "backup.json"
_LOG = "log/decisions.sqlite"


@dataclass(frozen=True)
class Copied:
    decisions: int
    """How many a backup now holds, or how many a restore brought back."""
    files: CopiedFiles
    faults: list[str]


@dataclass(frozen=True)
class _Mark:
    """What backup.json says."""

    started_at: str | None
    checksums: list[str]
    """That of the backup's log or, while it is being replaced, of either log."""


def back_up(registry: Registry, database: Database, folder: Path, *, retained_from: int) -> Copied:
    """Bring the backup in a folder up to date. What is there stays usable until that is done.

    Purged decisions from the time `retained_from` on stay in it, in case the purge was a mistake.
    """
    backup = Registry(folder)
    started_at = iso_time(now())
    _prepare(registry.home, backup)
    database.require_sound_file()
    with _one_at_a_time(folder), draft_folder(folder) as draft:
        # The log comes first, so that every version that it names is in the registry by then.
        new_log = draft / "log.sqlite"
        is_unchanged = _start_from_earlier_log(folder, new_log)
        with closing(Database(sqlite_url(new_log))) as copy, _readable(database, draft) as source:
            rules = MergeRules(
                source_is_live=True, trust_source=not is_unchanged, keep_purged_from=retained_from
            )
            merged = merge_log(source, copy, rules)
            is_all_checked = database.product is None and not merged.only_in_target
            if not is_unchanged and (merged.damaged or not is_all_checked):
                _require_no_earlier_log(folder)
            decisions, damaged = count_decisions(copy.of(database.product))
            revoked = revocations(copy)
        faults = list(dict.fromkeys(map(str, [*merged.damaged, *damaged])))
        if merged.only_in_target:
            faults.append(
                f"The backup holds {merged.only_in_target:,} decisions that this log lacks, and "
                f"has kept them. To bring them back, run: loanscore restore {folder}"
            )
        files = CopiedFiles()
        for own, backed_up in _registries(registry.home, backup, database.product):
            _add(files, registry_copying.back_up_files(own, backed_up, revoked), own.product)
        _replace_log(backup, new_log, started_at)
    for path in (folder / _LOG).parent.glob("damaged-*.sqlite"):
        faults.append(
            f"{path} is an earlier backup's log, which could not be read. No erasure reaches it, "
            "so delete it once you know that nothing in it is needed."
        )
    return Copied(decisions, files, faults + files.faults)


def restore(
    folder: Path,
    registry: Registry,
    database: Database,
    *,
    overwrite: bool = False,
    undo_purges: bool = False,
) -> Copied:
    """Bring back what is missing or damaged, but nothing that was erased, purged or revoked.

    With `overwrite`, also go back to the backup's promotions, keys and wording.
    """
    _require_log(folder)
    database.require_sound_file()
    backup = Registry(folder)
    remove_abandoned_drafts(folder)
    registry.home.create()
    with draft_folder(registry.home.root) as draft:
        log = _verified_copy_of_log(folder, draft)
        pairs = _registries(backup, registry.home, database.product)
        versions = [registry_copying.copy_versions(backed_up, own) for backed_up, own in pairs]
        with closing(Database(sqlite_url(log))) as source:
            rules = MergeRules(source_is_live=False, trust_source=True, undo_purges=undo_purges)
            merged = merge_log(source.of(database.product), database, rules)
    # The promotions make a version live, so the keys that guard it come first. Other products
    # depend on them, so restoring one product never overwrites them.
    is_whole = database.product is None
    files = registry_copying.restore_keys(
        backup, registry.home, revocations(database), overwrite=overwrite and is_whole
    )
    if not is_whole:
        # With one product, --overwrite would not replace them, so the user is not told to add it.
        files.kept.clear()
    # The default product comes last, since its file may bring a requirement for approvals that
    # would keep the others from being restored.
    for (backed_up, own), copied in reversed(list(zip(pairs, versions, strict=True))):
        registry_copying.restore_settings(backed_up, own, copied, overwrite=overwrite)
        _add(files, copied, own.product)
    return Copied(merged.decisions, files, [*map(str, merged.damaged), *files.faults])


def erase_in_backup(folder: Path, identifier: str, product: str | None = None) -> Removed:
    """Erase an applicant's decisions in a backup, which may hold some that the log does not."""
    _require_log(folder)
    with _one_at_a_time(folder), draft_folder(folder) as draft:
        new_log = _verified_copy_of_log(folder, draft)
        with closing(Database(sqlite_url(new_log))) as copy:
            removed = erase(copy.of(product), identifier)
        _replace_log(Registry(folder), new_log, _read_mark(folder).started_at)
    return removed


def _registries(
    source: Registry, target: Registry, product: str | None
) -> list[tuple[Registry, Registry]]:
    """The registry of one product, or of each, with its place in the target. The home is first."""
    sources = all_products(source) if product is None else [existing_product(source, product)]
    pairs = [(own, place_for_product(target, own.product)) for own in sources]
    for _, place in pairs:
        place.create()
    return pairs


def _add(total: CopiedFiles, copied: CopiedFiles, product: str) -> None:
    """Add what was copied of one product to the total, saying which product it was."""
    folder = f"{PRODUCTS}/{product}/" if product else ""
    total.versions += copied.versions
    total.written += [folder + name for name in copied.written]
    total.kept += [folder + name for name in copied.kept]
    total.faults += [f"In {folder}: {fault}" if product else fault for fault in copied.faults]


def _require_log(folder: Path) -> None:
    if not (folder / _LOG).exists():
        raise InvalidSetting(f"{folder} holds no finished backup.")


def _verified_copy_of_log(folder: Path, draft: Path) -> Path:
    """Opening a log may migrate it, so only a copy of the backup's is ever opened."""
    copy = Path(shutil.copy(folder / _LOG, draft))
    if checksum_of(copy) not in _read_mark(folder).checksums:
        raise InvalidSetting(f"The log in {folder} has been changed since it was backed up.")
    return copy


def _require_no_earlier_log(folder: Path) -> None:
    """A new checksum would vouch for decisions that neither the log nor the old checksum can."""
    if (folder / _LOG).exists():
        raise InvalidSetting(
            f"The log in {folder} has been changed or damaged since it was written, and the live "
            "log does not have all of its decisions. It was left as it is. Back up to another "
            "folder."
        )


def _prepare(registry: Registry, backup: Registry) -> None:
    """Refuse a folder that is neither empty nor this registry's backup, and mark a new one."""
    folder = backup.root
    if folder.resolve().is_relative_to(registry.root.resolve()):
        raise InvalidSetting(f"{folder} is inside the registry. Choose a folder elsewhere.")
    if not (folder / _MARK).exists():
        if folder.is_dir() and any(path.name != "lost+found" for path in folder.iterdir()):
            raise InvalidSetting(
                f"{folder} holds something other than a backup. Choose an empty folder."
            )
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _mark(backup, None, [])
    own, backed_up = _all_versions(registry), _all_versions(backup)
    if own and backed_up and own.isdisjoint(backed_up):
        raise InvalidSetting(
            f"{folder} has none of this registry's versions, so it may be the backup of another "
            "registry. It was left as it is. Check --models. Restore it first, or choose another "
            "folder."
        )


def _all_versions(home: Registry) -> set[str]:
    return {name for product in all_products(home) for name in product.names()}


@contextmanager
def _one_at_a_time(folder: Path) -> Iterator[None]:
    """Of two backups at once, the slower would undo what the other had added."""
    try:
        lock = FileLock(folder / ".backing-up", timeout=0).acquire()
    except Timeout:
        raise InvalidSetting(f"Another backup is writing to {folder}. Wait for it.") from None
    with lock:
        yield


def _start_from_earlier_log(folder: Path, new_log: Path) -> bool:
    """Copy the backup's log, if it has one, and return whether that is as it was written.

    One that has changed still gives the decisions that only it has, so long as it can be read.
    """
    earlier_log = folder / _LOG
    if not earlier_log.exists():
        return False
    shutil.copy(earlier_log, new_log)
    if checksum_of(new_log) in _read_mark(folder).checksums:
        return True
    with closing(Database(sqlite_url(new_log))) as copy:
        try:
            # Rewriting the file reads every page of it.
            copy.scrub()
        except LogUnavailable:
            earlier_log.rename(earlier_log.with_name(f"damaged-{now()}.sqlite"))
        else:
            return False
    for path in new_log.parent.glob(f"{new_log.name}*"):
        path.unlink()
    return False


@contextmanager
def _readable(database: Database, draft: Path) -> Iterator[Database]:
    """The log to back up, at this release's revision. With no log, it is an empty one."""
    if database.exists and (not database.file or database.is_current()):
        yield database
        return
    stand_in = draft / "source.sqlite"
    if database.exists:
        # Only a copy is migrated, so that an older release can go on with the log itself.
        database.copy_file(stand_in)
    with closing(Database(sqlite_url(stand_in))) as source:
        yield source.of(database.product)


def _replace_log(backup: Registry, new_log: Path, started_at: str | None) -> None:
    """While one log replaces the other, the mark lists both, so that a crash spoils neither."""
    path = backup.root / _LOG
    path.parent.mkdir(mode=0o700, exist_ok=True)
    checksum = checksum_of(new_log)
    earlier = {checksum_of(path)} if path.exists() else set()
    _mark(backup, started_at, [checksum, *earlier.intersection(_read_mark(backup.root).checksums)])
    sync(new_log)
    # Somebody who opened the earlier log may have left its write-ahead log, which fits no other.
    for ending in ("-wal", "-shm"):
        path.with_name(path.name + ending).unlink(missing_ok=True)
    new_log.replace(path)
    sync(path.parent)
    _mark(backup, started_at, [checksum])


def _mark(backup: Registry, started_at: str | None, checksums: list[str]) -> None:
    mark = {"format": FORMAT, "started_at": started_at, "log_sha256": checksums}
    with backup.replacing(backup.root / _MARK) as file:
        file.write(json.dumps(mark, indent=1).encode())


def _read_mark(folder: Path) -> _Mark:
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads((folder / _MARK).read_bytes())
        return _Mark(stored["started_at"], list(stored["log_sha256"]))
    return _Mark(started_at=None, checksums=[])
