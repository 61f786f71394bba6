"""`regbench report`."""

from pathlib import Path
from typing import Annotated

import typer

from regbench.cli.messages import say
from regbench.cli.options import Baseline, MetricName, Runs
from regbench.core.errors import InputError
from regbench.core.files import write_output


def report(
    runs: Runs,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write it.")
    ] = Path("report.html"),
    baseline: Baseline = None,
    metric: MetricName = None,
) -> None:
    """Write one HTML file with the finding and its evidence.

    \b
    Example:
      regbench report runs/* -o report.html
    """
    from regbench.report.page.content import render

    if output.is_file() and output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"-o would overwrite {output}; choose a name that ends in .html")
    page, skipped = render(runs, baseline, metric)
    for reason in skipped:
        say("skipped", reason)
    write_output(output, page.encode(errors="replace"))
    typer.echo(output)
