"""`regbench export`."""

from pathlib import Path
from typing import Annotated

import typer

import regbench
from regbench.cli.options import Factory, Member, Run, one_run


def export(
    run: Run,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Ends in .onnx or .pt2.")
    ],
    member: Member = None,
    factory: Factory = None,
) -> None:
    """Write a run's model and scaling as ONNX or for torch.export.

    \b
    Example:
      regbench export runs/patients-0a1b2c3d4e -o patients.onnx
    """
    typer.echo(regbench.export(one_run(run), output, member=member, factory=factory))
