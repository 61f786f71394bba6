"""Learning what a user's module is like, by running a few rows through it."""

from copy import deepcopy
from math import prod
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from regbench.core.errors import InputError
from regbench.core.setup import Layout, Parameter, Site
from regbench.models.user_code import generator_states

ROWS = 7
_CHANNEL_DROPOUTS = (nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)
_NORMS = (nn.LayerNorm, nn.RMSNorm)


class DropoutCall(NamedTuple):
    site: Site
    mask: tuple[int, ...]
    """The shape of one row's mask."""


def dropout_layers(module: nn.Module) -> list[Any]:
    return [m for m in module.modules() if isinstance(m, (nn.Dropout, *_CHANNEL_DROPOUTS))]


def batch_norms(module: nn.Module) -> list[_BatchNorm]:
    return [m for m in module.modules() if isinstance(m, _BatchNorm)]


def inspect(module: nn.Module, x: Tensor, outputs: int) -> tuple[Layout, list[DropoutCall]]:
    """`x` holds ROWS made-up rows. The layout takes the module to be stackable."""
    module = deepcopy(module)
    _check_evaluation(module, x, outputs)
    calls: list[DropoutCall] = []
    rates: list[float] = []
    costs = [x[0].numel(), 0]

    def note_dropout(layer: Any, values: Tensor) -> Tensor:
        is_batch = len(values) == ROWS and values.dim() > 1
        if values.numel() % ROWS or (isinstance(layer, _CHANNEL_DROPOUTS) and not is_batch):
            raise InputError(
                f"a dropout layer gets a tensor of shape {tuple(values.shape)} for {ROWS} rows, "
                "so its rows cannot be told apart; use F.dropout(x, p, self.training) there"
            )
        mask = tuple(values.shape[1:]) if is_batch else (values.numel() // ROWS,)
        if isinstance(layer, _CHANNEL_DROPOUTS):
            mask = (mask[0], *[1] * (len(mask) - 1))
        calls.append(DropoutCall(Site("hidden", len(calls), is_batch and values.dim() > 3), mask))
        rates.append(layer.p)
        return values

    def note_cost(layer: nn.Module, _: Any, result: Any) -> None:
        if isinstance(result, Tensor):
            costs[0] += result.numel() // ROWS
            if isinstance(weight := getattr(layer, "weight", None), Tensor):
                costs[1] += result.numel() // ROWS * prod(weight.shape[1:])

    for layer in dropout_layers(module):
        layer.forward = lambda values, layer=layer: note_dropout(layer, values)
    for layer in module.modules():
        if not list(layer.children()):
            layer.register_forward_hook(note_cost)
    before = generator_states()
    parameters = _parameters(module)
    _check_output(result := module.train()(x.clone()), outputs)
    result.sum().backward()
    layout = Layout(
        parameters,
        (Site("input", 0, x.dim() > 3), *(call.site for call in calls)),
        activations=costs[0],
        multiplications=max(costs[1], sum(prod(parameter.shape) for parameter in parameters)),
        has_batch_norm=bool(batch_norms(module)),
        own_rates=tuple(rates),
        draws_for_itself=generator_states() != before,
        is_foreign=True,
    )
    return layout, calls


@torch.no_grad()
def _check_evaluation(module: nn.Module, x: Tensor, outputs: int) -> None:
    first, second = (module.eval()(x.clone()) for _ in range(2))
    _check_output(first, outputs)
    if not torch.allclose(first, second, rtol=1e-6, atol=0, equal_nan=True):
        raise InputError(
            "two evaluation passes over the same rows differ, so scores would be random; "
            "replace a bare F.dropout(x) by an nn.Dropout layer"
        )
    if outputs > 1 and (first >= 0).all() and torch.allclose(first.sum(1), x.new_ones(ROWS)):
        raise InputError("the model returns probabilities; remove its last softmax to give logits")


def _check_output(result: Any, outputs: int) -> None:
    allowed = [(ROWS, outputs), (ROWS,)] if outputs == 1 else [(ROWS, outputs)]
    got = tuple(result.shape) if isinstance(result, Tensor) else f"a {type(result).__name__}"
    if got not in allowed:
        raise InputError(
            f"for {ROWS} rows the model must return one tensor of shape {allowed[0]}, and it "
            f"returned {got}; size its last layer by the factory's second argument"
        )


def _parameters(module: nn.Module) -> tuple[Parameter, ...]:
    """The trainable ones. A weight is any with two axes or more, outside a norm."""
    in_norms = {id(p) for m in module.modules() if isinstance(m, _NORMS) for p in m.parameters()}
    found: list[Parameter] = []
    weights = 0
    for name, tensor in module.named_parameters():
        if tensor.requires_grad:
            is_weight = tensor.dim() > 1 and id(tensor) not in in_norms
            weights += is_weight
            found.append(Parameter(name, tuple(tensor.shape), is_weight, max(weights - 1, 0)))
    if not weights:
        raise InputError("the model has no trainable weight matrix; unfreeze or add a layer")
    return tuple(found)
