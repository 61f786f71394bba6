"""Three studies of MLPs, beside every peer. Each tool has a process of its own."""

import json
import sys
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from time import perf_counter

import numpy as np
import torch

from benchmarks import batched_peers, peers
from benchmarks.timing import Timed, tensors, time_peer, time_regbench, whole_command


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

    @property
    def members(self):
        return list(product(self.l2, self.dropout, range(self.seeds)))


def studies(device):
    settings = [0.1, 0.3, 1, 3], [0.2, 0.5], 8
    mnist = settings if device.type == "cuda" else ([0.3, 3], [0.2, 0.5], 2)
    return [
        Study("table", "breast_cancer", [64, 64], 32, 100, *settings),
        Study("digits", "digits", [128], 64, 100, *settings),
        Study("mnist", "mnist", [512, 256], 128, 5, *mnist),
    ]


def one_at_a_time(peer, study, device):
    """A peer's time per model does not depend on their number, so it trains two of them."""
    models = [
        (partial(peers.mlp, hidden=study.hidden, dropout=dropout), l2)
        for l2, dropout in zip(study.l2, study.dropout, strict=False)
    ]
    return time_peer(peer, models[: 1 if study.name == "mnist" else 2], study.config(), device)


def all_at_once(peer, study, device):
    """After one epoch, which pays for compiling."""
    train, val, classes = tensors(study.source, device)
    l2, rates, _ = zip(*study.members, strict=True)
    widths, decays = [train[0][0].numel(), *study.hidden, classes], np.array(l2) / len(train[1])
    run = peer(widths, decays.tolist(), rates, train, val, study.batch_size)
    run(1)
    start = perf_counter()
    error = float(run(study.epochs).mean())
    return Timed(1000 * (perf_counter() - start) / (len(rates) * study.epochs), error)


TOOLS = {
    "regbench": lambda study, device: time_regbench(study.config(), device),
    "JAX": partial(all_at_once, batched_peers.with_jax),
    "torch.func.vmap": partial(all_at_once, batched_peers.with_torch_vmap),
    "plain loop": partial(one_at_a_time, peers.plain_loop),
    "scikit-learn, no dropout": partial(one_at_a_time, peers.scikit_learn),
    "Lightning": partial(one_at_a_time, peers.lightning),
}


def table(device):
    yield (
        "Study",
        "Tool",
        "ms per model and epoch",
        "regbench is",
        "Share of the matmul limit",
        "Peak MB",
        "Validation error",
    )
    for place, study in enumerate(studies(device)):
        limit, ours = matmul_limit(study, device), None
        for tool in TOOLS:
            command = ["-m", "benchmarks.mlps", str(place), tool, str(device)]
            _, peak, printed = whole_command(command)
            ms, error = json.loads(printed)
            first, ratio = (study.name, "") if ours is None else ("", f"{ms / ours:.2f}× as fast")
            ours = ours or ms
            yield (
                first,
                tool,
                f"{ms:,.2f}",
                ratio,
                f"{limit / ms:.0%}",
                f"{peak:,.0f}",
                f"{error:.2%}",
            )


def matmul_limit(study, device):
    """The ms that a model's products in an epoch would take at the rate of one large product."""
    train, val, classes = tensors(study.source, device)
    sizes = [a * b for a, b in pairwise([train[0][0].numel(), *study.hidden, classes])]
    work = len(train[1]) * (3 * sum(sizes) - sizes[0]) + len(val[1]) * sum(sizes)
    square, times = torch.randn((8192 if device.type == "cuda" else 1536,) * 2, device=device), []
    for _ in range(5):
        start = perf_counter()
        (square @ square)[0, 0].item()
        times.append(perf_counter() - start)
    return 1000 * work * min(times) / len(square) ** 3


if __name__ == "__main__":
    from regbench.core.memory import keep_freed_memory

    # regbench does these for itself, so the peers get them too.
    keep_freed_memory()
    torch.set_flush_denormal(True)
    on = torch.device(sys.argv[3])
    print(json.dumps(TOOLS[sys.argv[2]](studies(on)[int(sys.argv[1])], on)))
