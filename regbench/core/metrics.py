"""Every metric, defined once for training, stopping and comparing."""

from collections.abc import Callable
from dataclasses import dataclass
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
        return Outcome(self.rows, self.target, self.loss[which], self.prediction[which])

    def of_rows(self, which: Any) -> "Outcome":
        return type(self)(**{name: values[..., which] for name, values in vars(self).items()})


@dataclass(frozen=True)
class RankedOutcome(Outcome):
    log_chances: np.ndarray
    """(members, classes, rows). Too large to keep, so `of_members` drops it."""


@dataclass(frozen=True)
class Metric:
    name: str
    task: Task | None
    per_row: Callable[[Outcome], np.ndarray] | None = None
    """Scores whose mean is the metric. Only such a metric can be tested."""
    overall: Callable[[Outcome], np.ndarray] | None = None
    lower_is_better: bool = True
    is_share: bool = False
    needs_ranks: bool = False
    """Measured on a `RankedOutcome`, and so in each epoch only if it is monitored."""

    def __call__(self, outcome: Outcome) -> np.ndarray:
        if self.per_row is not None:
            return self.per_row(outcome).mean(axis=-1, dtype=np.float64)
        assert self.overall is not None
        return self.overall(outcome)

    def shortfall(self, values: np.ndarray) -> np.ndarray:
        """The distance from perfect, which is 1 for a metric that rises."""
        return values if self.lower_is_better else 1 - values

    @property
    def sign(self) -> int:
        """The factor that makes lower better."""
        return 1 if self.lower_is_better else -1


def _squared_error(outcome: Outcome) -> np.ndarray:
    return (outcome.prediction - outcome.target) ** 2


def _explained(outcome: Outcome) -> np.ndarray:
    return 1 - _squared_error(outcome) / (outcome.target.var() or np.nan)


def balanced_weights(labels: np.ndarray, classes: int = 0) -> np.ndarray:
    """By class. They average 1 over the rows, and each class that occurs has the same total."""
    counts = np.bincount(labels, minlength=classes)
    return len(labels) / (np.count_nonzero(counts) * counts.clip(min=1))


def _balanced_mistakes(outcome: Outcome) -> np.ndarray:
    labels = outcome.target.astype(int)
    return (outcome.prediction != labels) * balanced_weights(labels)[labels]


def _roc_auc(outcome: Outcome) -> np.ndarray:
    """Each class against the rest, averaged over those that occur; a tie counts half."""
    assert isinstance(outcome, RankedOutcome)
    classes = np.unique(outcome.target)
    if len(classes) < 2:
        return np.full(len(outcome.loss), np.nan)
    areas = np.zeros(len(outcome.loss))
    for label in classes:
        chances, is_it = outcome.log_chances[:, label], outcome.target == label
        own, others = chances[:, is_it], np.sort(chances[:, ~is_it])
        for member, (positives, negatives) in enumerate(zip(own, others, strict=True)):
            below = negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
            areas[member] += below.sum() / (2 * positives.size * negatives.size)
    return areas / len(classes)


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
        Metric("balanced_error", "classification", _balanced_mistakes, is_share=True),
        Metric(
            "roc_auc", "classification", None, _roc_auc, lower_is_better=False, needs_ranks=True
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


def metric_names(task: Task) -> list[str]:
    return [metric.name for metric in metrics_for(task)]


def curve_metric(ranked_on: str | None, task: Task) -> str:
    """The metric to show from epoch to epoch."""
    return ranked_on if ranked_on and not METRICS[ranked_on].needs_ranks else DEFAULT_METRIC[task]
