"""Arrays that are slow to load, kept in the user's cache."""

import os
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from regbench.core.files import replace_files

Arrays = dict[str, np.ndarray]


def cache_folder() -> Path:
    return Path(os.environ.get("REGBENCH_CACHE") or user_cache_path("regbench"))


def cached(name: str, load: Callable[[], Arrays]) -> Arrays:
    """A damaged entry is loaded anew, and a cache that cannot be written only costs time."""
    path = cache_folder() / f"{name}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), path.open("rb") as file:
        return dict(np.load(file))
    arrays = load()
    packed = BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_files({path: packed.getvalue()})
    return arrays
