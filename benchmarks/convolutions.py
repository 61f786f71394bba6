"""CNNs: one alone beside a plain channels-last loop, and several as groups or one at a time."""

from functools import partial
from unittest.mock import patch

from benchmarks import peers
from benchmarks.timing import time_peer, time_regbench
from regbench.training import plan

NETWORKS = [("mnist_5k", [32, 64], [128], 128, 20), ("digits", [8, 16], [32], 64, 100)]
MEMBERS = 4


def table(device):
    yield "Network", "Trained as", "ms per model and epoch", "Against the loop", "Validation error"
    for source, channels, hidden, batch_size, epochs in NETWORKS:
        config = {
            "data": {"source": source},
            "model": {"kind": "cnn", "channels": channels, "hidden": hidden},
            "regularization": {"l2": 1, "dropout": [0, 0, 0.5]},
            "training": {"batch_size": batch_size, "epochs": epochs},
            "seeds": 1,
        }
        build = partial(peers.cnn, channels=channels, hidden=hidden, dropout=0.5)
        same_work = partial(peers.plain_loop, full_scores=True)
        loop = time_peer(same_work, [(build, 1)], config, device)
        timed = {
            "plain loop, same scores": loop,
            "plain loop, validation only": time_peer(
                peers.plain_loop, [(build, 1)], config, device
            ),
            "regbench, 1 seed": time_regbench(config, device),
        }
        config |= {"seeds": MEMBERS, "training": config["training"] | {"epochs": epochs // 2}}
        for name, limit in (("one at a time", 1), ("grouped convolutions", MEMBERS)):
            with patch.object(plan, "stack_limit", return_value=limit):
                timed[f"regbench, {MEMBERS} seeds, {name}"] = time_regbench(config, device)
        for index, (name, (ms, error)) in enumerate(timed.items()):
            network = "" if index else f"{source}, {channels}"
            yield network, name, f"{ms:,.1f}", f"{loop.ms / ms:.2f}× as fast", f"{error:.2%}"
