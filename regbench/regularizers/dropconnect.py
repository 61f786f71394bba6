"""DropConnect."""

from regbench.core.settings import PerLayer, Rate
from regbench.regularizers.base import OnWeights
from regbench.regularizers.effects import Dropper, Effect, Members, Tensors


class Dropconnect(OnWeights):
    """Zeroes each weight with chance p and scales the rest by 1/(1 − p).

    Wan et al. (2013). Unlike there, a batch shares one mask, and evaluation uses the mean weights.
    """

    main = "p"
    draws_per_weight = True

    p: PerLayer[Rate]

    @classmethod
    def effect(cls, members: Members["Dropconnect"]) -> Effect:
        return DropWeights(members)


class DropWeights(Effect):
    def __init__(self, members: Members[Dropconnect]) -> None:
        self._draws = members.draws
        rates = members.per_parameter(Dropconnect.value_at)
        self._droppers = {name: Dropper(p, p.dim()) for name, p in rates.items()}

    def weights(self, weights: Tensors) -> Tensors:
        weights = dict(weights)
        for name, dropper in self._droppers.items():
            levels = self._draws.per_stream(f"dropconnect {name}", weights[name].shape[1:])
            weights[name] = weights[name] * dropper(self._draws.spread(levels))
        return weights
