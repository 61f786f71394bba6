"""Stacked models: every tensor has a leading axis of members."""

from functools import lru_cache

from regbench.models.mlp import Mlp
from regbench.models.network import Network

Model = Mlp


@lru_cache(maxsize=256)
def build(model: Model, shape: tuple[int, ...], outputs: int) -> Network:
    return model.build(shape, outputs)
