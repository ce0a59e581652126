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

_LOOK_EVERY_SECONDS = 0.1
_CANCEL_SECONDS = 0.5


@dataclass(eq=False)
class Wait:
    """One thread's piece of work on the server. The watching thread marks it as expired."""

    until: float
    connection: psycopg.Connection[Any] | None = None
    expired: bool = False


class Deadlines:
    """A thread of its own watches every wait, and breaks the connection of one that is overdue."""

    def __init__(self) -> None:
        self._waits: set[Wait] = set()
        self._of_this_thread = threading.local()
        self._lock = threading.Lock()
        """It keeps a connection from being broken just as it is handed to somebody else."""
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="deadlines", daemon=True).start()

    @contextmanager
    def within(self, seconds: float) -> Iterator[Wait]:
        wait = Wait(until=time.monotonic() + seconds)
        self._of_this_thread.wait = wait
        self._waits.add(wait)
        try:
            yield wait
        finally:
            self._waits.discard(wait)

    def using(self, connection: psycopg.Connection[Any] | None) -> None:
        """Say which connection this thread now waits on, if any."""
        if wait := self._current_wait:
            with self._lock:
                wait.connection = connection

    @property
    def expired(self) -> bool:
        """Whether this thread has run out of time."""
        wait = self._current_wait
        return wait is not None and wait.expired

    def close(self) -> None:
        self._closed.set()

    @property
    def _current_wait(self) -> Wait | None:
        return getattr(self._of_this_thread, "wait", None)

    def _watch(self) -> None:
        while not self._closed.wait(_LOOK_EVERY_SECONDS):
            for wait in list(self._waits):
                if not wait.expired and wait.connection and time.monotonic() > wait.until:
                    wait.expired = True
                    threading.Thread(target=self._end, args=[wait], daemon=True).start()

    def _end(self, wait: Wait) -> None:
        # The server is asked to cancel first. Otherwise a process of the server that is waiting
        # for a standby would stay for ever.
        with suppress(psycopg.Error):
            if connection := wait.connection:
                connection.cancel_safe(timeout=_CANCEL_SECONDS)
        # Shutting the socket down wakes the thread that is blocked on it.
        with self._lock, suppress(psycopg.Error, OSError):
            if wait.connection:
                with socket.socket(fileno=os.dup(wait.connection.fileno())) as line:
                    line.shutdown(socket.SHUT_RDWR)
