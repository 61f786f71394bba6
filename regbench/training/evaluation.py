"""Scoring a stack's weights on given rows, with dropout and augmentation off."""

import numpy as np
import torch
from torch import Tensor

from regbench.core.draws import Stream
from regbench.core.metrics import Outcome, RankedOutcome
from regbench.models.network import TrainingPass, Weights
from regbench.training.device import Inputs
from regbench.training.job import Fit
from regbench.training.sizing import evaluation_rows

STATISTICS_ROWS = 4096


class Evaluator:
    def __init__(self, fit: Fit, stored: Tensor) -> None:
        self._fit = fit
        self._inputs = Inputs.of(stored, fit.rows.scaling, fit.dtype)

    @torch.no_grad()
    def __call__(self, weights: Weights, rows: np.ndarray, ranked: bool = False) -> Outcome:
        """`ranked` asks for the classes' chances too."""
        fit, inputs = self._fit, self._inputs
        chunk = evaluation_rows(fit, _members(weights), inputs.stored.device)
        pieces = inputs.index(rows).split(chunk)
        outputs = torch.cat([self._forward(weights, piece, None) for piece in pieces], dim=2)
        target = fit.rows.y[rows]
        y = inputs.index(target)
        if not fit.data.classes:
            scaling = fit.rows.scaling
            prediction = outputs[:, 0].double() * scaling.target_sd + scaling.target_mean
            return Outcome(rows, target, *_on_host((prediction - y).square() / 2, prediction))
        chosen = outputs.log_softmax(dim=1).gather(1, y.expand(len(outputs), 1, -1))
        scores = _on_host(-chosen[:, 0], outputs.max(dim=1).indices.int())
        if not ranked:
            return Outcome(rows, target, *scores)
        # In float32, confident rows would all tie at a chance of 1.
        return RankedOutcome(rows, target, *scores, *_on_host(outputs.double().log_softmax(dim=1)))

    @torch.no_grad()
    def with_fresh_statistics(self, weights: Weights, epoch: int, stream: Stream) -> Weights:
        """A copy whose batch norm statistics are the mean over some plain training batches."""
        fit = self._fit
        weights = {name: tensor.clone() for name, tensor in weights.items()}
        rows = fit.rows.train[
            : min(fit.rows_per_epoch, -(-STATISTICS_ROWS // fit.batch) * fit.batch)
        ]
        seen = 0
        with fit.network.during_epoch(stream, epoch):
            for batch in self._inputs.index(rows).split(fit.batch):
                seen += len(batch)
                self._forward(
                    weights, batch, TrainingPass(lambda values, _: values, len(batch) / seen)
                )
        return weights

    def _forward(self, weights: Weights, rows: Tensor, training: TrainingPass | None) -> Tensor:
        x = self._inputs.standardized(self._inputs.raw(rows))
        return self._fit.network.forward(weights, x.expand(_members(weights), *x.shape), training)


def _members(weights: Weights) -> int:
    return len(next(iter(weights.values())))


def _on_host(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.cpu().numpy() for tensor in tensors]
