"""Score loan applications with a trained version.

>>> version = loanscore.load("models")
>>> version.score(frame)
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from loanscore.errors import LoanscoreError

if TYPE_CHECKING:
    from os import PathLike

    from loanscore.deciding.frame_scoring import FrameScorer

__all__ = ["LoanscoreError", "load"]
__version__ = "0.1.0"


def load(
    path: str | PathLike[str] = "models", *, strategy: str | PathLike[str] | None = None
) -> FrameScorer:
    """Open a registry's live version, with its model and strategy, or a version's folder.

    `strategy` is a file to decide by instead.
    """
    # Imported late, so that the command line starts without NumPy, Numba and pandas.
    from loanscore.deciding.frame_scoring import FrameScorer
    from loanscore.registry.loading import load_from_registry

    loaded = load_from_registry(Path(path).expanduser())
    return FrameScorer(loaded, loaded.strategy_in(Path(strategy)) if strategy else None)
