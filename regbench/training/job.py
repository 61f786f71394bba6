"""A stack of members, described as plain data that can be sent anywhere."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from regbench import models
from regbench.config.schema import Config
from regbench.core.draws import Stream
from regbench.core.setup import Setup
from regbench.data.dataset import Dataset
from regbench.data.split import Partition
from regbench.models.network import Network

NUMERICS = 1
"""Part of each run's hash. Raise it when draws, updates, splits or defaults change."""


@dataclass(frozen=True, eq=False)
class Fit:
    """One setting on one partition: a member, but for its seed."""

    config: Config
    data: Dataset
    rows: Partition

    @property
    def network(self) -> Network:
        return models.build(self.config.model, self.data.shape, self.data.outputs)

    @cached_property
    def setup(self) -> Setup:
        return Setup(
            task=self.data.task,
            shape=self.data.shape,
            upright=self.data.upright,
            train_rows=len(self.rows.train),
            val_rows=len(self.rows.val),
            epochs=self.config.training.epochs,
            penalize_bias=self.config.regularization.penalize_bias,
            layout=self.network.layout,
        )

    @property
    def batch(self) -> int:
        return min(self.config.training.batch_size, len(self.rows.train))

    @property
    def steps(self) -> int:
        """Per epoch."""
        return -(-len(self.rows.train) // self.batch)

    @cached_property
    def shapes(self) -> Hashable:
        """Fits that agree on this can share a stack, whose members all step together."""
        training = self.config.training
        kernel = (training.optimizer, training.precision)
        return self.data, self.config.model, kernel, self.batch, self.steps


@dataclass(frozen=True, eq=False)
class Member:
    ticket: int
    """The caller's name for it, in reports and results."""
    fit: Fit
    seed: int

    @property
    def stream(self) -> Stream:
        return self.seed, self.fit.rows.fold


@dataclass(frozen=True)
class Job:
    members: tuple[Member, ...]
    threads: int = 1
