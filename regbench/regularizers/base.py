"""The kinds of settings that a regularizer can have."""

from collections.abc import Iterator
from typing import Any, ClassVar

from regbench.core.method import Method
from regbench.core.settings import NonNegative, PerLayer, at_layer
from regbench.core.setup import Parameter, Setup
from regbench.regularizers.effects import Effect, Members


class Regularizer(Method):
    """A quadratic penalty only gives its coefficient, which the optimizer's kernel applies for
    free. Any other method gives an `Effect`."""

    solvers: ClassVar[tuple[str, ...]] = ("gradient",)
    """Those that can apply it: `gradient`, `exact` and `lm`."""
    draws_per_weight: ClassVar[bool] = False
    replaces_weights: ClassVar[bool] = False
    """Whether other weights are evaluated than were trained, which need their own batch norm
    statistics."""

    def penalty(self, parameter: Parameter, setup: Setup) -> float:
        """c, where the method adds c/2 · Σw² to the objective."""
        return 0.0

    def decay(self, parameter: Parameter, setup: Setup) -> float:
        """What the method adds to the optimizer's own `weight_decay`."""
        return 0.0

    def first_epoch(self, setup: Setup) -> int:
        """Earlier epochs are neither kept nor shown to a trigger."""
        return 1

    @classmethod
    def effect(cls, members: Members[Any]) -> Effect | None:
        return None


class OnWeights(Regularizer):
    """Its main value holds for every layer of weights, or is a list with one for each."""

    def value_at(self, parameter: Parameter, setup: Setup) -> float:
        value = at_layer(getattr(self, str(self.main)), parameter.layer)
        return value if self.covers(parameter, setup) else self.neutral

    def covers(self, parameter: Parameter, setup: Setup) -> bool:
        return parameter.is_weight

    def problems(self, setup: Setup) -> Iterator[str]:
        value = getattr(self, str(self.main))
        return check_layers(value, len(setup.layout.weights), "layers of weights")


class Penalty(OnWeights):
    main = "strength"

    strength: PerLayer[NonNegative]

    def covers(self, parameter: Parameter, setup: Setup) -> bool:
        return parameter.is_weight or setup.penalize_bias

    def slope(self, parameter: Parameter, setup: Setup) -> float:
        """λ/(2m), for m training rows."""
        return self.value_at(parameter, setup) / (2 * setup.train_rows)


def check_layers(value: float | tuple[float, ...], layers: int, what: str) -> Iterator[str]:
    if isinstance(value, tuple) and len(value) != layers:
        yield (
            f"the list has {len(value)} values, but the number of {what} is {layers}; "
            "give one for each, or one number for all (to try several values, use `sweep`)"
        )
