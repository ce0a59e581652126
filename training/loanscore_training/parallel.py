"""Run independent tasks on all cores, or on whichever joblib backend is configured."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed

_Result = TypeVar("_Result")


def in_parallel(task: Callable[..., _Result], calls: Iterable[tuple[Any, ...]]) -> list[_Result]:
    """Call `task` with each tuple of arguments, and return the results in the order of the calls.

    Each task is seeded and adds in a fixed order, so no result depends on the number of cores.
    """
    # The arguments are bound beforehand. Given them separately, Dask would keep them on one
    # worker, and lose them if that worker died.
    jobs = [delayed(partial(task, *arguments))() for arguments in calls]
    # A third thread lets five folds keep two cores busy to the end.
    cores = cpu_count()
    threads = cores + 1 if len(jobs) % cores else cores
    # Threads copy nothing, and the fitting libraries release the interpreter's lock.
    run_all = Parallel(n_jobs=threads, prefer="threads", batch_size=1, pre_dispatch="all")
    return list(run_all(jobs))
