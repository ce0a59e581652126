"""Names for the array types, and the two ways in which kernels are made and run."""

import os
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile with Numba: free of the interpreter's lock, and cached on disk where it can be."""
    import numba

    # Numba's cache notices a change only in a kernel's own file, and not in those that it calls.
    function.__qualname__ += f"_{_kernel_sources()}"
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No folder is writable, so every start compiles.
        compiled.enable_caching()
    return cast("_Function", compiled)


@cache
def _kernel_sources() -> str:
    """A checksum of the library's files that hold kernels or their building blocks."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    compiled = [text for text in sources if b"@kernel" in text or b"@intrinsic" in text]
    return f"{zlib.crc32(b''.join(compiled)):08x}"


def bound(compiled: Any, *constants: Array) -> Callable[[Floats], Floats]:
    """A kernel of (*constants, rows), typed once. For one row, typing costs more than the work.

    Nothing then checks the rows: they must be a C-contiguous matrix of float64.
    """
    from numba import typeof

    return partial(compiled.compile(tuple(map(typeof, (*constants, np.empty((0, 0)))))), *constants)


def padded(rows: Sequence[Sequence[float]], fill: float, dtype: type = np.float64) -> Array:
    """Rows of unequal lengths as a matrix, with `fill` after the shorter ones."""
    matrix: Array = np.full((len(rows), max(map(len, rows))), fill, dtype)
    for into, row in zip(matrix, rows, strict=True):
        into[: len(row)] = row
    return matrix


def freeze(*arrays: Array) -> None:
    """Make arrays read-only like loaded ones, so that both use one compiled signature."""
    for array in arrays:
        array.flags.writeable = False


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def across_cores(work: Callable[[Array], Floats], X: Array, *, least: int) -> Floats:
    """Apply row-wise `work` to `X`, on several cores if each gets `least` rows or more."""
    if len(X) < 2 * least or (threads := min(cores(), len(X) // least)) < 2:
        return work(X)
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(work, np.array_split(X, threads))))
