"""What twice the training rows would give, from the learning curve."""

from collections.abc import Mapping

import numpy as np

from regbench.store.diagnosis import Forecast

_POWERS = np.linspace(0.25, 1, 16)
_USUAL_POWER = 0.4
_DRAWS = 300
_DOUBT = 0.3
"""The share of the gain by which a power law itself may be off."""


def forecast(curve: Mapping[int, np.ndarray], train: float) -> Forecast | None:
    """`curve` has (repeats, units) of validation scores by the number of rows. The error is taken
    for c + a·rows⁻ᵇ, and the range covers 90% of resamples of the units and the repeats."""
    sizes = np.array(sorted(curve))
    if len(sizes) < 3:
        return None
    random, units = np.random.default_rng(0), curve[sizes[-1]].shape[1]
    now = float(curve[sizes[-1]].mean())
    # The two errors close in on each other, so twice the rows take at most half of the gap.
    most = max(now - train, 0) / 2

    def gain(weights: np.ndarray, resampled: bool) -> float:
        errors = []
        for size in sizes:
            means = curve[size] @ weights
            # A small sample may send one repeat's error through the roof.
            errors.append(np.median(random.choice(means, len(means)) if resampled else means))
        return min(now * _relative_gain(sizes / sizes[-1], np.array(errors)), most)

    expected = gain(np.full(units, 1 / units), resampled=False)
    draws = [
        gain(np.bincount(random.integers(0, units, units), minlength=units) / units, resampled=True)
        * (1 + _DOUBT * random.standard_normal())
        for _ in range(_DRAWS)
    ]
    least, greatest = np.quantile(draws, [0.05, 0.95])
    # It matters which rows are added. Samples of half the size differ in as many.
    repeats = curve[sizes[-2]].mean(axis=1)
    luck = 0.0
    if len(repeats) > 1:
        luck = min(1.65 * repeats.std(ddof=1) * now / (repeats.mean() or 1), now / 4)
    return Forecast(
        rows=2 * int(sizes[-1]),
        val=now - expected,
        low=max(0, now - expected - np.hypot(greatest - expected, luck)),
        high=now - expected + np.hypot(expected - least, luck),
        helps=bool(expected > 0.03 * now and least > 0),
    )


def _relative_gain(shares: np.ndarray, errors: np.ndarray) -> float:
    """Of the best fit with a and c at least 0. The largest sizes count most."""
    if errors.min() <= 0:
        return 0.0
    weights = shares / errors**2
    x = shares ** -_POWERS[:, None]
    centred = x - (x @ weights / weights.sum())[:, None]
    slope = ((centred * weights) @ errors / (centred**2 @ weights)).clip(min=0)
    floor = (errors - slope[:, None] * x) @ weights / weights.sum()
    slope = np.where(floor < 0, (x * weights) @ errors / (x**2 @ weights), slope)
    floor = floor.clip(min=0)
    best = (np.square(floor[:, None] + slope[:, None] * x - errors) @ weights).argmin()
    gains = slope * (1 - 2**-_POWERS) / (floor + slope)
    # Four noisy points say little of b, so a usual value has half the say.
    return float(gains[best] + np.interp(_USUAL_POWER, _POWERS, gains)) / 2
