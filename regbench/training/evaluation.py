"""Scoring a stack's weights on given rows, with dropout and augmentation off."""

import numpy as np
import torch
from torch import Tensor

from regbench.core.metrics import Outcome
from regbench.models.network import Weights
from regbench.training.device import Inputs
from regbench.training.job import Fit
from regbench.training.sizing import evaluation_rows


class Evaluator:
    def __init__(self, fit: Fit, stored: Tensor) -> None:
        self._fit = fit
        dtype = getattr(torch, fit.config.training.precision)
        self._inputs = Inputs.of(stored, fit.rows.scaling, dtype)

    @torch.inference_mode()
    def __call__(self, weights: Weights, rows: np.ndarray) -> Outcome:
        fit, inputs = self._fit, self._inputs
        members, network = len(next(iter(weights.values()))), fit.network
        target = fit.rows.y[rows]
        chunk = evaluation_rows(fit, members, inputs.stored.device)
        parts = []
        for picked, y in zip(
            inputs.index(rows).split(chunk), inputs.index(target).split(chunk), strict=True
        ):
            x = inputs.standardized(inputs.raw(picked))
            parts.append(
                self._score(network.forward(weights, x.expand(members, *x.shape), None), y)
            )
        loss, prediction = (
            torch.cat(part, dim=1).cpu().numpy() for part in zip(*parts, strict=True)
        )
        return Outcome(rows, target, loss, prediction)

    def _score(self, outputs: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's loss and prediction, in the target's own units."""
        if self._fit.data.classes:
            chosen = outputs.log_softmax(dim=1).gather(1, y.expand(len(outputs), 1, -1))
            return -chosen[:, 0], outputs.max(dim=1).indices.int()
        scaling = self._fit.rows.scaling
        prediction = outputs[:, 0].double() * scaling.target_sd + scaling.target_mean
        return (prediction - y).square() / 2, prediction
