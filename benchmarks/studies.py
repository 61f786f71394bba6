"""The work that regbench and each peer are timed on."""

from dataclasses import dataclass
from itertools import product

import torch

from regbench.config.data import Data
from regbench.data.named import load_named
from regbench.data.split import partition


@dataclass(frozen=True)
class Study:
    name: str
    source: str
    hidden: list[int]
    batch_size: int
    epochs: int
    l2: list[float]
    dropout: list[float]
    seeds: int

    @property
    def settings(self):
        return list(product(self.l2, self.dropout))

    @property
    def members(self):
        return len(self.settings) * self.seeds

    def config(self):
        return {
            "name": self.name,
            "data": {"source": self.source},
            "model": {"hidden": self.hidden},
            "training": {"batch_size": self.batch_size, "epochs": self.epochs},
            "seeds": self.seeds,
            "sweep": {"regularization.l2": self.l2, "regularization.dropout": self.dropout},
        }


STUDIES = [
    Study("table", "breast_cancer", [64, 64], 32, 100, [0.1, 0.3, 1, 3], [0.2, 0.5], 8),
    Study("digits", "digits", [128], 64, 100, [0.1, 0.3, 1, 3], [0.2, 0.5], 8),
    Study("mnist", "mnist", [512, 256], 128, 10, [0.3, 3], [0.2, 0.5], 2),
]


def tensors(source, device):
    """regbench's own training and validation rows, standardised, and the number of classes."""
    data = load_named(source)
    (rows,) = partition(data, Data(source=source))
    scaling = rows.scaling

    def part(index):
        x = (data.x[index] / scaling.white - scaling.mean) / scaling.sd
        return torch.tensor(x, dtype=torch.float32).to(device), torch.tensor(data.y[index]).to(
            device
        )

    return part(rows.train), part(rows.val), data.outputs
