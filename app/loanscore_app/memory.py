"""Give memory that is no longer used back to the system."""

import ctypes

import pyarrow as pa


def release_unused_memory() -> None:
    """Arrow and Linux's C library both keep freed pages for themselves until they are asked."""
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
