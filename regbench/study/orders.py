"""Which members each run folder is waiting for, and saving it once they have come."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

from regbench.core.errors import InputError, TrainingError
from regbench.core.grouping import group_by
from regbench.core.results import MemberResult
from regbench.store.folder import RunFolder, folder_name
from regbench.store.summary import Summary
from regbench.study.engine import Engine
from regbench.study.prepare import Run
from regbench.study.record import Recorder, latest_hashes, saved_members
from regbench.training.job import Member


@dataclass(eq=False)
class Order:
    run: Run
    folder: RunFolder
    summary: Summary | None = None
    tickets: set[int] = field(default_factory=set)
    arrived: list[MemberResult] = field(default_factory=list)


@contextmanager
def writing_to(out: Path) -> Iterator[Path]:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make the folder {out}: {error.strerror}; use another --out"
        ) from None
    if not os.access(out, os.W_OK):
        raise InputError(f"cannot write to {out}; use another --out")
    try:
        yield out
    except OSError as error:
        raise TrainingError(
            f"cannot write to {out}: {error.strerror}; free it or use --out"
        ) from error


class Orders:
    """A member that several folders want is trained once."""

    def __init__(self, runs: Sequence[Run], out: Path, fresh: bool = False) -> None:
        self._out, self._fresh, self._started = out, fresh, datetime.now(UTC)
        self.all: list[Order] = []
        members: dict[tuple[str, int, int | None], Member] = {}
        for name, alike in group_by(runs, lambda run: folder_name(run.title, run.hash)).items():
            order = Order(alike[0], RunFolder(out / name))
            order.summary, saved = (None, []) if fresh else saved_members(order.folder)
            done = {(member.summary.seed, member.summary.fold) for member in saved}
            seeds = {seed for run in alike for seed in run.config.seeds}
            # A damaged run gets all its members back, also those that this config does not ask for.
            seeds.update(member.seed for member in (order.summary.members if order.summary else ()))
            for fit in order.run.fits:
                for seed in sorted(seeds):
                    if (seed, fit.rows.fold) not in done:
                        key = (order.run.hash, seed, fit.rows.fold)
                        member = members.setdefault(key, Member(len(members), fit, seed))
                        order.tickets.add(member.ticket)
            self.all.append(order)
        self.members = list(members.values())

    def fill(self, engine: Engine) -> None:
        """Train what is missing, and save each run as soon as it has all of its own."""
        recorder = Recorder(engine.device, self._started, self._fresh)
        self._refresh(recorder)
        waiting = group_by(
            ((t, order) for order in self.all for t in order.tickets), lambda p: p[0]
        )
        titles = {ticket: pairs[0][1].run.title for ticket, pairs in waiting.items()}
        for ticket, result in engine.train(self.members, titles):
            for _, order in waiting[ticket]:
                order.arrived.append(result)
                if len(order.arrived) == len(order.tickets):
                    order.summary = recorder.save(order.run, order.folder, order.arrived)
                    order.arrived.clear()
        self._draw_sweeps()

    def _refresh(self, recorder: Recorder) -> None:
        """A finished run is saved again only for another metric, or when an edit of its model has
        been undone, so that it counts as the newest again."""
        latest = cache(partial(latest_hashes, self._out))
        for order in self.all:
            run, summary = order.run, order.summary
            if summary and not order.tickets:
                is_custom = run.fits[0].setup.layout.is_foreign
                is_superseded = is_custom and latest().get(run.setting, run.hash) != run.hash
                if is_superseded or summary.metric != run.config.metric:
                    order.summary = recorder.save(run, order.folder, [])

    def _draw_sweeps(self) -> None:
        for sweep, alike in group_by(self.all, lambda order: order.run.request.sweep).items():
            if sweep is not None and any(o.tickets or not o.folder.has_curves for o in alike):
                from regbench.study.pictures import Saved, of_sweep

                pictures = of_sweep([Saved(o.run, o.summary, o.folder) for o in alike if o.summary])
                alike[0].folder.write_pictures(pictures, also=[order.folder for order in alike[1:]])
