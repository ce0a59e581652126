"""Write a file whole or not at all, readable by its owner alone."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from loanscore.errors import InvalidSetting


@contextmanager
def replacing(path: Path, *, owner_of: Path | None = None) -> Iterator[IO[bytes]]:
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


def hand_over(path: Path, owner_of: Path) -> None:
    """If root made a file for a service that another user runs, make it that user's."""
    if os.geteuid() == 0 and (status := owner_of.stat()).st_uid != path.stat().st_uid:
        os.chown(path, status.st_uid, status.st_gid)


def sync(path: Path) -> None:
    """Force a file, or a folder's list of names, onto the disk."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
        if full := getattr(fcntl, "F_FULLFSYNC", None):  # On macOS, fsync stops at the disk cache.
            with suppress(OSError):  # Not every file system has it.
                fcntl.fcntl(handle, full)
    finally:
        os.close(handle)
