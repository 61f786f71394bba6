"""Errors and asides, on standard error."""

import typer

from regbench.core.wording import printable


def say(kind: str, message: str) -> None:
    colour = {"error": "red", "next": "green", "winner": "green"}.get(kind, "yellow")
    typer.echo(f"{typer.style(f'{kind}:', fg=colour, bold=True)} {printable(message)}", err=True)
