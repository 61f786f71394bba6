"""`regbench compare`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import regbench
from regbench.cli.messages import say

Format = StrEnum("Format", "table json csv markdown latex")


def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN", help="Run folders.")],
    baseline: Annotated[
        str | None,
        typer.Option(metavar="RUN", help="The run to test against; by default the mildest."),
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="What to rank on; by default error or mse.")
    ] = None,
    test: Annotated[
        bool, typer.Option("--test", help="Show and test every run's test score.")
    ] = False,
    form: Annotated[Format, typer.Option("--format", help="How to print it.")] = Format.table,
) -> None:
    """Rank runs, and say which differences are real.

    \b
    Example:
      regbench compare runs/*
    """
    from regbench.report import comparison_formats, comparison_table, terminal

    # The output has signs and names that a narrow encoding may lack.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    comparison = regbench.compare(runs, baseline=baseline, metric=metric, test=test)
    for reason in comparison.skipped:
        say("skipped", reason)
    if form is Format.table:
        comparison_table.show(comparison, terminal.console())
    else:
        typer.echo(comparison_formats.FORMATS[form](comparison), nl=False)
