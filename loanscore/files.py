"""Write a file whole or not at all, readable by its owner alone."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from loanscore.errors import InvalidSetting

_DRAFT_PREFIX = ".draft-"
_LOCK_SUFFIX = ".lock"


@contextmanager
def replacing(path: Path, *, owner_of: Path | None = None) -> Iterator[IO[bytes]]:
    """A file to write, which takes the place of `path` only if the block ends well."""
    try:
        handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    except OSError as error:
        raise InvalidSetting(f"Cannot write {path}: {error.strerror}. Check the folder.") from None
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
        if owner_of:
            hand_over(Path(draft), owner_of)
        sync(Path(draft))
        Path(draft).replace(path)
        sync(path.parent)
    finally:
        Path(draft).unlink(missing_ok=True)


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """A private folder for work in progress, which is removed at the end.

    A lock beside it shows that its process is alive. So if that is killed, the next one to come
    can tell, and removes the folder.
    """
    remove_abandoned_drafts(parent)
    lock, lock_path = tempfile.mkstemp(dir=parent, prefix=_DRAFT_PREFIX, suffix=_LOCK_SUFFIX)
    folder = Path(lock_path.removesuffix(_LOCK_SUFFIX))
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        Path(lock_path).unlink(missing_ok=True)
        os.close(lock)


def remove_abandoned_drafts(parent: Path) -> None:
    """Remove the drafts of killed processes. One may hold a whole copy of the decision log."""
    # The parent may be read-only, and a draft may be in use or be another user's.
    with suppress(OSError):
        for folder in parent.glob(f"{_DRAFT_PREFIX}*/"):
            lock_path = folder.with_name(folder.name + _LOCK_SUFFIX)
            with suppress(OSError), lock_path.open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder, ignore_errors=True)
                lock_path.unlink()


def hand_over(path: Path, owner_of: Path) -> None:
    """If root made a file for a service that another user runs, make it that user's."""
    if os.geteuid() == 0 and (status := owner_of.stat()).st_uid != path.stat().st_uid:
        os.chown(path, status.st_uid, status.st_gid)


def checksum_of(path: Path) -> str:
    """A file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sync(path: Path) -> None:
    """Force a file, or a folder's list of names, onto the disk."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
        # On macOS, fsync stops at the disk's cache. This goes further, where the file system can.
        if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
            with suppress(OSError):
                fcntl.fcntl(handle, full_sync)
    finally:
        os.close(handle)
