"""`regbench schema`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from regbench.core.errors import InputError
from regbench.core.files import write_output


def schema(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to write it.")
    ] = None,
) -> None:
    """Write the JSON Schema of configs, for an editor.

    \b
    Example:
      regbench schema -o regbench.schema.json
    """
    if output and output.is_file() and output.suffix.lower() != ".json":
        raise InputError(f"-o would overwrite {output}; choose a name that ends in .json")
    from regbench.config.json_schema import config_schema

    write_output(output, f"{json.dumps(config_schema(), indent=1)}\n".encode())
