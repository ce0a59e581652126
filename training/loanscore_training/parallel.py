"""Run independent tasks on all cores, or on whichever joblib backend is configured."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from joblib import Parallel, delayed

_Result = TypeVar("_Result")


def in_parallel(task: Callable[..., _Result], calls: Iterable[tuple[Any, ...]]) -> list[_Result]:
    """Results in the order of the calls.

    Each task is seeded and adds in a fixed order, so no result depends on the number of cores.
    Threads suffice: the fitting libraries release the interpreter's lock, and nothing is copied.
    """
    parallel = Parallel(n_jobs=-1, prefer="threads", batch_size=1, pre_dispatch="all")
    # Bound beforehand: Dask would keep separate arguments on one worker, and lose them with it.
    return list(parallel(delayed(partial(task, *arguments))() for arguments in calls))
