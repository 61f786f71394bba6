"""Gaussian noise on the weights."""

from regbench.core.draws import to_normal
from regbench.core.settings import NonNegative, PerLayer
from regbench.regularizers.base import OnWeights
from regbench.regularizers.effects import Effect, Members, Tensors


class WeightNoise(OnWeights):
    """Takes each batch's gradient at w + N(0, sd²), and applies it to w."""

    main = "sd"
    order = -1
    draws_per_weight = True

    sd: PerLayer[NonNegative]

    @classmethod
    def effect(cls, members: Members["WeightNoise"]) -> Effect:
        return ShakeWeights(members)


class ShakeWeights(Effect):
    def __init__(self, members: Members[WeightNoise]) -> None:
        self._draws, self._sds = members.draws, members.per_parameter(WeightNoise.value_at)

    def weights(self, weights: Tensors) -> Tensors:
        weights = dict(weights)
        for name, sd in self._sds.items():
            noise = self._draws.per_stream(
                f"weight_noise {name}", weights[name].shape[1:], to_normal
            )
            weights[name] = weights[name].addcmul(self._draws.spread(noise), sd)
        return weights
