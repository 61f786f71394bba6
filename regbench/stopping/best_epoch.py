"""Following which epoch is best, and scoring that choice without flattering it."""

import numpy as np

from regbench.core.metrics import Metric, Outcome


class BestEpoch:
    """The first epoch with the best value, per member. NaN is never best."""

    def __init__(self, metric: Metric, members: int) -> None:
        self._sign = metric.sign
        self._best = np.full(members, np.inf)
        self.epoch = np.zeros(members, dtype=int)

    def offer(self, epoch: int, values: np.ndarray) -> np.ndarray:
        """Flag the members for which this epoch is the best so far; the first one always is."""
        values = self._sign * values
        improved = (values < self._best) | (self.epoch == 0)
        self._best = np.fmin(self._best, values)
        self.epoch[improved] = epoch
        return improved

    def keep(self, members: np.ndarray) -> None:
        self._best, self.epoch = self._best[members], self.epoch[members]

    @property
    def state(self) -> np.ndarray:
        """(members, 2)"""
        return np.column_stack([self._best, self.epoch])

    @state.setter
    def state(self, values: np.ndarray) -> None:
        self._best, self.epoch = values[:, 0].copy(), values[:, 1].astype(int)


class CrossFit:
    """Each half of the validation rows, as scored at the epoch that was best on the other half.

    Picking the epoch on the rows that then score it would make early stopping look better than
    it is.
    """

    def __init__(self, metric: Metric, first: Outcome) -> None:
        self._metric = metric
        self.outcome = first.of_members(np.arange(len(first.loss)))
        self._halves = _halves(first)
        self.choices = [BestEpoch(metric, len(first.loss)) for _ in self._halves]

    def offer(self, epoch: int, outcome: Outcome) -> None:
        for choice, judge, scored in zip(
            self.choices, self._halves, self._halves[::-1], strict=True
        ):
            cells = np.ix_(choice.offer(epoch, self._metric(outcome.of_rows(judge))), scored)
            self.outcome.loss[cells] = outcome.loss[cells]
            self.outcome.prediction[cells] = outcome.prediction[cells]

    def keep(self, members: np.ndarray) -> None:
        self.outcome = self.outcome.of_members(members)
        for choice in self.choices:
            choice.keep(members)


def _halves(outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    """Alternating along the sorted targets gives both the same mix. A unit stays whole."""
    if outcome.units is None or len(np.unique(outcome.units)) < 2:
        by_target = np.argsort(outcome.target, kind="stable")
        return by_target[::2], by_target[1::2] if len(by_target) > 1 else by_target
    _, unit_of, sizes = np.unique(outcome.units, return_inverse=True, return_counts=True)
    place = np.argsort(np.bincount(unit_of, outcome.target) / sizes, kind="stable").argsort()
    is_odd = place[unit_of] % 2 == 1
    return np.flatnonzero(~is_odd), np.flatnonzero(is_odd)
