"""A bound on one kind of waiting work, and the threads that do it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from loanscore_app.errors import Overloaded

_Result = TypeVar("_Result")


class WorkQueue:
    """Enter it, on the event loop, for as long as a request waits or runs."""

    def __init__(self, kind: str, limit: int, threads: int = 1) -> None:
        self._kind, self._limit, self._waiting = kind, limit, 0
        self.pool = ThreadPoolExecutor(threads, kind)

    def __enter__(self) -> None:
        if self._waiting >= self._limit:
            raise Overloaded(
                f"{self._limit:,} {self._kind} are waiting already. Try again shortly."
            )
        self._waiting += 1

    def __exit__(self, *error: object) -> None:
        self._waiting -= 1

    async def run(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(
            self.pool, partial(work, *arguments)
        )
