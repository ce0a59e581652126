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
    """Compile a function with Numba, to run free of the interpreter's lock, and cache it."""
    import numba

    # Numba's cache notices a change only in a kernel's own file, and not in those that it calls.
    function.__qualname__ += f"_{_kernel_sources()}"
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # Where no folder is writable, there is no cache, and every start compiles.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast("_Function", compiled)


@cache
def _kernel_sources() -> str:
    """A checksum of the library's files that hold kernels or their building blocks."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    with_kernels = [text for text in sources if b"@kernel" in text or b"@intrinsic" in text]
    checksum = zlib.crc32(b"".join(with_kernels))
    return f"{checksum:08x}"


def bound(compiled: Any, *constants: Array) -> Callable[[Floats], Floats]:
    """Bind a kernel of (*constants, rows) to its constants, and work out its types only once.

    For one row, that costs more than the work itself. Nothing then checks the rows: they must be a
    C-contiguous matrix of float64.
    """
    from numba import typeof

    no_rows = np.empty((0, 0))
    signature = tuple(typeof(argument) for argument in (*constants, no_rows))
    return partial(compiled.compile(signature), *constants)


def padded(rows: Sequence[Sequence[float]], fill: float) -> Floats:
    """Make a matrix of rows of unequal lengths, with `fill` after the shorter ones."""
    width = max(map(len, rows))
    matrix = np.full((len(rows), width), fill, np.float64)
    for matrix_row, row in zip(matrix, rows, strict=True):
        matrix_row[: len(row)] = row
    return matrix


def freeze(*arrays: Array) -> None:
    """Make arrays read-only like loaded ones, so that both use one compiled signature."""
    for array in arrays:
        array.flags.writeable = False


def cores() -> int:
    """How many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def across_cores(work: Callable[[Array], Floats], X: Array, *, least: int) -> Floats:
    """Apply row-wise `work` to `X`, on several cores if each gets `least` rows or more."""
    most_parts = len(X) // least
    threads = min(cores(), most_parts) if most_parts > 1 else 1
    if threads == 1:
        return work(X)
    parts = np.array_split(X, threads)
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(work, parts)))
