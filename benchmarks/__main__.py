"""python -m benchmarks [STUDY...] [--device auto]: prints a Markdown table."""

import argparse

import torch

from benchmarks.peers import PEERS
from benchmarks.studies import STUDIES
from benchmarks.timing import time_peer, time_regbench
from regbench.training.device import choose_device

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", nargs="*", default=[study.name for study in STUDIES])
parser.add_argument("--device", default="auto")
arguments = parser.parse_args()
device = choose_device(arguments.device)
# regbench's threads do this for themselves.
torch.set_flush_denormal(True)

print(f"torch {torch.__version__}, {device}, {torch.get_num_threads()} threads\n")
print("| Study | Tool | ms per model and epoch | regbench is | Validation error |")
print("| --- | --- | ---: | ---: | ---: |")
for study in STUDIES:
    if study.name in arguments.studies:
        ours = time_regbench(study, device)
        print(f"| {study.name} | regbench | {ours.ms:,.2f} | | {ours.error:.2%} |", flush=True)
        for name, peer in PEERS.items():
            ms, error = time_peer(peer, study, device)
            print(
                f"| | {name} | {ms:,.2f} | {ms / ours.ms:.2f}× faster | {error:.2%} |", flush=True
            )
