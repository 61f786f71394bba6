"""A diagnosis in plain words and small tables, for the terminal and the page alike."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from regbench.core.metrics import DEFAULT_METRIC, METRICS
from regbench.core.wording import counted, listed
from regbench.report.terminal import cell, filled
from regbench.report.text import Figures, Topic
from regbench.store.diagnosis import Diagnosis, Level


def topics(found: Diagnosis) -> Iterator[Topic]:
    show = Figures(METRICS[found.metric], found.val)

    def levels(names: Sequence[str], shown: Sequence[Level]) -> list[list[str]]:
        rows = [[v.label, f"{v.size:,}", show(v.train), show(v.val)] for v in shown]
        rows = [[*names, "Training", "Validation"], *rows]
        return rows if names[1] else [[row[0], *row[2:]] for row in rows]

    yield Topic(
        f"Verdict: {found.verdict}",
        _verdict(found, show),
        levels(["Tried", ""], found.remedies[:5]) if found.remedies else (),
    )
    yield Topic(
        "Would more data help?",
        _more_data(found, show),
        levels(["Trained on", ""], found.learning_curve),
    )
    yield Topic("Do the validation rows look like the training rows?", _shift(found, show))
    if found.smallest:
        text = f"The smallest within one standard error of the best is {found.smallest}."
        yield Topic("How large a model?", text, levels(["Model", "Parameters"], found.ladder))
    if parts := found.bias_variance:
        name = DEFAULT_METRIC[found.task]
        part = Figures(METRICS[name], parts.bias + parts.variance)
        yield Topic(
            "Bias and variance",
            f"Over {parts.resamples} resampled training sets, the {name} is "
            f"{part(parts.bias)} of bias and noise, plus {part(parts.variance)} of variance.",
        )
    if found.triggers:
        rows = [
            [r.trigger, str(r.epoch), str(r.kept_epoch), show(r.val), f"{r.saved:.0%}"]
            for r in found.triggers
        ]
        header = ["Trigger", "Stops at", "Keeps", "Validation", "Time saved"]
        text = (
            "Replayed on the full curves. An epoch that is picked on these rows flatters its score."
        )
        yield Topic("What each trigger would have done", text, [header, *rows])


def _verdict(found: Diagnosis, show: Figures) -> str:
    where = "held-back training rows" if found.shift.found else "the validation rows"
    scores = (
        f"The {found.metric} is {show(found.train)} in training and {show(found.val)} on {where}; "
        f"guessing gives {show(found.guess)}."
    )
    reached = f"{show(found.attainable)} is attainable ({found.attained_by})"
    is_bettered = found.attainable < found.val
    if found.goal is not None and found.val <= found.goal:
        return f"{scores} That meets the goal." + (f" Yet {reached}." if is_bettered else "")
    if found.verdict == "underfit":
        return f"{scores} {reached}, and this model does not get there even on its training rows."
    if found.verdict == "overfit":
        rest = f" {reached}." if is_bettered else " No simple remedy did better."
        return f"{scores} The model has learnt what holds only for its training rows.{rest}"
    best = (
        f"At best {found.attained_by} gives {show(found.attainable)}, which is not clearly better."
    )
    text = f"{scores} {best if is_bettered else 'Nothing that was tried did better.'}"
    is_blind = found.attainable > 0.95 * found.guess
    return text + (" Nothing beats guessing by much: the inputs say little." if is_blind else "")


def _more_data(found: Diagnosis, show: Figures) -> str:
    if (ahead := found.forecast) is None:
        return "There are too few rows for a learning curve."
    return (
        f"{'Yes' if ahead.helps else 'Hardly'}: {counted(ahead.rows, 'row')} would give about "
        f"{show(ahead.val)} ({show(ahead.low)} to {show(ahead.high)}), against "
        f"{show(found.val)} now."
    )


def _shift(found: Diagnosis, show: Figures) -> str:
    shift = found.shift
    if shift.is_random:
        return "Yes, since they were drawn at random from the same rows."
    if shift.auc is None and not shift.found:
        return "There are too few rows to tell."
    if not shift.found:
        return (
            f"No clear difference shows. Telling them apart has an AUC of {shift.auc:.2f}, "
            "where chance is 0.5."
        )
    cause = (
        f"They differ most in {listed(shift.columns)}."
        if shift.columns
        else "Their targets follow from the inputs in another way."
    )
    return (
        f"No. {cause} One model has {show(shift.like_training)} on training rows that it did not "
        f"see, and {show(shift.unlike_training)} on the validation rows. That difference is not "
        "overfitting, and no regularizer will close it: train on more such rows."
    )


def show(found: Diagnosis, console: Console) -> None:
    console.print(cell(f"{found.name}, on {found.data}", "dim"))
    for topic in topics(found):
        console.print("", cell(topic.heading, "bold"), cell(topic.text), sep="\n")
        if topic.rows:
            console.print("", filled(topic.rows, right=range(1, 9)), sep="\n")
    console.print("", cell("Next step", "bold"), sep="\n")
    console.print(cell(found.next_step), soft_wrap=True)
