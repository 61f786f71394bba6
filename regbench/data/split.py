"""Which rows train, validate and test. This depends on the `data` section alone."""

from dataclasses import dataclass

import numpy as np

from regbench.config.data import Data
from regbench.core.errors import InputError
from regbench.data.dataset import Dataset
from regbench.data.scaling import Scaling, fit_scaling


@dataclass(frozen=True, eq=False)
class Partition:
    """The rows of one fold, with what was learnt from its training rows."""

    fold: int | None
    train: np.ndarray
    """In an order whose every prefix has the classes in proportion."""
    val: np.ndarray
    test: np.ndarray
    y: np.ndarray
    """The targets of all rows, with any label noise on the training rows."""
    scaling: Scaling


def partition(data: Dataset, settings: Data) -> list[Partition]:
    """One partition, or one for each fold."""
    # NumPy never changes RandomState's streams, so a split stays the same for good.
    random = np.random.RandomState(settings.split_seed)
    rest, val, test = _by_shares(data, settings.split, random)
    parts: dict[int | None, tuple[np.ndarray, np.ndarray]] = {None: (rest, val)}
    if settings.folds:
        parts = dict(enumerate(_folds(data, np.concatenate([rest, val]), settings.folds, random)))
    noisy = _with_label_noise(data, settings.label_noise, random)
    partitions = []
    for fold, (train, val) in parts.items():
        train = train[: _train_size(settings.train_size, len(train))]
        y = data.y.copy()
        y[train] = noisy[train]
        scaling = fit_scaling(data, train, settings.standardize)
        partitions.append(Partition(fold, train, np.sort(val), np.sort(test), y, scaling))
    return partitions


def _stratified(data: Dataset, rows: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """Shuffle so that each class is spread evenly along the order, with one row at the front."""
    rows = random.permutation(rows)
    if not data.classes:
        return rows
    rows = rows[np.argsort(data.y[rows], kind="stable")]
    counts = np.bincount(data.y[rows])
    rank = np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
    count = np.repeat(counts, counts)
    # A rare class has a row at each end and one near the usual validation part.
    place = np.where(count <= 3, np.array([0, 0.7, 1])[rank.clip(max=2)], (rank + 0.5) / count)
    return rows[np.lexsort((random.random_sample(len(rows)), np.where(rank, place, 0)))]


def _by_shares(
    data: Dataset, shares: tuple[float, float, float], random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A set's official test part takes the place of the test share."""
    free = len(data.y) - data.official_test_rows
    order = _stratified(data, np.arange(free), random)
    val_rows, test_rows = (max(1, round(share * free)) if share else 0 for share in shares[1:])
    if data.official_test_rows:
        order, test_rows = np.concatenate([order, np.arange(free, len(data.y))]), 0
    train_rows = free - val_rows - test_rows
    if train_rows < 1:
        raise InputError(f"the split leaves none of the {free} rows for training; raise that share")
    train, val, test = np.split(order, [train_rows, train_rows + val_rows])
    return train, val, test


def _folds(
    data: Dataset, rows: np.ndarray, folds: int, random: np.random.RandomState
) -> list[tuple[np.ndarray, np.ndarray]]:
    if folds > len(rows):
        raise InputError(f"{folds} folds need as many rows, and there are {len(rows)}; use fewer")
    if data.classes:
        rows = rows[np.argsort(data.y[rows], kind="stable")]
    fold_of = np.arange(len(rows)) % folds
    return [
        (_stratified(data, rows[fold_of != fold], random), rows[fold_of == fold])
        for fold in range(folds)
    ]


def _train_size(size: float | None, available: int) -> int:
    if size is None or size <= 1:
        return max(1, round((size or 1) * available))
    if size > available:
        raise InputError(f"train_size is {size:.0f}, but there are {available} training rows")
    return int(size)


def _with_label_noise(data: Dataset, share: float, random: np.random.RandomState) -> np.ndarray:
    """Each row has that chance of getting one of the other classes."""
    if not share:
        return data.y
    if not data.classes:
        raise InputError("label_noise needs classes, and this target is a number; remove it")
    is_changed = random.random_sample(len(data.y)) < share
    return (data.y + is_changed * random.randint(1, data.outputs, len(data.y))) % data.outputs
