"""Stop when the metric no longer improves."""

import numpy as np

from regbench.core.settings import Count, NonNegative
from regbench.stopping.base import History, Trigger, never


class Patience(Trigger):
    """Fires when `epochs` in a row fail to beat the best before them by more than `min_delta`."""

    main = "epochs"
    usual = 10

    epochs: Count
    min_delta: NonNegative = 0.0

    def fires(self, history: History) -> np.ndarray:
        curve = self.curve(history)
        if curve.shape[1] <= self.epochs:
            return never(curve)
        best_before = np.fmin.accumulate(curve[:, :-1], axis=1)[:, -self.epochs :]
        improved = curve[:, -self.epochs :] < best_before - self.min_delta
        return improved.sum(axis=1) == 0
