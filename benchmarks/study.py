"""A grid of L2 and dropout on one network, which every tool can be asked to train."""

from dataclasses import dataclass, field
from itertools import pairwise, product
from math import prod
from typing import NamedTuple

import numpy as np

DEGREES, SHIFT = 10, 0.1


class Rows(NamedTuple):
    """Standardised."""

    x: np.ndarray
    y: np.ndarray
    val_x: np.ndarray
    val_y: np.ndarray
    classes: int


@dataclass(frozen=True)
class Study:
    name: str
    source: str
    hidden: list[int]
    batch_size: int
    epochs: int
    l2: list[float] = field(default_factory=lambda: [0.1, 0.3, 1, 3])
    dropout: list[float] = field(default_factory=lambda: [0.2, 0.5])
    seeds: int = 8
    channels: list[int] = field(default_factory=list)
    """Of a CNN, whose images are also turned and shifted."""

    def config(self):
        rates = self.dropout
        config = {
            "data": {"source": self.source},
            "model": {"hidden": self.hidden},
            "training": {"batch_size": self.batch_size, "epochs": self.epochs},
            "seeds": self.seeds,
        }
        if self.channels:
            config["model"] |= {"kind": "cnn", "channels": self.channels}
            config["augmentation"] = {"rotate": DEGREES, "shift": SHIFT}
            rates = [[0] * len(self.channels) + [rate] * len(self.hidden) for rate in rates]
        if len(self.l2) == len(rates) == 1:
            return config | {"regularization": {"l2": self.l2[0], "dropout": rates[0]}}
        return config | {"sweep": {"regularization.l2": self.l2, "regularization.dropout": rates}}

    @property
    def members(self):
        return list(product(self.l2, self.dropout, range(self.seeds)))

    def widths(self, rows):
        """Of the dense layers, with their input."""
        shape = rows.x.shape[1:]
        if self.channels:
            shape = self.channels[-1], *(side // 2 ** len(self.channels) for side in shape[1:])
        return [prod(shape), *self.hidden, rows.classes]

    def multiplications(self, rows):
        """In a model's epoch: three products a layer in training, and one in validation."""
        shape = rows.x.shape[1:]
        sizes = [
            9 * inputs * outputs * prod(side // 2**place for side in shape[1:])
            for place, (inputs, outputs) in enumerate(pairwise([shape[0], *self.channels]))
        ]
        sizes += [inputs * outputs for inputs, outputs in pairwise(self.widths(rows))]
        return len(rows.y) * (3 * sum(sizes) - sizes[0]) + len(rows.val_y) * sum(sizes)
