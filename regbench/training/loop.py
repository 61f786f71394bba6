"""The training loop. There is no other: a single model is a stack of one."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count

import numpy as np

from regbench.core.grouping import group_by
from regbench.core.results import Event
from regbench.training.cohort import Cohort, Watch
from regbench.training.device import Stored
from regbench.training.job import Job, Member
from regbench.training.solvers.exact import solve_exactly
from regbench.training.solvers.marquardt import Marquardt
from regbench.training.solvers.twins import with_twins
from regbench.training.stack import Stack
from regbench.training.state import Trainer


def train_stack(
    job: Job, stored: Stored, check_in: Callable[[], None] = lambda: None
) -> Iterator[Event]:
    """Train a job's members on the device that `stored` serves."""
    solver = job.members[0].fit.solver
    if solver == "exact":
        return solve_exactly(job, stored, check_in)
    if solver == "lm":
        return with_twins(
            job.members, lambda members: _epochs(Marquardt, members, stored, check_in)
        )
    return _epochs(Stack, job.members, stored, check_in)


def _epochs(
    kind: type[Trainer], members: Sequence[Member], stored: Stored, check_in: Callable[[], None]
) -> Iterator[Event]:
    stack = kind.start(members, stored)
    cohorts = [Cohort(alike, stored) for alike in group_by(members, Watch.of).values()]
    for epoch in count(1):
        stack.train_epoch(epoch, check_in)
        for cohort in cohorts:
            # A member that diverges overflows, and is marked for it.
            with np.errstate(all="ignore"):
                report, finished = cohort.end_epoch(
                    epoch, stack.weights_of(cohort.members), stack.ended
                )
            yield report
            if finished:
                yield finished
        cohorts = [cohort for cohort in cohorts if cohort.members]
        if not cohorts:
            return
        # A finished member's results are already out. A smaller stack needs new CUDA graphs,
        # so on a GPU it rides along until a quarter can go.
        training = {member for cohort in cohorts for member in cohort.members}
        if len(training) < len(stack.members) * (0.75 if stored.is_cuda else 1):
            stack = stack.only([member for member in stack.members if member in training])
