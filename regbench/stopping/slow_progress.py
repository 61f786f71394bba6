"""Stop when improvement has become too slow to wait for."""

import numpy as np

from regbench.core.settings import Count, Positive
from regbench.stopping.base import History, Trigger, never


class SlowProgress(Trigger):
    """Fires when the metric is no worse than `window` epochs ago, but has gained less than `rate`
    of that value per epoch."""

    main = "rate"
    usual = 0.01

    rate: Positive
    window: Count = 5

    @property
    def intensity(self) -> float:
        return self.rate

    def fires(self, history: History) -> np.ndarray:
        curve = self.curve(history)
        if curve.shape[1] <= self.window:
            return never(curve)
        before = curve[:, -1 - self.window]
        gain = before - curve[:, -1]
        return (gain == 0) | ((gain > 0) & (gain < self.rate * self.window * np.abs(before)))
