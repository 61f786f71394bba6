"""Training every run that some configs ask for, and only what is missing of it."""

import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

from rich.console import Console

from regbench.config.load import Overrides, Source, load
from regbench.core.errors import InputError, TrainingError
from regbench.core.extras import require
from regbench.core.grouping import group_by
from regbench.core.memory import sparing_the_collector
from regbench.core.metrics import curve_metric
from regbench.core.results import EpochReport, MemberResult
from regbench.core.wording import counted, listed
from regbench.report import run_summary, solutions, terminal
from regbench.report.progress import Progress, Watched
from regbench.store.folder import RunFolder, folder_name
from regbench.store.summary import Summary
from regbench.study.coefficients import mean_coefficients
from regbench.study.header import show_header
from regbench.study.prepare import Run, prepare
from regbench.study.record import Recorder, latest_hashes, saved_members
from regbench.study.tensorboard import write_events
from regbench.training.device import choose_device
from regbench.training.execute import execute
from regbench.training.job import Member


@dataclass(eq=False)
class _Order:
    """A run folder, and the members that it is waiting for."""

    run: Run
    folder: RunFolder
    summary: Summary | None = None
    tickets: set[int] = field(default_factory=set)
    arrived: list[MemberResult] = field(default_factory=list)


@sparing_the_collector()
def train(
    configs: Source | Iterable[Source],
    *,
    set: Overrides = (),
    out: str | os.PathLike[str] = "runs",
    device: str = "auto",
    fresh: bool = False,
    tensorboard: bool = False,
    progress: bool = True,
) -> list[Path]:
    """Train configs, given as files or as dicts, and return their run folders.

    `set` holds overrides: `{"training.epochs": 20}` or `["training.epochs=20"]`. Raises
    `InputError` before any training, and `TrainingError` if a run has no sound member.
    """
    sources = [configs] if isinstance(configs, str | os.PathLike | Mapping) else list(configs)
    if not sources:
        raise InputError("there is no config to train; give a YAML file or a dict")
    if tensorboard:
        require("tensorboard", "--tensorboard", "tensorboard")
    recorder = Recorder(choose_device(device), datetime.now(UTC), fresh)
    runs = prepare(load(sources, [set] if isinstance(set, str) else set))
    orders, members = _place_orders(runs, _writable(Path(out)), fresh)

    console = terminal.console(stderr=True)
    console.quiet = not progress
    if progress:
        show_header([order.run for order in orders], _plan(orders, members, recorder), console)
    for caution in dict.fromkeys(caution for run in runs for caution in run.cautions()):
        if progress:
            console.print(terminal.cell(f"warning: {caution}", "yellow"), soft_wrap=True)
        else:
            warnings.warn(caution, stacklevel=2)
    try:
        _refresh(orders, recorder, Path(out))
        _fill(orders, members, recorder, console)
        for order in orders:
            if tensorboard and order.summary:
                write_events(order.folder, order.summary)
    except OSError as error:
        raise TrainingError(
            f"cannot write to {out}: {error.strerror}; free it or use --out"
        ) from error

    summaries = [order.summary for order in orders if order.summary]
    if progress:
        _show_results(orders, summaries, console)
    folders = [order.folder.path for order in orders]
    if failed := [summary.title for summary in summaries if not summary.sound]:
        advice = "lower training.lr or set training.clip_norm"
        raise TrainingError(f"every member of {listed(failed)} diverged; {advice}", folders)
    return folders


def _show_results(orders: list[_Order], summaries: list[Summary], console: Console) -> None:
    run_summary.show(summaries, console)
    solutions.show_evidence(summaries, console)
    if len(orders) == 1 and orders[0].run.has_coefficients and summaries[0].sound:
        members = orders[0].folder.members(summaries[0])
        means = mean_coefficients(orders[0].run.fits, members, own_units=True)
        solutions.show_coefficients(means, len(members), console)


