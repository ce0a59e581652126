"""A bound on one kind of waiting work, and the threads that do it."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import Any, TypeVar

from loanscore_app.errors import Overloaded

_LONGEST_WAIT, _LONGEST_OPTIONAL_WAIT = 120, 0.5
_Result = TypeVar("_Result")


class WorkQueue:
    """Enter it, on the event loop, for as long as a request waits or runs."""

    def __init__(self, kind: str, limit: int, threads: int = 1) -> None:
        self._kind, self._limit, self._waiting = kind, limit, 0
        self._threads, self._seconds_each = threads, 0.0
        self._free, self._first_in_line = asyncio.Semaphore(threads), asyncio.Lock()
        self.pool = ThreadPoolExecutor(threads, kind)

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
        async with AsyncExitStack() as threads:
            try:
                async with asyncio.timeout(_LONGEST_WAIT), self._first_in_line:
                    for _ in range(self._threads if alone else 1):
                        await threads.enter_async_context(self._free)
            except TimeoutError:
                raise Overloaded(
                    f"Other {self._kind} have kept this waiting too long. Try again."
                ) from None
            return await asyncio.get_running_loop().run_in_executor(self.pool, work, *arguments)

    def has_time_for(self, count: int) -> bool:
        """Whether work that can be done without would be finished soon."""
        waiting = self._waiting + count
        soon = waiting * self._seconds_each / self._threads <= _LONGEST_OPTIONAL_WAIT
        return waiting <= self._limit and (soon or not self._waiting)

    def start(self, work: Callable[[], _Result], count: int) -> asyncio.Future[_Result]:
        """Run work that counts as `count` waiting items until it is done."""

        def timed() -> _Result:
            started = time.perf_counter()
            result = work()
            self._seconds_each += ((time.perf_counter() - started) / count - self._seconds_each) / 8
            return result

        def finished(done: object) -> None:
            self._waiting -= count

        self._waiting += count
        future = asyncio.get_running_loop().run_in_executor(self.pool, timed)
        future.add_done_callback(finished)
        return future
