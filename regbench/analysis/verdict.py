"""Overfit, underfit or good, judged against the best error that anything reached."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

import numpy as np

from regbench.analysis.significance import standard_error

SLACK = 0.12
"""An error this share above the attainable one is as good."""
FLOORS = {"overfit": (0.03, 0.001), "underfit": (0.03, 0.01)}
"""Less than this share of guessing's error does not matter: for shares of rows, and for others."""
WIDE_GAP = (0.05, 0.03)


class Judgement(NamedTuple):
    verdict: Literal["overfit", "underfit", "good"]
    attainable: float
    attained_by: str | None
    """None if nothing was better."""


def judge(
    train: float,
    own: np.ndarray,
    others: Mapping[str, np.ndarray],
    simpler: Collection[str],
    guess: float,
    goal: float | None,
    is_share: bool,
) -> Judgement:
    """The tables are (seeds, units) of validation scores.

    What stands between the validation error and the attainable one is the gap to the training
    error, and that error's own excess. The larger of the two names the fault, unless a `simpler`
    model is what did best.
    """
    val = float(own.mean())
    best = min(others, key=lambda name: others[name].mean(), default=None)
    attainable, is_clear = val, False
    if best is not None and others[best].mean() < val:
        attainable = float(others[best].mean())
        # One wild row can swamp the test, and is itself a sign of overfitting.
        is_clear = _clearly_above(own, others[best]) or (not is_share and val > 1.5 * attainable)
    else:
        best = None
    if guess < min(attainable if is_clear else val, val - 2 * standard_error(own)):
        attainable, best, is_clear = guess, "guessing", True
    if goal is not None and goal < (attainable if is_clear else val):
        attainable, best, is_clear = goal, "--goal", True
    gap, excess = val - train, val - attainable
    is_too_weak = train - attainable > gap and best not in simpler
    fault: Literal["overfit", "underfit"] = "underfit" if is_too_weak else "overfit"
    matters = excess > max(SLACK * attainable, FLOORS[fault][not is_share] * guess)
    if goal is not None and val <= goal:
        return Judgement("good", attainable, best)
    if is_clear and matters:
        return Judgement(fault, attainable, best)
    # Nothing tried may help a model that has learnt its rows by heart, but more rows would.
    is_by_heart = train < 0.4 * val and gap > max(
        WIDE_GAP[not is_share] * guess, 2 * standard_error(own)
    )
    return Judgement("overfit" if is_by_heart else "good", attainable, best)


def _clearly_above(first: np.ndarray, second: np.ndarray) -> bool:
    if len(first) != len(second):
        first, second = first.mean(axis=0, keepdims=True), second.mean(axis=0, keepdims=True)
    return bool((first - second).mean() > 1.65 * standard_error(first - second))
