"""Bias and variance, from models that were trained on resampled rows."""

from collections.abc import Sequence

import numpy as np

from regbench.core.metrics import Outcome
from regbench.store.diagnosis import BiasVariance


def bias_and_variance(folds: Sequence[Sequence[Outcome]], classes: int) -> BiasVariance | None:
    """The two add up to the resampled models' mean squared error, or their error rate."""
    folds = [outcomes for outcomes in folds if len(outcomes) > 1]
    if not folds:
        return None
    errors, variances = [], []
    for outcomes in folds:
        answers, truth = np.array([o.prediction for o in outcomes]), outcomes[0].target
        if classes:
            votes = np.zeros((classes, len(truth)))
            np.add.at(votes, (answers, np.arange(len(truth))), 1)
            wins = votes == votes.max(axis=0)
            errors.append((answers != truth).mean(axis=0))
            variances.append(errors[-1] - 1 + wins[truth, np.arange(len(truth))] / wins.sum(axis=0))
        else:
            errors.append(np.square(answers - truth).mean(axis=0))
            variances.append(answers.var(axis=0, ddof=1))
    error, variance = (float(np.concatenate(parts).mean()) for parts in (errors, variances))
    variance = min(max(variance, 0), error)
    return BiasVariance(resamples=len(folds[0]), bias=error - variance, variance=variance)
