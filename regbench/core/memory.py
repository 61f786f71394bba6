"""Hints to Python's collector, and to the allocator where that is glibc's."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def sparing_the_collector() -> Iterator[None]:
    """Each full collection would walk all of PyTorch's objects, for a tenth of a second."""
    was_frozen = gc.get_freeze_count()
    gc.freeze()
    try:
        yield
    finally:
        if not was_frozen:
            gc.unfreeze()


def spare_the_collector_to_the_end() -> None:
    """For a process that runs one command: few collections while it imports, and at its exit none
    of what `sparing_the_collector` has set aside."""
    gc.set_threshold(20_000)
    gc.freeze()
