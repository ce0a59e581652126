"""Hand `in_parallel`'s tasks to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import parallel_config

from loanscore.errors import InvalidSetting


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """With no address, tasks stay on this machine."""
    if not address:
        yield
        return
    try:
        from distributed import Client, WorkerPlugin
    except ImportError:
        raise InvalidSetting(
            '--scheduler needs Dask. In the checkout: pip install ".[dask]"'
        ) from None

    class SingleThreaded(WorkerPlugin):
        """Sums must be added in the order that they are here, also on a worker that joins later."""

        def setup(self, worker: Any) -> None:
            from threadpoolctl import threadpool_limits

            # Only the libraries that are loaded can be limited.
            import loanscore_training.recipes  # noqa: F401

            threadpool_limits(1)

    try:
        client = Client(address, timeout=15)
    except (OSError, ValueError) as error:
        raise InvalidSetting(f"--scheduler: nothing answers at {address} ({error}).") from None
    with client, parallel_config("dask"):
        client.register_plugin(SingleThreaded(), name="loanscore")
        yield
