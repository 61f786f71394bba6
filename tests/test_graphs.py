"""Steps replayed from a graph equal steps that are run."""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch
from helpers import assert_same, members, needs_cuda, stored, train
from test_stacks import DIGITS, SETTINGS
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from regbench.models import products
from regbench.training import sizing
from regbench.training.graphs import Graphs
from regbench.training.stack import Stack


class Recording(TorchDispatchMode):
    """A CUDA graph's rules on the CPU: a capture changes nothing and reads no value on the host;
    a replay runs the same kernels on the same memory, with the same Python numbers."""

    replays = 0

    def __init__(self):
        super().__init__()
        self.calls, self.undo = [], []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert not any(name in str(function) for name in ("_local_scalar", "lift_fresh", "nonzero"))
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        self.undo += [(tensor.detach(), tensor.detach().clone()) for tensor in tensors]
        result = function(*args, **(kwargs or {}))
        if not function.is_view:
            self.calls.append((function, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        Recording.replays += 1
        for function, args, kwargs, kept in self.calls:
            fresh = function(*args, **kwargs)
            for old, new in zip(tree_leaves(kept), tree_leaves(fresh), strict=True):
                if old is not None and new is not None and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


@contextmanager
def capture(graph, stream):
    with graph:
        yield
    for tensor, before in reversed(graph.undo):
        if not torch.equal(tensor, before):
            tensor.data.copy_(before)


def assert_replay_equals_running(stack, monkeypatch, epochs=4):
    stream = SimpleNamespace(wait_stream=lambda _: None)
    stand_ins = {"Stream": lambda: stream, "current_stream": lambda: stream, "stream": nullcontext}
    for name, stand_in in (stand_ins | {"CUDAGraph": Recording, "graph": capture}).items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(sizing, "MAX_BLOCK_STEPS", 2)
    monkeypatch.setattr(Recording, "replays", 0)
    # As on a GPU, NumPy has no part in a step.
    monkeypatch.setattr(products, "NUMPY_IS_FASTER", False)
    eager, replayed = (Stack.start(stack, stored(stack)) for _ in range(2))
    replayed._graphs = Graphs()
    for epoch in range(1, epochs + 1):
        for each in (eager, replayed):
            each.train_epoch(epoch, lambda: None)
    assert Recording.replays >= epochs - 1
    torch.testing.assert_close(
        replayed.weights_of(stack), eager.weights_of(stack), rtol=0, atol=1e-12
    )


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adamw"])
def test_a_recorded_step_follows_schedules_batches_and_draws(optimizer, monkeypatch):
    stack = members(*({"training.optimizer": optimizer} | s for s in SETTINGS), base=DIGITS)
    assert_replay_equals_running(stack, monkeypatch)


@needs_cuda
@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adamw"])
def test_cuda_graphs_agree_with_the_cpu(optimizer, monkeypatch):
    monkeypatch.setattr(sizing, "MAX_BLOCK_STEPS", 2)
    stack = members(*({"training.optimizer": optimizer} | s for s in SETTINGS), base=DIGITS)
    for on_gpu, on_cpu in zip(train(stack, "cuda"), train(stack), strict=True):
        # The GPU's kernels take the learning rate in float32.
        assert_same(on_gpu, on_cpu, tolerance=1e-4)
