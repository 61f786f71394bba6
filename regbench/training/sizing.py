"""How much to do at once: on a CPU what fits the cache, on a GPU what fits the memory."""

from math import prod

import torch

from regbench.training.job import Fit

MB = 2**20
CPU_STACK_BYTES = 24 * MB
CPU_BLOCK_BYTES = 2 * MB
GPU_BLOCK_BYTES = 512 * MB
MAX_BLOCK_STEPS = 64


def member_bytes(fit: Fit) -> int:
    """Weights, gradients, two moments and the kept copy; and a batch's activations."""
    layout = fit.setup.layout
    return _value_bytes(fit) * (5 * layout.size + 3 * fit.batch * layout.activations)


def stack_limit(fit: Fit, device: torch.device) -> int:
    """The most members that a stack should have."""
    if device.type == "cpu":
        return max(1, CPU_STACK_BYTES // member_bytes(fit))
    free, _ = torch.cuda.mem_get_info(device)
    # Each of two graphs has its own activations, and a stack that shrinks is copied.
    return max(1, free // (4 * member_bytes(fit)))


def block_steps(fit: Fit, lanes: int, device: torch.device) -> int:
    budget = CPU_BLOCK_BYTES if device.type == "cpu" else GPU_BLOCK_BYTES
    row = (
        _value_bytes(fit) * (prod(fit.data.shape) + fit.data.outputs) + fit.setup.layout.activations
    )
    return max(1, min(fit.steps, MAX_BLOCK_STEPS, budget // (lanes * fit.batch * row)))


def evaluation_rows(fit: Fit, members: int, device: torch.device) -> int:
    if device.type == "cpu":
        return 256
    row = _value_bytes(fit) * fit.setup.layout.activations
    return max(fit.batch, GPU_BLOCK_BYTES // (members * row))


def _value_bytes(fit: Fit) -> int:
    return 8 if fit.config.training.precision == "float64" else 4
