"""A user's nn.Module, run as a stack."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import replace
from threading import get_ident
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from regbench.core.draws import Stream, generator
from regbench.core.errors import InputError, TrainingError
from regbench.models import inspection
from regbench.models.network import TrainingPass, Weights
from regbench.models.user_code import UserCode, seeded


class Wrapped:
    """Members share one module, which is called with each one's tensors: through `vmap` where
    that works, and otherwise in stacks of one. Its dropout layers apply the stack's masks."""

    def __init__(
        self, code: UserCode, function: str, shape: tuple[int, ...], outputs: int, args: Any
    ) -> None:
        self.code, self._function = code, function
        self._arguments, self._args = (shape, outputs), args
        self._runners: dict[int, _Runner] = {}
        self._x = torch.randn(inspection.ROWS, *shape, generator=torch.Generator().manual_seed(0))
        with code.importable(), seeded(0):
            self._template = self._make()
            with code.blamed(f"failed on a batch of shape {tuple(self._x.shape)}"):
                layout, self._dropouts = inspection.inspect(self._template, self._x, outputs)
            self.layout = layout
            self.layout = replace(layout, stackable=not layout.draws_for_itself and self._vmaps())

    def initial(self, stream: Stream) -> dict[str, Tensor]:
        with self.code.importable(), seeded(_seed(stream, 0)):
            return _tensors(self._make())

    def forward(self, weights: Weights, x: Tensor, training: TrainingPass | None) -> Tensor:
        masks = []
        if training:
            x = training.perturb(x.transpose(1, 2), self.layout.sites[0]).transpose(1, 2)
            for site, shape in self._dropouts:
                ones = x.new_ones(()).expand(len(x), shape[0], x.shape[1], *shape[1:])
                mask = training.perturb(ones, site)
                masks.append(None if mask is ones else mask.transpose(1, 2).contiguous())
        # Calling a module with other tensors changes it meanwhile, so each thread has its own.
        if (runner := self._runners.get(get_ident())) is None:
            runner = self._runners[get_ident()] = _Runner(deepcopy(self._template))
        runner.set_mode(training)
        # The module may change its input in place, or `view` it.
        x = x.clone(memory_format=torch.contiguous_format)
        given = {place: mask for place, mask in enumerate(masks) if mask is not None}
        with self.code.blamed("failed in training", TrainingError):
            if len(x) > 1:
                outputs = vmap(runner)(weights, x, given)
            else:
                outputs = runner(_first(weights), x[0], _first(given)).unsqueeze(0)
        return outputs.reshape(*x.shape[:2], -1).mT

    def during_epoch(self, stream: Stream, epoch: int) -> AbstractContextManager[object]:
        return seeded(_seed(stream, epoch)) if self.layout.draws_for_itself else nullcontext()

    def as_module(self, tensors: Mapping[str, Tensor]) -> nn.Module:
        own = {name: tensor for name, tensor in tensors.items() if not name.startswith("scaling.")}
        module = deepcopy(self._template).to(own[self.layout.parameters[0].name].dtype)
        targets = dict((*module.named_parameters(), *module.named_buffers()))
        for name in sorted(targets.keys() | own.keys()):
            if targets[name].shape != own[name].shape:
                raise RuntimeError(f"{name} has another shape")
            targets[name].detach().copy_(own[name])
        return module

    def _make(self) -> nn.Module:
        factory = self.code.function(self._function)
        with self.code.blamed(f"failed in {self._function}(shape, outputs, **args)"):
            module = factory(*self._arguments, **deepcopy(self._args))
            if not isinstance(module, nn.Module):
                kind = type(module).__name__
                raise InputError(f"{self._function} returned a {kind}; it must return an nn.Module")
            module = module.to("cpu", torch.float32)
            if any(map(nn.parameter.is_lazy, module.parameters())):
                with torch.no_grad():
                    module.eval()(self._x.clone())
        return module

    def _vmaps(self) -> bool:
        """Whether two members can train and be evaluated in one call, with no slow fallback."""
        weights = {name: torch.stack([t, t]) for name, t in _tensors(self._template).items()}
        leaves = [weights[parameter.name].requires_grad_() for parameter in self.layout.parameters]
        x = torch.stack([self._x, self._x])
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                outputs = self.forward(weights, x, TrainingPass(lambda values, _: values * 1))
                torch.autograd.grad(outputs.sum(), leaves, allow_unused=True)
                with torch.no_grad():
                    self.forward(weights, x, None)
        except (TrainingError, RuntimeError):
            return False
        finally:
            self._runners.clear()
        return not any("batching rule" in str(warning.message) for warning in caught)


class _Runner:
    """Calls a module with one member's tensors and dropout masks."""

    def __init__(self, module: nn.Module) -> None:
        self._module = module
        self._momenta = {layer: layer.momentum for layer in inspection.batch_norms(module)}
        of_norms = {id(buffer) for layer in self._momenta for buffer in layer.buffers()}
        self._own_buffers = [name for name, b in module.named_buffers() if id(b) not in of_norms]
        self._mode: tuple[bool, float | None] | None = None
        self._masks: Iterator[Tensor | None] = iter(())
        for layer in inspection.dropout_layers(module):
            layer.forward = self._drop

    def set_mode(self, training: TrainingPass | None) -> None:
        mode = (training is not None, training.momentum if training else None)
        if mode != self._mode:
            self._mode = mode
            self._module.train(mode[0])
            for layer, usual in self._momenta.items():
                layer.momentum = usual if mode[1] is None else mode[1]

    def __call__(self, weights: Weights, x: Tensor, masks: dict[int, Tensor]) -> Tensor:
        self._masks = map(masks.get, range(max(masks, default=-1) + 1))
        if not self._module.training:
            return functional_call(self._module, dict(weights), (x,))
        # A module may update a buffer by assigning to it, which only changes this dictionary.
        tensors = weights | {name: weights[name].clone() for name in self._own_buffers}
        outputs = functional_call(self._module, tensors, (x,))
        with torch.no_grad():
            for name in self._own_buffers:
                weights[name].copy_(tensors[name])
        return outputs

    def _drop(self, values: Tensor) -> Tensor:
        if (mask := next(self._masks, None)) is None:
            return values
        return values * (mask.reshape(values.shape) if mask.numel() == values.numel() else mask)


def _tensors(module: nn.Module) -> dict[str, Tensor]:
    named = (*module.named_parameters(), *module.named_buffers())
    return {name: tensor.detach().contiguous() for name, tensor in named}


def _first(tensors: dict[Any, Tensor]) -> dict[Any, Tensor]:
    return {key: tensor.squeeze(0) for key, tensor in tensors.items()}


def _seed(stream: Stream, epoch: int) -> int:
    return int(generator(stream, epoch, "global").random_raw()) % 2**32
