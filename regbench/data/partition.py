"""One fold's rows, with what was learnt from those that train."""

from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState

from regbench.config.data import Data
from regbench.core.errors import InputError
from regbench.data.dataset import Dataset
from regbench.data.scaling import Scaling, fit_scaling
from regbench.data.split import Parts, split, units


@dataclass(frozen=True, eq=False)
class Partition:
    fold: int | None
    train: np.ndarray
    """In an order whose every prefix is a fair sample."""
    val: np.ndarray
    test: np.ndarray
    y: np.ndarray
    """The targets of all rows, with any label noise on the training rows."""
    units: np.ndarray | None
    """Each row's group or block of time."""
    most_rows: int
    """That any of the folds trains on."""
    scaling: Scaling


@dataclass(frozen=True)
class Allotment:
    """The split, which comes before anything is learnt from the inputs."""

    folds: dict[int | None, Parts]
    noisy: np.ndarray

    @classmethod
    def of(cls, data: Dataset, settings: Data) -> "Allotment":
        # NumPy never changes RandomState's streams, so a split stays the same for good.
        random = RandomState(settings.split_seed)
        folds = split(data, settings, random)
        return cls(folds, _with_label_noise(data, settings.label_noise, random))

    @property
    def training_rows(self) -> np.ndarray:
        """Those that train in some fold, in the data's order."""
        trains = np.zeros(len(self.noisy), dtype=bool)
        for parts in self.folds.values():
            trains[parts.train] = True
        return np.flatnonzero(trains)

    def partitions(self, data: Dataset, settings: Data) -> list[Partition]:
        sizes = [_train_size(settings.train_size, len(p.train)) for p in self.folds.values()]
        found = []
        for (fold, parts), size in zip(self.folds.items(), sizes, strict=True):
            train, y = parts.train[:size], data.y
            if settings.label_noise:
                y = y.copy()
                y[train] = self.noisy[train]
            scaling = fit_scaling(data, train, settings.standardize)
            found.append(
                Partition(fold, train, *parts[1:], y, units(data, parts), max(sizes), scaling)
            )
        return found


def _train_size(size: float | None, available: int) -> int:
    if size is None or size <= 1:
        return max(1, round((size or 1) * available))
    if size > available:
        raise InputError(f"train_size is {size:.0f}, but there are {available} training rows")
    return int(size)


def _with_label_noise(data: Dataset, share: float, random: RandomState) -> np.ndarray:
    """Each row has that chance of getting one of the other classes."""
    if not share:
        return data.y
    if not data.classes:
        raise InputError("label_noise needs classes, and this target is a number; remove it")
    is_changed = random.random_sample(len(data.y)) < share
    return (data.y + is_changed * random.randint(1, data.outputs, len(data.y))) % data.outputs
