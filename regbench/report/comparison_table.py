"""A comparison in the terminal."""

from rich.console import Console

from regbench.analysis.comparison import Comparison
from regbench.analysis.ranking import Group
from regbench.report import findings, quoted, sweep_text
from regbench.report.terminal import cell, filled, table

_STYLES = {"better": "green", "worse": "red", "diverged": "red", "baseline": "dim"}


def show(comparison: Comparison, console: Console) -> None:
    for index, group in enumerate(comparison.groups):
        if index:
            console.print()
            console.rule(style="dim")
        _show_group(group, console)


def show_scores(group: Group, console: Console) -> None:
    columns = findings.cells(group)
    numeric = [index for index, name in enumerate(columns) if name not in ("Run", "Verdict")]
    folding = [index for index, name in enumerate(columns) if name.startswith(("Run", "Diff"))]
    scores = table(list(columns), right=numeric, wrap=folding)
    for standing, row in zip(group.runs, zip(*columns.values(), strict=True), strict=True):
        texts = [cell(row[0]), *(cell(text, _STYLES.get(text, "")) for text in row[1:])]
        scores.add_row(*texts, style="bold" if standing is group.winner else None)
    console.print(cell(findings.title(group), "bold"), "", scores, "", sep="\n")


def _show_group(group: Group, console: Console) -> None:
    show_scores(group, console)
    # A sweep's labels already say what differs.
    if any(
        s.settings and not set(findings.differing(s).split()) <= set(s.label.split())
        for s in group.runs
    ):
        settings = [
            ["Run", "Settings that differ"],
            *([s.label, findings.differing(s)] for s in group.runs),
        ]
        console.print(filled(settings, wrap=(0, 1)), "", sep="\n")

    for sweep in group.sweeps:
        sweep_text.show(sweep, console)
    for note in findings.notes(group):
        console.print(cell(note, "dim"))
    console.print("", cell(findings.finding(group)), sep="\n")
    if group.winner and len(group.runs) > 1:
        folder = cell(f"The winner's folder is {group.winner.run.path.name}", "dim")
        console.print(folder, soft_wrap=True)
    if sentence := quoted.sentence(group):
        console.print(
            "", cell(f"{sentence} {quoted.lowest_recalls(group.quote)}".strip()), sep="\n"
        )
    if rows := quoted.confusion(group.quote):
        places = range(len(rows[0]))
        console.print("", filled(rows, right=places[1:], wrap=places), sep="\n")
