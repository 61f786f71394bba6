"""The settings of one run."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from regbench.augmentations.section import Augmentations
from regbench.config.data import Data
from regbench.config.training import Training
from regbench.core.errors import suggest
from regbench.core.method import Method, is_off
from regbench.core.metrics import METRICS
from regbench.core.settings import Settings, Whole
from regbench.models import Mlp, Model
from regbench.regularizers.section import Regularization
from regbench.stopping.section import TRIGGERS, EarlyStopping

MAX_SEEDS = 10_000
METHOD_SECTIONS = ("regularization", "augmentation", "early_stopping")
UNTRAINED_KEYS = ("name", "seeds", "metric")
"""They change no member's training."""


class Config(Settings):
    name: Annotated[str, Field(min_length=1, max_length=500)] = "run"
    data: Data
    model: Model = Mlp()
    regularization: Regularization = Regularization()
    augmentation: Augmentations = Augmentations()
    early_stopping: EarlyStopping | None = None
    training: Training = Training()
    seeds: tuple[Whole, ...] = (0, 1, 2, 3, 4)
    metric: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_sections(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        value = {k: v for k, v in value.items() if v is not None or k not in cls.model_fields}
        for key in METHOD_SECTIONS:
            if is_off(value.get(key)):
                value.pop(key, None)
        # Switching its last trigger off switches early stopping off; `{}` keeps the best epoch.
        if isinstance(section := value.get("early_stopping"), dict):
            triggers = [section[key] for key in TRIGGERS if key in section]
            known = section.keys() <= EarlyStopping.model_fields.keys()
            if triggers and known and all(map(is_off, triggers)):
                del value["early_stopping"]
        return value

    @field_validator("seeds", mode="before")
    @classmethod
    def _count_or_list(cls, value: Any) -> Any:
        count = len(value) if isinstance(value, list | tuple) else value
        if type(count) is not int or not 1 <= count <= MAX_SEEDS:
            raise ValueError(f"expected a count from 1 to {MAX_SEEDS:,} or a list, got {value!r}")
        return value if isinstance(value, list | tuple) else list(range(count))

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is listed twice; the same seed gives the same model")
        return tuple(sorted(seeds))

    @field_validator("metric")
    @classmethod
    def _can_be_ranked_on(cls, name: str) -> str:
        if name not in METRICS:
            raise ValueError(f"cannot rank on '{name}'; {suggest(name, METRICS)}")
        return name

    def methods(self) -> Iterator[tuple[str, Method]]:
        """Each active method, with its section's key."""
        for key in METHOD_SECTIONS:
            if (section := getattr(self, key)) is not None:
                yield from ((key, method) for method in section.active)

    def resolved(self, defaults: bool = True) -> dict[str, Any]:
        """The config as plain values, with the methods that are off left out."""
        values: dict[str, Any] = {}
        for key, value in self:
            if key in METHOD_SECTIONS and value is not None:
                if (written := value.written()) or key == "early_stopping":
                    values[key] = written
            elif isinstance(value, Settings):
                values[key] = value.written(defaults)
            elif value is not None:
                values[key] = list(value) if isinstance(value, tuple) else value
        return values
