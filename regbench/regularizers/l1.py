"""The L1 penalty."""

from regbench.regularizers.base import Penalty
from regbench.regularizers.effects import Effect, Members, StepSizes


class L1(Penalty):
    """Adds λ/(2m) · Σ|w| for m training rows, as in scikit-learn's `Lasso(alpha=λ/(2m))`.

    It is a proximal step in the optimizer's own metric, so weights reach exactly 0.
    """

    solvers = ("gradient", "exact")

    @classmethod
    def effect(cls, members: Members["L1"]) -> Effect:
        return SoftThreshold(members)


class SoftThreshold(Effect):
    def __init__(self, members: Members[L1]) -> None:
        self._weights = members.weights
        self._slopes = members.per_parameter(L1.slope)

    def after_step(self, optimizer: StepSizes) -> None:
        for name, slope in self._slopes.items():
            weight, threshold = self._weights[name], optimizer.step_size(name, times=slope)
            weight.sub_(weight.minimum(threshold).clamp_min_(threshold.neg_()))
