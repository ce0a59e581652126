"""A bound on one kind of waiting work, and the threads that do it."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import Any, TypeVar

from loanscore_app.errors import Overloaded

_LONGEST_WAIT_SECONDS = 120
_LONGEST_OPTIONAL_WAIT_SECONDS = 0.5
_SMOOTHING = 1 / 8
"""How far each new timing moves the running mean."""
_Result = TypeVar("_Result")


class WorkQueue:
    """Enter it, on the event loop, for as long as a request waits or runs."""

    def __init__(self, kind: str, limit: int, threads: int = 1) -> None:
        """`kind` names the work in messages, and `limit` is the most that may wait or run."""
        self.pool = ThreadPoolExecutor(threads, kind)
        self._kind = kind
        self._limit = limit
        self._threads = threads
        self._waiting = 0
        self._seconds_each = 0.0
        """The running mean of what one item of optional work takes."""
        self._free_threads = asyncio.Semaphore(threads)
        self._first_in_line = asyncio.Lock()

    def require_room(self) -> None:
        if self._waiting >= self._limit:
            raise Overloaded(
                f"{self._limit:,} {self._kind} are waiting already. Try again shortly."
            )

    def __enter__(self) -> None:
        self.require_room()
        self._waiting += 1

    def __exit__(self, *error: object) -> None:
        self._waiting -= 1

    async def run(
        self, work: Callable[..., _Result], *arguments: Any, alone: bool = False
    ) -> _Result:
        """Work is begun in the order of its coming. With `alone`, no other runs beside it."""
        async with AsyncExitStack() as held_threads:
            try:
                # Only the first in line takes threads, so two that each want all cannot deadlock.
                async with asyncio.timeout(_LONGEST_WAIT_SECONDS), self._first_in_line:
                    for _ in range(self._threads if alone else 1):
                        await held_threads.enter_async_context(self._free_threads)
            except TimeoutError:
                raise Overloaded(
                    f"Other {self._kind} have kept this waiting too long. Try again."
                ) from None
            return await asyncio.get_running_loop().run_in_executor(self.pool, work, *arguments)

    def has_time_for(self, count: int) -> bool:
        """Whether so many more items of optional work would be finished soon."""
        would_wait = self._waiting + count
        if would_wait > self._limit:
            return False
        seconds = would_wait * self._seconds_each / self._threads
        # An idle queue always takes work, or one slow timing would shut it for ever.
        return seconds <= _LONGEST_OPTIONAL_WAIT_SECONDS or not self._waiting

    def start(self, work: Callable[[], _Result], count: int) -> asyncio.Future[_Result]:
        """Run optional work, which counts as `count` waiting items until it is done."""

        def timed() -> _Result:
            started = time.perf_counter()
            result = work()
            seconds_each = (time.perf_counter() - started) / count
            self._seconds_each += _SMOOTHING * (seconds_each - self._seconds_each)
            return result

        def finished(done: object) -> None:
            self._waiting -= count

        self._waiting += count
        future = asyncio.get_running_loop().run_in_executor(self.pool, timed)
        future.add_done_callback(finished)
        return future
