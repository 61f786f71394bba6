"""Stop when the metric is flat."""

from typing import Annotated

import numpy as np
from pydantic import Field

from regbench.core.settings import Count, NonNegative
from regbench.stopping.base import History, Trigger, never


class Stagnation(Trigger):
    """Fires when the highest and lowest of the last `epochs` values differ by at most `band`."""

    main = "epochs"
    usual = 10

    epochs: Annotated[Count, Field(ge=2)]
    band: NonNegative = 1e-3

    def fires(self, history: History) -> np.ndarray:
        curve = self.curve(history)
        if curve.shape[1] < self.epochs:
            return never(curve)
        return np.ptp(curve[:, -self.epochs :], axis=1) <= self.band
