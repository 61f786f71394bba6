"""The `training` section of a config."""

from collections.abc import Hashable
from math import cos, pi
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from regbench.core.method import is_off
from regbench.core.settings import Count, Positive, Rate, Settings, Share, Whole


class Schedule(Settings):
    """How the learning rate moves from epoch to epoch."""

    main = "kind"

    kind: Literal["constant", "step", "cosine"] = "constant"
    every: Count | None = None
    """`step`: epochs between two cuts; by default a third of the epochs."""
    factor: Annotated[Share, Field(gt=0)] = 0.1

    @model_validator(mode="after")
    def _only_steps_are_sized(self) -> "Schedule":
        if self.kind != "step" and (self.every or self.factor != 0.1):
            raise ValueError(f"`every` and `factor` need `kind: step`, not {self.kind}")
        return self

    @classmethod
    def keys_unfit_for(cls, kind: Any) -> set[str]:
        return set() if kind == "step" else {"every", "factor"}

    def share(self, done: int, epochs: int) -> float:
        """Of the full rate, after `done` epochs: torch's `StepLR` and `CosineAnnealingLR`."""
        if self.kind == "step":
            return self.factor ** (done // (self.every or -(-epochs // 3)))
        if self.kind == "cosine":
            return (1 + cos(pi * min(done / epochs, 1))) / 2
        return 1.0


class Training(Settings):
    optimizer: Literal["sgd", "adam", "adamw"] = "adam"
    lr: Positive = 1e-3
    momentum: Rate = 0.9
    """SGD's momentum, or Adam's β1."""
    batch_size: Count = 128
    epochs: Count = 100
    schedule: Schedule = Schedule()
    warmup: Whole = 0
    """Epochs over which the rate rises in a line, before the schedule starts."""
    clip_norm: Positive | None = None
    class_weights: Literal["balanced"] | None = None
    precision: Literal["float32", "float64", "bf16"] = "float32"

    @model_validator(mode="after")
    def _warmup_ends(self) -> "Training":
        if self.warmup >= self.epochs:
            raise ValueError(f"warmup counts epochs, and there are only {self.epochs}; lower it")
        return self

    @model_validator(mode="before")
    @classmethod
    def _fill_in_defaults(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        optional = ("schedule", "warmup", "clip_norm", "class_weights")
        value = {key: item for key, item in value.items() if not (key in optional and is_off(item))}
        return {"lr": 0.01} | value if value.get("optimizer") == "sgd" else value

    @property
    def rates(self) -> Hashable:
        """Equal for settings whose learning rates are equal in every epoch."""
        length = None if self.schedule.kind == "constant" else self.epochs
        return self.lr, self.warmup, self.schedule, length

    def lr_at(self, epoch: int) -> float:
        """Epochs count from 1."""
        if epoch <= self.warmup:
            return self.lr * epoch / (self.warmup + 1)
        return self.lr * self.schedule.share(epoch - 1 - self.warmup, self.epochs - self.warmup)
