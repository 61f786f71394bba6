"""diagnosis.json: what `diagnose` found. Scores are means over seeds, in the metric's units."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from regbench.core.metrics import METRICS
from regbench.core.setup import Task


class Level(BaseModel):
    """A model that was tried, or the config on some number of rows."""

    label: str
    size: int
    """Its parameters, or its training rows."""
    train: float
    val: float
    se: float
    """Of `val`, over rows and seeds."""


class Forecast(BaseModel):
    rows: int
    val: float
    low: float
    high: float
    helps: bool


class Shift(BaseModel):
    """Whether the validation rows look like the training rows."""

    found: bool
    is_random: bool = False
    """They were drawn at random, and so are alike but for chance."""
    auc: float | None
    """Of telling them apart by their values; 0.5 is chance."""
    columns: list[str] = []
    like_training: float | None = None
    unlike_training: float | None = None
    """One model's error on training rows that it did not see, and on the validation rows."""


class BiasVariance(BaseModel):
    resamples: int
    bias: float
    """With the noise: the error of the mean prediction, or of the majority vote."""
    variance: float


class Replay(BaseModel):
    trigger: str
    epoch: int
    kept_epoch: int
    val: float
    saved: float
    """The share of the epochs."""


class Diagnosis(BaseModel):
    format: Literal[1] = 1
    name: str
    data: str
    metric: Annotated[str, Field(pattern=f"^({'|'.join(METRICS)})$")]
    task: Task
    verdict: Literal["overfit", "underfit", "good"]
    train: float
    val: float
    attainable: float
    attained_by: str
    goal: float | None
    guess: float
    """The error of always guessing the most common class, or the mean."""
    learning_curve: Annotated[list[Level], Field(min_length=1)]
    forecast: Forecast | None
    shift: Shift
    ladder: list[Level]
    smallest: str | None
    remedies: list[Level]
    bias_variance: BiasVariance | None
    triggers: list[Replay]
    next_step: str

    def to_dict(self) -> dict[str, object]:
        return self.model_dump(mode="json")
