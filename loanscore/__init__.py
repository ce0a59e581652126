"""Train loan-default models, and score applications with them.

>>> version = loanscore.load("models")
>>> version.score(frame)
"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loanscore.errors import LoanscoreError

if TYPE_CHECKING:
    from os import PathLike

    from loanscore.client import Client
    from loanscore.offline.frame_scoring import FrameScorer, Table
    from loanscore_training.notebook import TrainedVersion

__all__ = ["Client", "LoanscoreError", "load", "train"]
__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    if name != "Client":
        raise AttributeError(f"module 'loanscore' has no attribute {name!r}")
    # The client is imported only when it is asked for, since httpx is slow to import.
    from loanscore.client import Client

    return Client


def load(
    path: str | PathLike[str] = "models",
    *,
    strategy: str | PathLike[str] | None = None,
    product: str | None = None,
) -> FrameScorer:
    """Open a registry's live version, with its model and strategy, or a version's folder.

    `strategy` is a file to decide by instead. `product` names one of several in the registry.
    """
    # These are imported late, so that the command line starts without NumPy, Numba and pandas.
    from loanscore.offline.frame_scoring import FrameScorer
    from loanscore.registry.loading import load_from_registry
    from loanscore.registry.products import existing_product, product_name
    from loanscore.registry.registry import Registry

    folder = Path(path).expanduser()
    if product is not None:
        folder = existing_product(Registry(folder).home, product_name(product)).root
    loaded = load_from_registry(folder)
    if not strategy:
        return FrameScorer(loaded.version, loaded.decider)
    chosen = loaded.strategy_in(Path(strategy).expanduser())
    return FrameScorer(loaded.version, partial(loaded.decider, strategy=chosen))


def train(loans: Table, target: str | None = None, **options: Any) -> TrainedVersion:
    """Train on a data frame or a file, with the command's options and the config's as keywords.

    Nothing is inherited from a registry, and nothing is written before the result's `save`.
    """
    from loanscore_training import notebook

    return notebook.train(loans, target=target, **options)
