"""Training every run that some configs ask for, and only what is missing of it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from rich.console import Console

from regbench.config.load import Overrides, Source, load
from regbench.core.errors import InputError, TrainingError
from regbench.core.extras import require
from regbench.core.memory import sparing_the_collector
from regbench.core.wording import counted, listed
from regbench.report import run_summary, solutions
from regbench.store.summary import Summary
from regbench.study.coefficients import mean_coefficients
from regbench.study.engine import Engine
from regbench.study.header import show_header
from regbench.study.orders import Order, Orders, writing_to
from regbench.study.prepare import prepare
from regbench.study.tensorboard import write_events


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
    engine = Engine.of(device, progress)
    runs = prepare(load(sources, [set] if isinstance(set, str) else set))
    with writing_to(Path(out)) as folder:
        orders = Orders(runs, folder, fresh)
        if progress:
            show_header([order.run for order in orders.all], _plan(orders, engine), engine.console)
        engine.warn(caution for run in runs for caution in run.cautions())
        orders.fill(engine)
        for order in orders.all:
            if tensorboard and order.summary:
                write_events(order.folder, order.summary)

    summaries = [order.summary for order in orders.all if order.summary]
    if progress:
        _show_results(orders.all, summaries, engine.console)
    folders = [order.folder.path for order in orders.all]
    if failed := [summary.title for summary in summaries if not summary.sound]:
        advice = "lower training.lr or set training.clip_norm"
        raise TrainingError(f"every member of {listed(failed)} diverged; {advice}", folders)
    return folders


def _show_results(orders: list[Order], summaries: list[Summary], console: Console) -> None:
    run_summary.show(summaries, console)
    solutions.show_evidence(summaries, console)
    if len(orders) == 1 and orders[0].run.has_coefficients and summaries[0].sound:
        members = orders[0].folder.members(summaries[0])
        means = mean_coefficients(orders[0].run.fits, members, own_units=True)
        solutions.show_coefficients(means, len(members), console)


def _plan(orders: Orders, engine: Engine) -> str:
    finished = sum(not order.tickets for order in orders.all)
    runs = counted(len(orders.all), "run") + (f" ({finished:,} already done)" if finished else "")
    if not orders.members:
        return f"{runs}; nothing to train, unless you pass --fresh"
    return f"{runs}, {counted(len(orders.members), 'member')} to train on {engine.device}"
