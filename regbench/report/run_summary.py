"""The closing summary of `train`: each run's gap, and why it stopped."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median_low

from rich.console import Console

from regbench.core.grouping import group_by
from regbench.core.metrics import DEFAULT_METRIC, METRICS
from regbench.report.terminal import filled
from regbench.report.text import MISSING, Figures, Topic
from regbench.store.summary import Summary

MOST_ROWS = 40


def topics(summaries: Sequence[Summary]) -> Iterator[Topic]:
    by_metric = group_by(summaries, lambda run: run.metric or DEFAULT_METRIC[run.data.task])
    for name, runs in by_metric.items():
        metric = METRICS[name]
        rows = [["Run", f"Train {name}", "Val", "Gap", "Kept epoch", "Stopped by"]]
        for run in runs[:MOST_ROWS]:
            train, val = run.mean("train", name), run.mean("val", name)
            gap = None if train is None or val is None else metric.sign * (val - train)
            figures = map(Figures(metric, val or train), (train, val, gap))
            rows.append([run.title, *figures, _kept_epoch(run), _reasons(run)])
        yield Topic("", "", rows)
        if len(runs) > MOST_ROWS:
            yield Topic(
                "", f"and {len(runs) - MOST_ROWS:,} more; `regbench compare` ranks them all"
            )


def show(summaries: Sequence[Summary], console: Console) -> None:
    for _, text, rows in topics(summaries):
        if rows:
            console.print("", filled(rows, right=(1, 2, 3, 4), wrap=(0, 5)), sep="\n")
        else:
            console.print(text)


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
