"""Lets one writer at a time, in any process, into a SQLite file."""

import errno
import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class WriteLock:
    """A lock on a file that stays open. filelock reopens its file, at twice a commit's cost."""

    def __init__(self, path: str, patience: float) -> None:
        self._path, self._patience = path, patience
        self._threads = threading.Lock()
        self._file: int | None = None

    @contextmanager
    def take(self) -> Iterator[None]:
        with self._threads:
            if self._file is None:
                self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            self._lock(self._file)
            try:
                yield
            finally:
                fcntl.flock(self._file, fcntl.LOCK_UN)

    def close(self) -> None:
        with self._threads:
            if self._file is not None:
                os.close(self._file)
                self._file = None

    def _lock(self, file: int) -> None:
        deadline = time.monotonic() + self._patience
        while time.monotonic() < deadline:
            try:
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.0001)
        raise TimeoutError(errno.ETIMEDOUT, "another process is holding it")
