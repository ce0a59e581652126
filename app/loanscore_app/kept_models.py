"""Keep a worker's memory in bounds, however many products, promotions and replays it has seen.

A version stays in memory for as long as something uses it: a decider that is serving, or one of the
few that were last asked for. Those few are counted over all products.
"""

import gc
import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from loanscore_app.memory import release_unused_memory

_Kept = TypeVar("_Kept")
_MOST_RECENT = 12
_recent: dict[int, object] = {}
"""The versions and deciders that were last asked for, by their identities, the latest last."""
_lock = threading.Lock()
_something_was_let_go = threading.Event()


class Remembering(Generic[_Kept]):
    """A function that gives what it made before, if that is still in memory."""

    def __init__(self, make: Callable[..., _Kept]) -> None:
        self._make = make
        self._made: WeakValueDictionary[Hashable, _Kept] = WeakValueDictionary()

    def __call__(self, *arguments: Hashable) -> _Kept:
        made = self._made.get(arguments)
        if made is None:
            made = self._made[arguments] = self._make(*arguments)
        with _lock:
            _recent.pop(id(made), None)
            _recent[id(made)] = made
            if len(_recent) > _MOST_RECENT:
                del _recent[next(iter(_recent))]
                _something_was_let_go.set()
        return made


def free_what_was_let_go() -> None:
    """A decider's parts refer to each other, so only a full collection frees them.

    What is left is then frozen, which spares the routine collections from looking at it.
    """
    if _something_was_let_go.is_set():
        _something_was_let_go.clear()
        gc.unfreeze()
        gc.collect()
        gc.freeze()
        release_unused_memory()
