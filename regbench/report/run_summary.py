"""The closing summary of `train`: each run's gap, and why it stopped."""

from collections import Counter
from collections.abc import Sequence
from statistics import median_low

from rich.console import Console

from regbench.core.grouping import group_by
from regbench.core.metrics import DEFAULT_METRIC, METRICS
from regbench.report.terminal import cell, table
from regbench.report.text import MISSING, Figures
from regbench.store.summary import Summary

MOST_ROWS = 40


def show(summaries: Sequence[Summary], console: Console) -> None:
    by_metric = group_by(summaries, lambda run: run.metric or DEFAULT_METRIC[run.data.task])
    for name, runs in by_metric.items():
        metric = METRICS[name]
        headers = ["Run", f"Train {name}", "Val", "Gap", "Kept epoch", "Stopped by"]
        grid = table(headers, right=(1, 2, 3, 4), wrap=(0, 5))
        for run in runs[:MOST_ROWS]:
            train, val = run.mean("train", name), run.mean("val", name)
            gap = None if train is None or val is None else metric.sign * (val - train)
            figures = map(Figures(metric, val or train), (train, val, gap))
            grid.add_row(*map(cell, (run.title, *figures, _kept_epoch(run), _reasons(run))))
        console.print("", grid, sep="\n")
        if len(runs) > MOST_ROWS:
            console.print(f"and {len(runs) - MOST_ROWS:,} more; `regbench compare` ranks them all")


def _kept_epoch(run: Summary) -> str:
    """The median member's."""
    if not run.sound or run.deterministic:
        return MISSING
    kept = median_low(member.kept_epoch or 0 for member in run.sound)
    return f"{kept} of {median_low(member.epochs for member in run.sound)}"


def _reasons(run: Summary) -> str:
    counts = Counter(str(member.stopped_by) for member in run.members)
    names = {"epochs": "last epoch", "separable": "separable; add l2"}
    if len(counts) == 1:
        return next(names.get(reason, reason) for reason in counts)
    return ", ".join(f"{names.get(reason, reason)} ×{n}" for reason, n in counts.most_common())
