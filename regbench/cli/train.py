"""`regbench train`."""

from pathlib import Path
from typing import Annotated

import typer

import regbench
from regbench.cli.options import Device, Out, Overrides


def train(
    configs: Annotated[list[Path], typer.Argument(metavar="CONFIG", help="YAML files.")],
    overrides: Overrides = None,
    out: Out = Path("runs"),
    device: Device = "auto",
    fresh: Annotated[bool, typer.Option("--fresh", help="Train finished runs again.")] = False,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Also write TensorBoard event files.")
    ] = False,
) -> None:
    """Train configs and print their run folders.

    \b
    Example:
      regbench train configs/mnist_l2.yaml --set regularization.l2=10
    """
    folders: list[Path] = []
    try:
        folders = regbench.train(
            configs,
            set=overrides or (),
            out=out,
            device=device,
            fresh=fresh,
            tensorboard=tensorboard,
        )
    except regbench.TrainingError as error:
        folders = error.folders
        raise
    finally:
        for folder in folders:
            typer.echo(folder)
