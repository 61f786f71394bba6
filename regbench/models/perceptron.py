"""Dense ReLU networks, whose backward pass is short enough to write out."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from regbench.core.setup import Site
from regbench.models import layers
from regbench.models.chain import Chain
from regbench.models.network import Weights
from regbench.models.products import product

Mask = Callable[[Sequence[int], Site], Tensor | None]
"""From the shape of one member's activations at a site to fresh factors for them, if any."""

_where_positive = torch.ops.aten.threshold_backward.grad_input


class Perceptron(Chain):
    """Autograd gives the same gradients. This way takes half the calls, and ReLU and dropout
    become one factor that is applied in place, both ways."""

    def gradients(
        self, weights: Weights, x: Tensor, mask: Mask, slope_of: Callable[[Tensor], Tensor]
    ) -> Weights:
        """`slope_of` gives the loss's gradient in the outputs."""
        names = [parameter.name for parameter in self.layout.parameters]
        *hidden, last = zip(names[::2], names[1::2], strict=True)
        first_site, *sites = self.layout.sites
        x = x.flatten(2).mT
        if (factors := mask(x.shape[1:], first_site)) is not None:
            x = factors.mul_(x)
        inputs, gates = [x], []
        for (weight, bias), site in zip(hidden, sites, strict=True):
            x = layers.dense(x, weights[weight], weights[bias])
            gate = mask(x.shape[1:], site)
            if gate is None:
                x.relu_()
            else:
                x.mul_(_where_positive(gate, x, 0, grad_input=gate))
            inputs.append(x)
            gates.append(gate)

        slope = slope_of(layers.dense(x, weights[last[0]], weights[last[1]]))
        gradients = dict.fromkeys(names, slope)
        for weight, bias in (last, *reversed(hidden)):
            x = inputs.pop()
            gradients[weight], gradients[bias] = product(slope, x.mT), slope.sum(dim=2)
            if gates:
                slope = product(weights[weight].mT, slope)
                if (gate := gates.pop()) is None:
                    _where_positive(slope, x, 0, grad_input=slope)
                else:
                    slope.mul_(gate)
        return gradients
