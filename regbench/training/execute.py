"""Running planned stacks on this machine, each in a thread."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import nullcontext
from functools import cache, partial
from queue import Queue
from threading import Event as Flag

import torch
from threadpoolctl import threadpool_limits

from regbench.core.errors import TrainingError
from regbench.core.memory import keep_freed_memory
from regbench.core.results import Event
from regbench.data.dataset import Dataset
from regbench.training.device import Stored
from regbench.training.job import Job, Member
from regbench.training.loop import train_stack
from regbench.training.plan import plan


def execute(members: Sequence[Member], device: torch.device) -> Generator[Event, None, None]:
    """Train the members, and yield what happens in the caller's thread. Closing it cancels."""
    cores = torch.get_num_threads()
    keep_freed_memory()
    stored = cache(partial(Stored, device=device))
    try:
        for jobs in plan(members, device, cores):
            solvers = {job.members[0].fit.solver for job in jobs}
            # NumPy's BLAS has threads of its own, which would fight PyTorch's for the cores.
            threads = jobs[0].threads if solvers == {"exact"} else 1
            with nullcontext() if solvers == {"gradient"} else threadpool_limits(threads, "blas"):
                yield from _side_by_side(jobs, stored, cores)
    except (RuntimeError, MemoryError) as error:
        # PyTorch has no exception of its own for the host's memory.
        is_memory = isinstance(error, torch.OutOfMemoryError | MemoryError)
        if not is_memory and "can't allocate memory" not in str(error):
            raise
        raise TrainingError(
            f"out of memory on {device}; use a smaller model or training.batch_size"
        ) from error
    finally:
        torch.set_num_threads(cores)


def _side_by_side(
    jobs: list[Job], stored: Callable[[Dataset], Stored], cores: int
) -> Iterator[Event]:
    events: Queue[Event | Future[None]] = Queue()
    cancelled = Flag()

    def stop_if_cancelled() -> None:
        if cancelled.is_set():
            raise CancelledError

    def work(job: Job) -> None:
        torch.set_num_threads(job.threads)
        # Decayed weights and moments become denormal, which is many times slower on some CPUs.
        torch.set_flush_denormal(True)
        inputs = stored(job.members[0].fit.data)
        with torch.cuda.device(inputs.device) if inputs.is_cuda else nullcontext():
            for event in train_stack(job, inputs, stop_if_cancelled):
                events.put(event)

    pool = ThreadPoolExecutor(max_workers=cores)
    try:
        for job in jobs:
            pool.submit(work, job).add_done_callback(events.put)
        for _ in jobs:
            while not isinstance(event := events.get(), Future):
                yield event
            event.result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
