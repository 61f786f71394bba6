"""Prechelt's UP criterion."""

import numpy as np

from regbench.core.settings import Count
from regbench.stopping.base import History, Trigger, never


class UpStrips(Trigger):
    """Fires when the metric was worse at the end of each of the last `count` strips of epochs than
    at the end of the strip before. Prechelt (1998)."""

    main = "count"
    usual = 2

    count: Count
    strip: Count = 5

    def fires(self, history: History) -> np.ndarray:
        curve = self.curve(history)
        ends = curve[:, self.strip - 1 :: self.strip]
        if curve.shape[1] % self.strip or ends.shape[1] <= self.count:
            return never(curve)
        return (np.diff(ends[:, -1 - self.count :], axis=1) > 0).sum(axis=1) == self.count
