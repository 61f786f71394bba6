"""Stop when the metric suddenly worsens."""

from typing import Annotated

import numpy as np
from pydantic import Field

from regbench.core.settings import Count, Number
from regbench.stopping.base import History, Trigger, never


class Spike(Trigger):
    """Fires when the metric exceeds `factor` times its median over the `window` epochs before.

    A metric that rises toward 1, such as accuracy, is judged by its distance from 1.
    """

    main = "factor"
    usual = 1.5

    factor: Annotated[Number, Field(gt=1)]
    window: Count = 5

    def fires(self, history: History) -> np.ndarray:
        curve = self.shortfall(history)
        if curve.shape[1] < 2:
            return never(curve)
        return curve[:, -1] > self.factor * np.median(curve[:, -1 - self.window : -1], axis=1)
