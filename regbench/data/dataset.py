"""A data set in memory."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import numpy as np

from regbench.core.setup import Task


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    x: np.ndarray
    """A table, (rows, columns) of float64; or images, (rows, channels, height, width) of uint8."""
    y: np.ndarray
    """Indices into `classes`, or float64 numbers if there are none."""
    classes: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    white: int = 255
    """The brightest value that a pixel can have."""
    official_test_rows: int = 0
    """That many rows at the end are the set's own test part."""
    upright: bool = False

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def outputs(self) -> int:
        return len(self.classes) or 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self.x.shape[1:]

    @property
    def has_images(self) -> bool:
        return self.x.ndim == 4

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.x, self.y, np.array([self.white, self.official_test_rows]))


def digest(*arrays: np.ndarray) -> str:
    content = sha256()
    for array in arrays:
        content.update(f"{array.dtype}{array.shape}".encode())
        content.update(np.ascontiguousarray(array).data)
    return content.hexdigest()[:16]
