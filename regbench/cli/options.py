"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Member = Annotated[
    str | None,
    typer.Option(metavar="SEED", help="One seed, or seed0-fold1, in place of all the members."),
]
Factory = Annotated[
    str | None, typer.Option(metavar="FILE:FUNCTION", help="The code of a custom model.")
]
