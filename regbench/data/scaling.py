"""The preprocessing that a member learns from its training rows."""

from dataclasses import dataclass

import numpy as np

from regbench.data.dataset import Dataset


@dataclass(frozen=True)
class Scaling:
    """The model sees (x / white − mean) / sd, and predicts (y − target_mean) / target_sd.

    Arrays broadcast over rows: a value per column, or per channel.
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

    def tensors(self) -> dict[str, np.ndarray]:
        """What a saved model needs, for inputs in the data's own units."""
        return {
            "scaling.mean": self.mean * self.white,
            "scaling.sd": self.sd * self.white,
            "scaling.target_mean": np.array([self.target_mean]),
            "scaling.target_sd": np.array([self.target_sd]),
        }


def fit_scaling(data: Dataset, rows: np.ndarray, standardize: bool) -> Scaling:
    x, y = data.x[rows], data.y[rows]
    if data.has_images:
        white = data.white
        mean, sd = (moment[:, None, None] / white for moment in _channel_moments(x))
        border = np.concatenate([x[:, :, 0], x[:, :, -1], x[..., 0], x[..., -1]], axis=2)
        background, spread = np.median(border, axis=(0, 2))[:, None, None] / white, np.ones(1)
    else:
        white, mean, sd, background = 1, x.mean(axis=0), _spread(x), np.zeros(1)
        spread = sd
    if not standardize:
        mean, sd = np.zeros_like(mean), np.ones_like(sd)
    target = (0.0, 1.0) if data.classes else (float(y.mean()), float(_spread(y)) or 1.0)
    return Scaling(white, mean, np.where(sd > 0, sd, 1.0), *target, background, spread)


def _spread(values: np.ndarray) -> np.ndarray:
    """The standard deviation, and exactly 0 for a constant, where rounding would leave 1e-17."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 0.0)


def _channel_moments(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integer sums are exact, and need no floating-point copy of the images."""
    count = images.size // images.shape[1]
    mean = images.sum(axis=(0, 2, 3), dtype=np.int64) / count
    squares = np.einsum("nchw,nchw->c", images, images, dtype=np.int64) / count
    return mean, np.sqrt(np.maximum(squares - mean**2, 0))
