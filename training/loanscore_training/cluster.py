"""Hand `in_parallel`'s tasks to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import parallel_config

from loanscore.errors import InvalidSetting
from loanscore.messages import Option

_SECONDS_TO_CONNECT = 15


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within this block, tasks go to the scheduler at `address`. With none, they stay here."""
    if not address:
        yield
        return
    with _connect(address) as client, parallel_config("dask"):
        client.register_plugin(_single_threaded_workers(), name="loanscore")
        yield


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InvalidSetting(
            Option("scheduler"), ' needs Dask. In the checkout: pip install ".[dask]"'
        ) from None
    try:
        return Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InvalidSetting(
            Option("scheduler"), f": nothing answers at {address} ({error})."
        ) from None


def _single_threaded_workers() -> Any:
    """Make a plugin that gives each worker's libraries one thread, also if the worker joins later.

    The workers then add up their sums in the same order as this machine would.
    """
    # Dask is optional, so the class can only be defined once it is known to be installed.
    from distributed import WorkerPlugin

    class SingleThreaded(WorkerPlugin):
        def setup(self, worker: Any) -> None:
            from threadpoolctl import threadpool_limits

            # Only libraries that are loaded can be limited, and the recipes load them all.
            import loanscore_training.recipes  # noqa: F401

            threadpool_limits(1)

    return SingleThreaded()
