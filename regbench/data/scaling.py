"""The preprocessing that a member learns from its training rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from regbench.data.dataset import Dataset

_BORDER_IMAGES = 10_000


@dataclass(frozen=True)
class Scaling:
    """The model sees (x / white − mean) / sd, and predicts (y − target_mean) / target_sd.

    Arrays broadcast over rows: a value per column, or per channel. A column that is constant in
    training has an infinite sd, so that the model sees 0 whatever comes later.
    """

    white: float
    mean: np.ndarray
    sd: np.ndarray
    target_mean: float
    target_sd: float
    background: np.ndarray
    """The median of the images' borders."""
    spread: np.ndarray
    """The unit of added noise."""
    fill: np.ndarray | None = None
    """What takes the place of a table's missing values: the mean."""

    def tensors(self) -> dict[str, np.ndarray]:
        """What a saved model needs, for inputs in the data's own units."""
        tensors = {
            "mean": self.mean * self.white,
            "sd": self.sd * self.white,
            "target_mean": np.array([self.target_mean]),
            "target_sd": np.array([self.target_sd]),
            "fill": self.fill,
        }
        return {f"scaling.{name}": array for name, array in tensors.items() if array is not None}


def fit_scaling(data: Dataset, rows: np.ndarray, standardize: bool) -> Scaling:
    target_mean, target_sd = ([0.0], [1.0]) if data.classes else moments([data.y[rows, None]])
    target = float(target_mean[0]), float(target_sd[0]) or 1.0
    if data.has_images:
        return _of_images(data, rows, standardize, target)
    mean, spread = moments(data.blocks(np.sort(rows)))
    # Scaled up, a rare category would be a huge input.
    sd = spread if data.indicators is None else np.where(data.indicators, 1.0, spread)
    sd = np.where(spread > 0, sd if standardize else 1.0, np.inf)
    return Scaling(1, mean * standardize, sd, *target, np.zeros(1), spread, fill=mean)


def moments(blocks: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean, and its standard deviation once that mean stands for each NaN.

    Values count from a column's first one, so a constant has exactly 0 and a large offset is safe.
    """
    origin, rows, sums = None, 0, 0.0
    for block in blocks:
        if origin is None or np.isnan(origin).any():
            first = block[np.isnan(block).argmin(axis=0), np.arange(block.shape[1])].astype(float)
            origin = first if origin is None else np.where(np.isnan(origin), first, origin)
        moved, known = block - origin, np.full(block.shape[1], len(block))
        if (gaps := np.isnan(moved)).any():
            moved[gaps], known = 0, known - gaps.sum(axis=0)
        rows += len(block)
        sums += np.array([known, np.einsum("ij->j", moved), np.einsum("ij,ij->j", moved, moved)])
    known, total, squares = np.asarray(sums)
    shift = total / known.clip(min=1)
    return np.nan_to_num(origin + shift), np.sqrt((squares - total * shift).clip(min=0) / rows)


def _of_images(
    data: Dataset, rows: np.ndarray, standardize: bool, target: tuple[float, float]
) -> Scaling:
    channels = data.shape[0]
    # Bytes have exact integer sums, which need no floating-point copy of the images.
    exact = np.int64 if data.x.dtype == np.uint8 else np.float64
    total, squares, brightest = np.zeros(channels), np.zeros(channels), 0.0
    for x in data.blocks(np.sort(rows)):
        total += x.sum(axis=(0, 2, 3), dtype=exact)
        squares += np.einsum("nchw,nchw->c", x, x, dtype=exact)
        brightest = max(brightest, x.max())
    white = data.white or (255 if 16 < brightest <= 255 else max(1.0, float(brightest)))
    count = len(rows) * data.shape[1] * data.shape[2]
    mean = total / count
    sd = np.sqrt((squares / count - mean**2).clip(min=0))
    mean, sd = mean / white * standardize, np.where((sd > 0) & standardize, sd / white, 1.0)
    borders = [
        np.concatenate([x[:, :, 0], x[:, :, -1], x[..., 0], x[..., -1]], axis=2)
        for x in data.blocks(rows[:_BORDER_IMAGES])
    ]
    background = np.median(np.concatenate(borders), axis=(0, 2)) / white
    mean, sd, background = (values[:, None, None] for values in (mean, sd, background))
    return Scaling(white, mean, sd, *target, background, np.ones(1))
