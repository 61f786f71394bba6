"""Choosing the device, and keeping the data on it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from regbench.core.errors import InputError
from regbench.data.dataset import Dataset
from regbench.data.scaling import Scaling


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
    return torch.device("cuda", int(index or 0))


@dataclass(frozen=True)
class Inputs:
    """A data set's inputs on the device, as one partition scales them."""

    stored: Tensor
    dtype: torch.dtype
    white: float
    mean: Tensor
    sd: Tensor
    background: Tensor
    spread: Tensor

    @classmethod
    def of(cls, stored: Tensor, scaling: Scaling, dtype: torch.dtype) -> "Inputs":
        # A table is centred at full precision, since its values may be far from 0.
        working = stored.dtype if stored.is_floating_point() else dtype
        arrays = (scaling.mean, scaling.sd, scaling.background, scaling.spread)
        tensors = (torch.tensor(array, dtype=working, device=stored.device) for array in arrays)
        return cls(stored, dtype, scaling.white, *tensors)

    def raw(self, rows: Tensor) -> Tensor:
        """A copy of the rows, with images between 0 and 1."""
        x = self.stored.index_select(0, rows).to(self.mean.dtype)
        return x if self.white == 1 else x.div_(self.white)

    def standardized(self, raw: Tensor) -> Tensor:
        return raw.sub_(self.mean).div_(self.sd).to(self.dtype)

    def index(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(rows).to(self.stored.device)


def to_device(data: Dataset, device: torch.device) -> Tensor:
    return torch.from_numpy(data.x).to(device)
