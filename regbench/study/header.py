"""What `train` says before it starts."""

from collections.abc import Iterator, Sequence
from math import prod

from rich.console import Console

from regbench.core.wording import compact, counted, setting
from regbench.report.terminal import cell, table
from regbench.study.prepare import Run
from regbench.training.job import Fit

MOST_RUNS = 12


def show_header(runs: Sequence[Run], plan: str, console: Console) -> None:
    lines = table(["", ""], wrap=(0, 1))
    topics = {"Data": _data, "Rows": _rows, "Model": _model, "Training": _training}
    for name, describe in topics.items():
        texts = list(dict.fromkeys(describe(run.fits[0]) for run in runs))
        more = [f"and {len(texts) - 3} more"] if len(texts) > 4 else texts[3:]
        for index, text in enumerate(texts[:3] + more):
            lines.add_row(cell("" if index else name, "bold"), cell(text))
    lines.add_row(cell("Plan", "bold"), cell(plan))
    methods = table(["", ""], wrap=(0, 1))
    for run in runs[:MOST_RUNS]:
        methods.add_row(cell(run.title), cell(", ".join(_methods(run.fits[0])) or "no regularizer"))
    if len(runs) > MOST_RUNS:
        methods.add_row(f"and {len(runs) - MOST_RUNS:,} more")
    console.print(lines, "", methods, sep="\n")


def _data(fit: Fit) -> str:
    data = fit.data
    inputs = "×".join(map(str, data.shape)) + (" images" if data.has_images else " columns")
    target = counted(len(data.classes), "class", "classes") if data.classes else "a numeric target"
    return f"{data.name}: {inputs}, {target}"


def _rows(fit: Fit) -> str:
    rows, folds = fit.rows, fit.config.data.folds
    sizes = f"{len(rows.train):,} training, {len(rows.val):,} validation, {len(rows.test):,} test"
    return sizes + (f", in each of {folds} folds" if folds else "")


def _model(fit: Fit) -> str:
    name = fit.config.model.describe(prod(fit.data.shape), fit.data.outputs)
    alone = "" if fit.setup.layout.stackable else "; it cannot be batched, so members train singly"
    return f"{name}, {counted(fit.setup.layout.size, 'parameter')}{alone}"


def _training(fit: Fit) -> str:
    training = fit.config.training
    schedule = "" if training.schedule.kind == "constant" else f" ({training.schedule.kind})"
    options = ("warmup", "clip_norm", "class_weights", "precision")
    extras = [setting(key, value) for key, value in training.written().items() if key in options]
    basics = [training.optimizer, f"lr {training.lr:g}{schedule}", f"batches of {fit.batch:,}"]
    return ", ".join([*basics, counted(training.epochs, "epoch"), *extras])


def _methods(fit: Fit) -> Iterator[str]:
    for _, method in fit.config.methods():
        remark = method.remark(fit.setup)
        yield f"{method.key}={compact(method.short_form())}" + (f" ({remark})" if remark else "")
    if fit.config.early_stopping and not fit.config.early_stopping.active:
        yield "best epoch kept"
