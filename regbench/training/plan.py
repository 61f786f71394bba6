"""Cutting members into stacks, and sharing the cores out among them."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch

from regbench.core.grouping import group_by
from regbench.training.job import Fit, Job, Member
from regbench.training.optimizer import update_rules
from regbench.training.sizing import stack_limit

# Both in multiplications per step.
WORTH_A_THREAD = 4_000_000
WORTH_A_STACK_PER_CORE = 3_000_000


Rounds = list[list[Job]]
"""The jobs of a round run side by side, as far as there are cores."""


def plan(
    members: Sequence[Member],
    device: torch.device,
    cores: int,
    free: int | None = None,
    apart: bool = False,
) -> Rounds:
    """`free` is a GPU's memory, if it is elsewhere. Cores `apart` are in other processes."""
    side_by_side: list[tuple[Member, ...]] = []
    in_turn: list[tuple[Member, ...]] = []
    for alike in group_by(members, lambda member: member.fit.shapes).values():
        if alike[0].fit.solver == "exact":
            in_turn.append(tuple(alike))
            continue
        count = -(-len(alike) // stack_limit(alike[0].fit, device, free))
        # A stack per core is fastest, unless the steps are so short that the threads would
        # mostly wait for Python's lock.
        per_core = min(len(alike), -(-count // cores) * cores)
        can_share = device.type == "cpu" and not alike[0].fit.setup.layout.draws_for_itself
        if apart or (can_share and _work(alike) / per_core >= WORTH_A_STACK_PER_CORE * cores):
            side_by_side += _cut(alike, per_core, cores)
        else:
            in_turn += _cut(alike, count)
    # Stacks that would leave cores idle go last, and share those cores out.
    spare = len(side_by_side) % cores
    full = len(side_by_side) - spare
    rounds = [
        [Job(stack) for stack in side_by_side[:full]],
        [Job(stack, cores // spare) for stack in side_by_side[full:]],
        *([Job(stack, min(cores, 1 + _work(stack) // WORTH_A_THREAD))] for stack in in_turn),
    ]
    return [jobs for jobs in rounds if jobs]


def _cut(members: list[Member], count: int, at_once: int = 1) -> list[tuple[Member, ...]]:
    """A run's members stay close, so that it ends soon. Stacks that train at once part them by fold
    and seed, since those that share both share their batches and draws."""
    parts = np.array_split(np.array(_by_rule(members)), count)
    stacks = []
    for first in range(0, count, at_once):
        together = parts[first : first + at_once]
        by_stream = [
            member
            for alike in group_by(np.concatenate(together), lambda m: _methods(m.fit)).values()
            for member in sorted(alike, key=lambda m: (m.fit.rows.fold or 0, m.seed))
        ]
        stacks += np.array_split(np.array(by_stream), len(together))
    return [tuple(_by_rule(stack)) for stack in stacks]


def _by_rule(members: Iterable[Member]) -> list[Member]:
    """Members with the same methods stay together, since a whole stack pays for a method; and so
    do those with one update rule, which one call then serves."""
    fits = group_by(members, lambda member: member.fit)
    return [
        member
        for same_methods in group_by(fits, _methods).values()
        for same_rule in group_by(same_methods, update_rules).values()
        for fit in same_rule
        for member in fits[fit]
    ]


def _methods(fit: Fit) -> tuple[str, ...]:
    return tuple(method.key for method in fit.config.regularization.active)


def _work(members: Sequence[Member]) -> int:
    return len(members) * members[0].fit.work
