"""Prechelt's GL criterion."""

import numpy as np

from regbench.core.settings import NonNegative
from regbench.stopping.base import History, Trigger


class GeneralizationLoss(Trigger):
    """Fires when GL = 100 (E / E_opt − 1) > α, with E_opt the lowest value so far.

    Prechelt (1998), "Early Stopping - But When?".
    """

    main = "alpha"
    usual = 5

    alpha: NonNegative

    def fires(self, history: History) -> np.ndarray:
        errors = self.shortfall(history)
        best = np.fmin.reduce(errors, axis=1)
        # Multiplied through by E_opt, so a best error of zero needs no special case.
        return 100 * (errors[:, -1] - best) > self.alpha * best
