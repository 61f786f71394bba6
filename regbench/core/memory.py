"""Hints to glibc's allocator. Other systems go without."""

import ctypes
import platform
from functools import cache

MB = 2**20


def keep_freed_memory() -> None:
    """So that a step's temporaries cost no page faults."""
    if library := _glibc():
        top_pad, mmap_threshold = -2, -3
        library.mallopt(top_pad, 128 * MB)
        library.mallopt(mmap_threshold, 32 * MB)


def release_freed_memory() -> None:
    """What other threads have freed would not be used again."""
    if library := _glibc():
        library.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
