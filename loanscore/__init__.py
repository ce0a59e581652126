"""Score loan applications with a trained version.

>>> version = loanscore.load("models")
>>> version.score(frame)
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from loanscore.errors import LoanscoreError

if TYPE_CHECKING:
    from os import PathLike

    from loanscore.deciding.frame_scoring import FrameScorer

__all__ = ["LoanscoreError", "load"]
__version__ = "0.1.0"


def load(path: str | PathLike[str] = "models") -> FrameScorer:
    """Open a registry's live version, with its promoted model and cutoff, or a version's folder."""
    # Imported late, so that the command line starts without NumPy, Numba and pandas.
    from loanscore.deciding.frame_scoring import FrameScorer

    return FrameScorer(path)
