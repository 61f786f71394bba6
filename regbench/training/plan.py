"""Cutting members into stacks."""

from collections.abc import Sequence

import numpy as np
import torch

from regbench.core.grouping import group_by
from regbench.training.job import Job, Member
from regbench.training.optimizer import update_rules
from regbench.training.sizing import stack_limit

WORTH_A_CORE = 2_000_000
"""Multiplications per step, below which a stack spends most of its time in Python, where
threads only wait for each other."""


def plan(members: Sequence[Member], device: torch.device, cores: int) -> list[list[Job]]:
    """Rounds of jobs. The jobs of a round run side by side, a stack to a core."""
    stacks = []
    for alike in group_by(members, lambda member: member.fit.shapes).values():
        ordered = _neighbours_alike(alike)
        count = -(-len(ordered) // stack_limit(ordered[0].fit, device))
        if device.type == "cpu":
            most = min(len(ordered), _work(ordered) // WORTH_A_CORE)
            count = max(count, min(most, -(-count // cores) * cores))
        stacks += [
            [ordered[i] for i in part] for part in np.array_split(range(len(ordered)), count)
        ]
    if device.type != "cpu":
        return [[Job(tuple(stack))] for stack in stacks]
    heavy = [stack for stack in stacks if _work(stack) >= WORTH_A_CORE]
    light = [stack for stack in stacks if _work(stack) < WORTH_A_CORE]
    # Stacks that would leave cores idle go last, and share those cores out.
    full = len(heavy) - len(heavy) % cores
    rounds = [[Job(tuple(stack)) for stack in heavy[:full]]]
    rounds.append([Job(tuple(stack), cores // (len(heavy) - full)) for stack in heavy[full:]])
    rounds += [[Job(tuple(stack))] for stack in light]
    return [jobs for jobs in rounds if jobs]


def _neighbours_alike(members: list[Member]) -> list[Member]:
    """Members with one update rule side by side, which the optimizer updates in one call."""
    fits = group_by(members, lambda member: member.fit)
    rules = group_by(fits, update_rules)
    return [member for alike in rules.values() for fit in alike for member in fits[fit]]


def _work(members: Sequence[Member]) -> int:
    fit = members[0].fit
    return len(members) * fit.batch * fit.setup.layout.multiplications
