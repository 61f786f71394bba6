"""Scoring a stack's weights on given rows, with dropout and augmentation off."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from regbench.core.draws import Stream
from regbench.core.metrics import Outcome
from regbench.models.network import TrainingPass, Weights
from regbench.training.inputs import Inputs, Stored
from regbench.training.job import Fit
from regbench.training.sizing import evaluation_rows

STATISTICS_ROWS = 4096


class Evaluator:
    def __init__(self, fit: Fit, stored: Stored) -> None:
        self._fit = fit
        inputs = partial(Inputs.of, stored) if fit.solver == "exact" else stored.for_epochs
        self._inputs = inputs(fit.rows.scaling, fit.dtype)

    @torch.no_grad()
    def __call__(self, weights: Weights, rows: np.ndarray, ranked: bool = False) -> Outcome:
        """`ranked` asks for the classes' chances too."""
        fit, inputs = self._fit, self._inputs
        chunk = evaluation_rows(fit, _members(weights), inputs.stored.device)
        pieces = inputs.index(rows).split(chunk)
        outputs = torch.cat([self._forward(weights, piece, None) for piece in pieces], dim=2)
        target = fit.rows.y[rows]
        y = inputs.index(target)
        known: dict[str, Any] = {"rows": rows, "target": target}
        if fit.rows.units is not None:
            known["units"] = fit.rows.units[rows]
        if fit.data.classes:
            chosen = outputs.log_softmax(dim=1).gather(1, y.expand(len(outputs), 1, -1))
            found = {"loss": -chosen[:, 0], "prediction": outputs.max(dim=1).indices.int()}
            if ranked:
                # In float32, confident rows would all tie at a chance of 1.
                found["log_chances"] = outputs.double().log_softmax(dim=1)
        else:
            scaling = fit.rows.scaling
            prediction = outputs[:, 0].double() * scaling.target_sd + scaling.target_mean
            found = {"loss": (prediction - y).square() / 2, "prediction": prediction}
        return Outcome(**known, **{name: tensor.cpu().numpy() for name, tensor in found.items()})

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
        x = self._inputs.ready(rows)
        return self._fit.network.forward(weights, x.expand(_members(weights), *x.shape), training)


def _members(weights: Weights) -> int:
    return len(next(iter(weights.values())))
