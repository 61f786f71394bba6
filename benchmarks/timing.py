"""Timing regbench and a peer on a study."""

import json
from dataclasses import replace
from statistics import fmean
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import torch

import regbench
from benchmarks import peers
from benchmarks.studies import tensors

VALIDATION_BATCH = 1024


class Timed(NamedTuple):
    ms: float
    """Per model and epoch."""
    error: float
    """On the validation rows, averaged over the models."""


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


def time_regbench(study, device):
    time_config(replace(study, epochs=1, seeds=1).config(), device)
    return time_config(study.config(), device)


def time_peer(peer, study, device):
    """One seed of each setting, since a peer's time per model does not depend on their number."""
    train, val, classes = tensors(study.source, device)
    widths = [train[0][0].numel(), *study.hidden, classes]
    batches = (
        peers.Batches(train, study.batch_size, shuffle=True),
        peers.Batches(val, VALIDATION_BATCH),
    )

    def run(settings, epochs):
        torch.manual_seed(0)
        start = perf_counter()
        errors = [
            peer(peers.mlp(widths, dropout).to(device), l2 / len(train[1]), *batches, epochs)
            for l2, dropout in settings
        ]
        return Timed(1000 * (perf_counter() - start) / (len(settings) * epochs), fmean(errors))

    return with_best_threads(
        trial=lambda: run(study.settings[:1], max(1, study.epochs // 10)).ms,
        run=lambda: run(study.settings, study.epochs),
    )


def with_best_threads(trial, run):
    """Small models are faster on one thread."""
    cores = torch.get_num_threads()
    trial()
    times = {}
    for threads in {1, cores}:
        torch.set_num_threads(threads)
        times[threads] = trial()
    torch.set_num_threads(min(times, key=times.get))
    try:
        return run()
    finally:
        torch.set_num_threads(cores)