def _writable(out: Path) -> Path:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make the folder {out}: {error.strerror}; use another --out"
        ) from None
    if not os.access(out, os.W_OK):
        raise InputError(f"cannot write to {out}; use another --out")
    return out


def _place_orders(runs: list[Run], out: Path, fresh: bool) -> tuple[list[_Order], list[Member]]:
    """A member that several folders want is trained once."""
    orders = []
    members: dict[tuple[str, int, int | None], Member] = {}
    for name, alike in group_by(runs, lambda run: folder_name(run.title, run.hash)).items():
        order = _Order(alike[0], RunFolder(out / name))
        order.summary, saved = (None, []) if fresh else saved_members(order.folder)
        done = {(member.summary.seed, member.summary.fold) for member in saved}
        seeds = {seed for run in alike for seed in run.config.seeds}
        # A damaged run gets all its members back, also those that this config does not ask for.
        seeds.update(member.seed for member in (order.summary.members if order.summary else ()))
        for fit in order.run.fits:
            for seed in sorted(seeds):
                if (seed, fit.rows.fold) not in done:
                    key = (order.run.hash, seed, fit.rows.fold)
                    order.tickets.add(
                        members.setdefault(key, Member(len(members), fit, seed)).ticket
                    )
        orders.append(order)
    return orders, list(members.values())


def _plan(orders: list[_Order], members: list[Member], recorder: Recorder) -> str:
    finished = sum(not order.tickets for order in orders)
    runs = counted(len(orders), "run") + (f" ({finished:,} already done)" if finished else "")
    if not members:
        return f"{runs}; nothing to train, unless you pass --fresh"
    return f"{runs}, {counted(len(members), 'member')} to train on {recorder.device}"


def _refresh(orders: list[_Order], recorder: Recorder, out: Path) -> None:
    """A finished run is saved again only for another metric, or when an edit of its model has
    been undone, so that it counts as the newest again."""
    latest = cache(partial(latest_hashes, out))
    for order in orders:
        run, summary = order.run, order.summary
        if summary and not order.tickets:
            is_custom = run.fits[0].setup.layout.is_foreign
            is_superseded = is_custom and latest().get(run.setting, run.hash) != run.hash
            if is_superseded or summary.metric != run.config.metric:
                order.summary = recorder.save(run, order.folder, [])


def _fill(
    orders: list[_Order], members: list[Member], recorder: Recorder, console: Console
) -> None:
    """Train the members, and save each run as soon as it has all of its own."""
    waiting: dict[int, list[_Order]] = {}
    watched: dict[int, Watched] = {}
    for order in orders:
        for ticket in order.tickets:
            waiting.setdefault(ticket, []).append(order)
        watched |= dict.fromkeys(order.tickets, _watched(order.run))

    with Progress(console, watched) as shown, closing(execute(members, recorder.device)) as events:
        for event in events:
            if isinstance(event, EpochReport):
                shown.advance(event)
                continue
            for ticket, result in event.items():
                shown.finish(ticket)
                for order in waiting[ticket]:
                    order.arrived.append(result)
                    if len(order.arrived) == len(order.tickets):
                        order.summary = recorder.save(order.run, order.folder, order.arrived)
                        order.arrived.clear()

    for sweep, alike in group_by(orders, lambda order: order.run.request.sweep).items():
        if sweep is not None and any(o.tickets or not o.folder.has_curves for o in alike):
            from regbench.study.pictures import Saved, of_sweep

            pictures = of_sweep([Saved(o.run, o.summary, o.folder) for o in alike if o.summary])
            alike[0].folder.write_pictures(pictures, also=[order.folder for order in alike[1:]])


def _watched(run: Run) -> Watched:
    setup = run.fits[0].setup
    metric = curve_metric(run.config.metric, setup.task)
    return Watched(run.title, metric, setup.epochs, setup.train_rows * setup.layout.multiplications)
