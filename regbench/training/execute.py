"""Running planned stacks on this machine, each in a thread."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from queue import Queue
from threading import Semaphore
from typing import Protocol

import torch
from threadpoolctl import threadpool_limits

from regbench.core.memory import keep_freed_memory
from regbench.core.results import EpochReport, Event
from regbench.data.dataset import Dataset
from regbench.training.control import Control
from regbench.training.device import device_name
from regbench.training.inputs import Stored
from regbench.training.job import Job, Member
from regbench.training.plan import Rounds, plan
from regbench.training.recovery import run_job

_MOST_EVENTS_WAITING = 8
Events = Generator[Event, None, None]
"""In the caller's thread. Closing it cancels."""


class Executor(Protocol):
    @property
    def name(self) -> str:
        """Of the hardware, for a run's summary."""

    def plan(self, members: Sequence[Member]) -> Rounds: ...

    def run(self, rounds: Rounds, control: Control) -> Events: ...


@dataclass(frozen=True)
class Local:
    device: torch.device

    def __str__(self) -> str:
        return str(self.device)

    @property
    def name(self) -> str:
        return device_name(self.device)

    def plan(self, members: Sequence[Member]) -> Rounds:
        return plan(members, self.device, torch.get_num_threads())

    def run(self, rounds: Rounds, control: Control) -> Events:
        cores, stored = torch.get_num_threads(), cache(partial(Stored, device=self.device))
        keep_freed_memory()
        try:
            for jobs in filter(None, rounds):
                solvers = {job.members[0].fit.solver for job in jobs}
                # NumPy's BLAS has threads of its own, which would fight PyTorch's for the cores.
                threads = jobs[0].threads if solvers == {"exact"} else 1
                # A GPU takes one stack at a time, also where a checkpoint has cut one in two.
                workers = cores if self.device.type == "cpu" and _can_share(jobs) else 1
                with (
                    nullcontext() if solvers == {"gradient"} else threadpool_limits(threads, "blas")
                ):
                    yield from _side_by_side(jobs, stored, workers, control)
        finally:
            torch.set_num_threads(cores)


def _can_share(jobs: list[Job]) -> bool:
    return not any(job.members[0].fit.setup.layout.draws_for_itself for job in jobs)


def _side_by_side(
    jobs: list[Job], stored: Callable[[Dataset], Stored], workers: int, control: Control
) -> Iterator[Event]:
    # Results must not pile up faster than they are saved.
    events: Queue[Event | Future[None]] = Queue()
    room = Semaphore(_MOST_EVENTS_WAITING)

    def work(job: Job) -> None:
        for event in run_job(job, stored, control):
            while not isinstance(event, EpochReport) and not room.acquire(timeout=0.1):
                control.check_in()
            events.put(event)

    pool = ThreadPoolExecutor(max_workers=workers)
    try:
        for job in jobs:
            pool.submit(work, job).add_done_callback(events.put)
        for _ in jobs:
            while not isinstance(event := events.get(), Future):
                yield event
                if not isinstance(event, EpochReport):
                    room.release()
            event.result()
    except BaseException:
        control.cancelled.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
