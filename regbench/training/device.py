"""Choosing the device."""

import torch

from regbench.core.errors import InputError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    kind, _, index = name.partition(":")
    if kind != "cuda" or not (index or "0").isdecimal():
        raise InputError(f"unknown device '{name}'; choose auto, cpu, cuda or cuda:N")
    if int(index or 0) >= (gpus := torch.cuda.device_count()):
        raise InputError(f"there is no {name}: PyTorch sees {gpus} GPUs; use --device auto")
    return torch.device("cuda", int(index) if index else _freest(gpus))


def _freest(gpus: int) -> int:
    def free(index: int) -> int:
        try:
            return torch.cuda.mem_get_info(index)[0]
        except RuntimeError:
            return -1  # It is full, or another process has it to itself.

    return max(range(gpus), key=free) if gpus > 1 else 0


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
