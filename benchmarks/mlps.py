"""Three studies of MLPs, beside Lightning and a plain loop."""

from dataclasses import dataclass
from functools import partial
from itertools import product

from benchmarks import peers
from benchmarks.timing import time_peer, time_regbench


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


def table(device):
    yield "Study", "Tool", "ms per model and epoch", "regbench is", "Validation error"
    for study in STUDIES:
        ours = time_regbench(study.config(), device)
        yield study.name, "regbench", f"{ours.ms:,.2f}", "", f"{ours.error:.2%}"
        # One seed of each setting, since a peer's time per model does not depend on their number.
        models = [
            (partial(peers.mlp, hidden=study.hidden, dropout=dropout), l2)
            for l2, dropout in product(study.l2, study.dropout)
        ]
        for name, peer in (("plain loop", peers.plain_loop), ("Lightning", peers.lightning)):
            ms, error = time_peer(peer, models, study.config(), device)
            yield "", name, f"{ms:,.2f}", f"{ms / ours.ms:.2f}× faster", f"{error:.2%}"
