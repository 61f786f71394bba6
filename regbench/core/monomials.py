"""Polynomial features. A table of terms has a row of input indices for each monomial, padded with
-1, in the order of scikit-learn's PolynomialFeatures; so a lower degree's terms come first."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations_with_replacement
from math import comb

import numpy as np
import torch
from torch import Tensor


def count_terms(inputs: int, degree: int) -> int:
    return comb(inputs + degree, degree) - 1


def terms_of(inputs: Sequence[int], degree: int) -> np.ndarray:
    return np.array(
        [
            term + (-1,) * (degree - power)
            for power in range(1, degree + 1)
            for term in combinations_with_replacement(inputs, power)
        ]
    )


def expand(x: Tensor, terms: Tensor) -> Tensor:
    """From (rows, inputs) to (rows, terms). Whole rows of the transpose gather much faster."""
    factors = torch.cat([x, torch.ones_like(x[:, :1])], dim=1).T.contiguous()
    first, *others = (terms % len(factors)).unbind(1)
    product = factors.index_select(0, first)
    for places in others:
        product = product * factors.index_select(0, places)
    return product.T.contiguous()


def term_names(terms: np.ndarray, inputs: Sequence[str]) -> list[str]:
    """Such as `size^2*age`."""
    return [
        "*".join(
            inputs[place] + (f"^{power}" if power > 1 else "")
            for place, power in Counter(term).items()
            if place >= 0
        )
        for term in terms.tolist()
    ]
