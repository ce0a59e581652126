"""Write a file whole or not at all, readable by its owner alone."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from loanscore.errors import InvalidSetting


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    try:
        handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    except OSError as error:
        raise InvalidSetting(f"Cannot write {path}: {error.strerror}. Check the folder.") from None
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
        sync(Path(draft))
        Path(draft).replace(path)
        sync(path.parent)
    finally:
        Path(draft).unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Force a file, or a folder's list of names, onto the disk."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
