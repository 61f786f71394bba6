"""What the training loop needs of a model."""

from collections.abc import Callable
from typing import Protocol

from torch import Tensor

from regbench.core.draws import Stream
from regbench.core.setup import Layout, Site

Weights = dict[str, Tensor]
"""Parameters and buffers by name, each (members, ...)."""

Perturb = Callable[[Tensor, Site], Tensor]
"""Changes the activations (members, units, rows, ...) at a site."""


class Network(Protocol):
    """A model's structure. It holds no weights, so any number of stacks can share it."""

    @property
    def layout(self) -> Layout: ...

    def initial(self, stream: Stream) -> dict[str, Tensor]:
        """One member's starting parameters and buffers."""

    def forward(self, weights: Weights, x: Tensor, perturb: Perturb | None) -> Tensor:
        """From (members, rows, ...) to (members, outputs, rows). No `perturb` means evaluation."""
