"""End a wait on PostgreSQL from this side. A stalled server enforces none of its own timeouts."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psycopg


@dataclass(eq=False)
class Wait:
    until: float
    connection: psycopg.Connection[Any] | None = None
    expired: bool = False


class Deadlines:
    def __init__(self) -> None:
        self._waits: set[Wait] = set()
        self._own, self._lock = threading.local(), threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="deadlines", daemon=True).start()

    @contextmanager
    def within(self, seconds: float) -> Iterator[Wait]:
        wait = self._own.wait = Wait(time.monotonic() + seconds)
        self._waits.add(wait)
        try:
            yield wait
        finally:
            self._waits.discard(wait)

    def using(self, connection: psycopg.Connection[Any] | None) -> None:
        """Say which connection this thread now waits on, if any."""
        if wait := getattr(self._own, "wait", None):
            with self._lock:
                wait.connection = connection

    @property
    def expired(self) -> bool:
        """Whether this thread has run out of time."""
        return bool((wait := getattr(self._own, "wait", None)) and wait.expired)

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(0.1):
            for wait in list(self._waits):
                if not wait.expired and wait.connection and time.monotonic() > wait.until:
                    wait.expired = True
                    threading.Thread(target=self._end, args=[wait], daemon=True).start()

    def _end(self, wait: Wait) -> None:
        # The server is asked first, or a backend that waits for a standby would stay for ever.
        with suppress(psycopg.Error):
            if connection := wait.connection:
                connection.cancel_safe(timeout=0.5)
        with self._lock, suppress(psycopg.Error, OSError):
            if wait.connection:
                with socket.socket(fileno=os.dup(wait.connection.fileno())) as line:
                    line.shutdown(socket.SHUT_RDWR)
