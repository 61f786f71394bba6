"""Timing regbench and a peer on a study."""

import json
import os
import subprocess
import sys
from functools import partial
from itertools import product
from statistics import fmean
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import torch

import regbench
from benchmarks import peers
from regbench.config.data import Data
from regbench.data.source import Sources


class Timed(NamedTuple):
    ms: float
    """Per model and epoch."""
    error: float
    """On the validation rows, averaged over the models."""


# A child's peak memory starts at its parent's, so a small process stands between the two.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def whole_command(words, environment=None):
    """Python's seconds, its peak memory in MB, and what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *words],
        env=os.environ | (environment or {}),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    *printed, measured = done.stdout.splitlines()
    seconds, peak = map(float, measured.split())
    return seconds, peak, "\n".join(printed)


def time_config(config, device):
    """The whole call: reading, splitting, training, final scores, run folders and pictures."""
    with TemporaryDirectory() as out:
        start = perf_counter()
        folders = regbench.train(config, out=out, device=str(device), progress=False)
        seconds = perf_counter() - start
        summaries = [json.loads((folder / "summary.json").read_text()) for folder in folders]
    members = [member for summary in summaries for member in summary["members"]]
    return Timed(
        1000 * seconds / sum(member["epochs"] for member in members),
        fmean(member["val"]["error"] for member in members),
    )


def time_regbench(config, device):
    """After a short first call, which pays for the imports."""
    time_config(config | {"seeds": 1, "training": config["training"] | {"epochs": 1}}, device)
    return time_config(config, device)


def time_peer(peer, models, config, device):
    """`models` holds pairs of a factory and λ; the rest of the work is the config's."""
    train, val, classes = tensors(config["data"]["source"], device)
    size, epochs = config["training"]["batch_size"], config["training"]["epochs"]

    def run(models, epochs, val_batch):
        torch.manual_seed(0)
        batches = peers.Batches(train, size, shuffle=True), peers.Batches(val, val_batch)
        start = perf_counter()
        errors = [
            peer(
                build(train[0].shape[1:], classes).to(device), l2 / len(train[1]), *batches, epochs
            )
            for build, l2 in models
        ]
        return Timed(1000 * (perf_counter() - start) / (len(models) * epochs), fmean(errors))

    return at_its_best(
        trial=partial(run, models[:1], max(1, epochs // 10)), run=partial(run, models, epochs)
    )


def at_its_best(trial, run):
    """With the number of threads and the validation batch size that suit the peer."""
    cores = torch.get_num_threads()

    def with_options(work, threads, val_batch):
        torch.set_num_threads(threads)
        try:
            return work(val_batch)
        finally:
            torch.set_num_threads(cores)

    trial(1024)
    best = min(product({1, cores}, (128, 1024)), key=lambda pair: with_options(trial, *pair).ms)
    return with_options(run, *best)


def tensors(source, device):
    """regbench's own training and validation rows, standardised, and the number of classes."""
    prepared = Sources().prepare(Data(source=source))
    data, (rows,) = prepared.data, prepared.partitions
    scaling = rows.scaling

    def part(index):
        x = (data.x[index] / scaling.white - scaling.mean) / scaling.sd
        return torch.tensor(x, dtype=torch.float32).to(device), torch.tensor(data.y[index]).to(
            device
        )

    return part(rows.train), part(rows.val), data.outputs
