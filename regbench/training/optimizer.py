"""SGD, Adam and AdamW for a stack, with each member's own rate, momentum and decay.

Neighbouring members with the same values form a group, and each group takes one call of the
kernels behind torch.optim's `fused=True`. They pass over memory once, where an update written
with broadcasting passes eight times; and calling them directly spares importing torch.optim.
"""

from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from regbench.models.network import Weights
from regbench.regularizers.base import across, member_norms
from regbench.training.job import Fit

BETA2, EPSILON = 0.999, 1e-8


class Rule(NamedTuple):
    """What must be equal for the kernel to update two members' tensors in one call."""

    rates: Hashable
    momentum: float
    decay: float


def update_rules(fit: Fit) -> tuple[Rule, ...]:
    """A rule for each parameter."""
    training, setup, methods = fit.config.training, fit.setup, fit.config.regularization.active
    rules = []
    for parameter in setup.layout.parameters:
        decay = sum(method.decay(parameter, setup) for method in methods)
        decay = (
            decay / _stride(fit)
            if training.optimizer == "adamw"
            else decay + fit.penalty(parameter)
        )
        rules.append(Rule((training.rates, _stride(fit)), training.momentum, decay))
    return tuple(rules)


def _stride(fit: Fit) -> float:
    """SGD's steps grow with the target's unit by themselves, and Adam's do not."""
    return 1.0 if fit.config.training.optimizer == "sgd" else fit.target_units[1]


class _Call(NamedTuple):
    rule: Rule
    lr: Tensor
    pieces: list[tuple[int, int]]
    """(parameter, group) for each tensor."""
    weights: list[Tensor]
    moments: list[list[Tensor]]


class Optimizer:
    def __init__(self, fits: Sequence[Fit], weights: Weights, state: dict[str, Tensor]) -> None:
        """`state` is empty at the start. Its tensors all have a leading axis of members."""
        self._fits, self._kind = fits, fits[0].config.training.optimizer
        parameters = fits[0].setup.layout.parameters
        self._names = [parameter.name for parameter in parameters]
        self._weights = [weights[name] for name in self._names]
        like = self._weights[0]
        moments = ("momentum",) if self._kind == "sgd" else ("momentum", "square")
        if not state:
            state["steps"] = like.new_zeros(len(fits), dtype=torch.float32)
            state |= {
                f"{m} {n}": torch.zeros_like(weights[n]) for m in moments for n in self._names
            }
        self._state = state
        # Rates live on the device, so that a CUDA graph follows the schedule.
        self._lr = like.new_zeros(len(fits), dtype=torch.float32 if like.is_cuda else torch.float64)
        self._momentum = like.new_tensor([fit.config.training.momentum for fit in fits])
        limits = [fit.config.training.clip_norm or torch.inf for fit in fits]
        self._clip = like.new_tensor(limits) if min(limits) < torch.inf else None
        self._penalties = self._undecayed_penalties() if self._kind == "adamw" else {}

        self._sizes, self._calls = self._plan_calls(moments)
        self._count = state["steps"][0]

    def start_epoch(self, epoch: int) -> None:
        rates = [fit.config.training.lr_at(epoch) * _stride(fit) for fit in self._fits]
        self._lr.copy_(torch.tensor(rates, dtype=self._lr.dtype))

    def step(self, gradients: Sequence[Tensor]) -> None:
        """Takes the data loss's gradients, in the layout's order, and may overwrite them."""
        gradients = [gradient.contiguous() for gradient in gradients]
        if self._clip is not None:
            scale = (self._clip / (member_norms(gradients) + 1e-6)).clamp_(max=1)
            for gradient in gradients:
                gradient.mul_(across(scale, gradient))
        for index, penalty in self._penalties.items():
            gradients[index].addcmul_(self._weights[index], penalty)
        self._state["steps"].add_(1)
        parts = [
            gradient.split_with_sizes(sizes) if len(sizes) > 1 else (gradient,)
            for gradient, sizes in zip(gradients, self._sizes, strict=True)
        ]
        for call in self._calls:
            self._update(call, [parts[index][at] for index, at in call.pieces])

    def step_size(self, name: str, times: Tensor) -> Tensor:
        scaled = times * across(self._lr.to(times.dtype), times)
        if self._kind == "sgd":
            return scaled / across(1 - self._momentum, times)
        # lr / (√v̂ + ε), with v̂'s correction moved onto the small factors.
        correction = (1 - BETA2 ** self._count.double()).sqrt().to(times.dtype)
        root = self._state[f"square {name}"].sqrt().add_(EPSILON * correction)
        return torch.div(scaled * correction, root, out=root)

    def _plan_calls(self, moments: tuple[str, ...]) -> tuple[list[list[int]], list[_Call]]:
        """The sizes of each parameter's groups, and a call for each rule."""
        by_fit = {fit: update_rules(fit) for fit in dict.fromkeys(self._fits)}
        sizes: list[list[int]] = []
        calls: dict[Rule, _Call] = {}
        for index, name in enumerate(self._names):
            sizes.append([])
            for group, (rule, alike) in enumerate(groupby(by_fit[f][index] for f in self._fits)):
                first = sum(sizes[index])
                sizes[index].append(len(list(alike)))
                span = slice(first, first + sizes[index][-1])
                call = calls.setdefault(
                    rule, _Call(rule, self._lr[first], [], [], [[] for _ in moments])
                )
                call.pieces.append((index, group))
                call.weights.append(self._weights[index][span])
                for tensors, moment in zip(call.moments, moments, strict=True):
                    tensors.append(self._state[f"{moment} {name}"][span])
        return sizes, list(calls.values())

    def _update(self, call: _Call, gradients: list[Tensor]) -> None:
        _, momentum, decay = call.rule
        if self._kind == "sgd":
            torch._fused_sgd_(
                call.weights,
                gradients,
                call.moments[0] if momentum else [],
                weight_decay=decay,
                momentum=momentum,
                lr=call.lr,
                dampening=0.0,
                nesterov=False,
                maximize=False,
                is_first_step=False,
            )
            return
        kernel = torch._fused_adamw_ if self._kind == "adamw" else torch._fused_adam_
        kernel(
            call.weights,
            gradients,
            call.moments[0],
            call.moments[1],
            [],
            [self._count] * len(gradients),
            lr=call.lr,
            beta1=momentum,
            beta2=BETA2,
            weight_decay=decay,
            eps=EPSILON,
            amsgrad=False,
            maximize=False,
        )

    def _undecayed_penalties(self) -> dict[int, Tensor]:
        """AdamW's own decay is decoupled, so penalties have to enter through the gradient."""
        found = {}
        for index, parameter in enumerate(self._fits[0].setup.layout.parameters):
            values = [fit.penalty(parameter) for fit in self._fits]
            if any(values):
                found[index] = across(self._weights[index].new_tensor(values), self._weights[index])
        return found
