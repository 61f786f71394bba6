"""The ways in which a regularizer can enter a training step."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from torch import Tensor

from regbench.core.draws import StepDraws
from regbench.core.method import Method
from regbench.core.settings import NonNegative, PerLayer, at_layer
from regbench.core.setup import Layout, Parameter, Setup, Site


class Regularizer(Method):
    """A quadratic penalty only gives its coefficient, which the optimizer's kernel applies for
    free. Any other method gives an `Effect`."""

    def penalty(self, parameter: Parameter, setup: Setup) -> float:
        """c, where the method adds c/2 · Σw² to the objective."""
        return 0.0

    def decay(self, parameter: Parameter, setup: Setup) -> float:
        """What the method adds to the optimizer's own `weight_decay`."""
        return 0.0

    @classmethod
    def effect(cls, members: "Members[Any]") -> "Effect | None":
        return None


class Penalty(Regularizer):
    """A strength for every layer, or a list with one for each."""

    main = "strength"

    strength: PerLayer[NonNegative]

    def strength_at(self, parameter: Parameter, setup: Setup) -> float:
        return at_layer(self.strength, parameter.layer) if setup.penalizes(parameter) else 0.0

    def problems(self, setup: Setup) -> Iterator[str]:
        return check_layers(self.strength, len(setup.layout.weights), "layers of weights")


def check_layers(value: float | tuple[float, ...], layers: int, what: str) -> Iterator[str]:
    if isinstance(value, tuple) and len(value) != layers:
        yield (
            f"the list has {len(value)} values, but the number of {what} is {layers}; "
            "give one for each, or one number for all (to try several values, use `sweep`)"
        )


R = TypeVar("R", bound=Regularizer)


@dataclass(frozen=True)
class Members(Generic[R]):
    """A stack as one method sees it. A member's settings are None where the method is off."""

    settings: Sequence[R | None]
    setups: Sequence[Setup]
    weights: dict[str, Tensor]
    """Parameters and buffers, each (members, ...). They stay in place while training."""
    draws: StepDraws

    @property
    def layout(self) -> Layout:
        return self.setups[0].layout

    def values(self, value: Callable[[R, Setup], float], neutral: float = 0.0) -> Tensor | None:
        """A number per member, or None if it is neutral for all."""
        numbers = [
            neutral if settings is None else value(settings, setup)
            for settings, setup in zip(self.settings, self.setups, strict=True)
        ]
        if all(number == neutral for number in numbers):
            return None
        return self.weights[self.layout.parameters[0].name].new_tensor(numbers)

    def per_parameter(
        self, value: Callable[[R, Parameter, Setup], float], neutral: float = 0.0
    ) -> dict[str, Tensor]:
        """`values` for each parameter that the method touches, shaped to broadcast over it."""
        found = {}
        for parameter in self.layout.parameters:
            numbers = self.values(lambda r, setup: value(r, parameter, setup), neutral)  # noqa: B023
            if numbers is not None:
                found[parameter.name] = across(numbers, self.weights[parameter.name])
        return found


def across(numbers: Tensor, tensor: Tensor) -> Tensor:
    """Shape one number per member to broadcast over a stacked tensor."""
    return numbers.view(-1, *[1] * (tensor.dim() - 1))


class StepSizes(Protocol):
    def step_size(self, name: str, times: Tensor) -> Tensor:
        """`times` the distance that a steady gradient of 1 moves each value in one step."""


class Effect:
    """One method at work on a whole stack; the neutral value must change nothing.

    A step may run inside a CUDA graph, so its hooks never read a tensor's value on the host.
    """

    def activations(self, values: Tensor, site: Site) -> Tensor:
        """Change (members, units, rows, ...) in the training pass."""
        return values

    def after_step(self, optimizer: StepSizes) -> None:
        """Change the weights in place after the update."""
