"""Sharpness-aware minimization."""

from collections.abc import Callable

from regbench.core.settings import NonNegative
from regbench.regularizers.base import Regularizer
from regbench.regularizers.effects import Effect, Members, Tensors, across, member_norms


class Sam(Regularizer):
    """Steps along the gradient at w + ρ·g/‖g‖, where g is the data loss's gradient at w.

    Foret et al. (2021). Both passes have the same masks; only the first moves batch norm's
    statistics.
    """

    main = "rho"

    rho: NonNegative

    @classmethod
    def effect(cls, members: Members["Sam"]) -> Effect:
        return LookUphill(members)


class LookUphill(Effect):
    def __init__(self, members: Members[Sam]) -> None:
        self._rho = members.values(lambda sam, _: sam.rho)

    def gradients(self, gradients: Tensors, moved_by: Callable[[Tensors], Tensors]) -> Tensors:
        scale = self._rho / (member_norms(list(gradients.values())) + 1e-12)
        return moved_by({name: g * across(scale, g) for name, g in gradients.items()})
