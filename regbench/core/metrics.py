"""Every metric, defined once for training, stopping and comparing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regbench.core.setup import Task


@dataclass(frozen=True)
class Outcome:
    """What was made of some rows. `loss` and `prediction` are (rows,) or (members, rows)."""

    rows: np.ndarray
    target: np.ndarray
    loss: np.ndarray
    prediction: np.ndarray

    def of_members(self, which: Any) -> "Outcome":
        return replace(self, loss=self.loss[which], prediction=self.prediction[which])

    def of_rows(self, which: Any) -> "Outcome":
        return Outcome(**{name: values[..., which] for name, values in vars(self).items()})


@dataclass(frozen=True)
class Metric:
    name: str
    task: Task | None
    per_row: Callable[[Outcome], np.ndarray] | None = None
    """Scores whose mean is the metric. Only such a metric can be tested."""
    overall: Callable[[Outcome], np.ndarray] | None = None
    lower_is_better: bool = True
    is_share: bool = False

    def __call__(self, outcome: Outcome) -> np.ndarray:
        if self.per_row is not None:
            return self.per_row(outcome).mean(axis=-1, dtype=np.float64)
        assert self.overall is not None
        return self.overall(outcome)

    @property
    def sign(self) -> int:
        """The factor that makes lower better."""
        return 1 if self.lower_is_better else -1


def _squared_error(outcome: Outcome) -> np.ndarray:
    return (outcome.prediction - outcome.target) ** 2


def _explained(outcome: Outcome) -> np.ndarray:
    return 1 - _squared_error(outcome) / (outcome.target.var() or np.nan)


METRICS = {
    metric.name: metric
    for metric in [
        Metric("loss", None, lambda o: o.loss),
        Metric("error", "classification", lambda o: o.prediction != o.target, is_share=True),
        Metric(
            "accuracy",
            "classification",
            lambda o: o.prediction == o.target,
            lower_is_better=False,
            is_share=True,
        ),
        Metric("mse", "regression", _squared_error),
        Metric("rmse", "regression", overall=lambda o: np.sqrt(_squared_error(o).mean(axis=-1))),
        Metric("mae", "regression", lambda o: np.abs(o.prediction - o.target)),
        Metric("r2", "regression", _explained, lower_is_better=False),
    ]
}
DEFAULT_METRIC: dict[Task, str] = {"classification": "error", "regression": "mse"}


def metrics_for(task: Task) -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.task in (None, task)]


def rankable(task: Task | None = None) -> list[str]:
    """The metrics that runs can be ranked and tested on."""
    metrics = metrics_for(task) if task else METRICS.values()
    return [metric.name for metric in metrics if metric.per_row]
