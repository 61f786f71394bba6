"""Stacked layers, and a network that is built by adding one after another.

Activations are (members, units, rows, ...): with the rows after the units, the products with a
narrow output layer and the softmax run several times faster on a CPU.
"""

from collections.abc import Callable
from functools import cached_property, partial
from math import prod
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from regbench.core.draws import Stream, initial_uniform
from regbench.core.setup import Layout, Parameter, Site
from regbench.models.network import Perturb, Weights

Activation = Literal["relu", "leaky_relu", "gelu", "silu", "elu", "tanh", "sigmoid"]
ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "leaky_relu": F.leaky_relu_,
    "gelu": F.gelu,
    "silu": F.silu,
    "elu": F.elu_,
    "tanh": torch.tanh_,
    "sigmoid": torch.sigmoid_,
}

Layer = Callable[[Weights, Tensor, Perturb | None], Tensor]


class Chain:
    """A network of layers in sequence. Each method adds one and follows the shape of a row."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._layers: list[Layer] = []
        self._parameters: list[Parameter] = []
        self._starts: dict[str, Callable[[Stream], Tensor]] = {}
        self._sites: list[Site] = []
        self._activations = prod(shape)
        self._multiplications = 0

    @cached_property
    def layout(self) -> Layout:
        return Layout(
            tuple(self._parameters), tuple(self._sites), self._activations, self._multiplications
        )

    def initial(self, stream: Stream) -> dict[str, Tensor]:
        return {name: start(stream) for name, start in self._starts.items()}

    def forward(self, weights: Weights, x: Tensor, perturb: Perturb | None) -> Tensor:
        x = x.transpose(1, 2)
        for layer in self._layers:
            x = layer(weights, x, perturb)
        return x

    def flatten(self) -> None:
        if len(self.shape) > 1:
            self.shape = (prod(self.shape),)
            self._layers.append(lambda _, x, __: x.transpose(1, 2).flatten(2).transpose(1, 2))

    def dense(self, name: str, units: int) -> None:
        weight, bias = self._add_weights(name, (units, *self.shape))
        self._grow((units,), fan_in=self.shape[0])
        self._layers.append(lambda w, x, _: torch.baddbmm(w[bias].unsqueeze(2), w[weight], x))

    def activation(self, name: Activation) -> None:
        function = ACTIVATIONS[name]
        self._layers.append(lambda _, x, __: function(x))

    def site(self, kind: Any) -> None:
        site = Site(kind, sum(other.kind == kind for other in self._sites))
        self._sites.append(site)
        self._layers.append(lambda _, x, perturb: perturb(x, site) if perturb else x)

    def _add_weights(self, name: str, shape: tuple[int, ...]) -> tuple[str, str]:
        """A weight and its bias, which start as in torch.nn: uniform within 1/√fan-in."""
        layer = sum(parameter.is_weight for parameter in self._parameters)
        weight = Parameter(f"{name}.weight", shape, is_weight=True, layer=layer)
        bias = Parameter(f"{name}.bias", shape[:1], is_weight=False, layer=layer)
        for new in (weight, bias):
            self._parameters.append(new)
            self._starts[new.name] = partial(
                initial_uniform, name=new.name, shape=new.shape, bound=prod(shape[1:]) ** -0.5
            )
        return weight.name, bias.name

    def _grow(self, shape: tuple[int, ...], fan_in: int) -> None:
        self.shape = shape
        self._activations += prod(shape)
        self._multiplications += prod(shape) * fan_in
