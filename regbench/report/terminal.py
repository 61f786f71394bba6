"""Consoles and tables that show users' text as text."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from regbench.core.wording import printable


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def table(headers: Sequence[str], right: Sequence[int] = (), wrap: Sequence[int] = (0,)) -> Table:
    """Columns in `wrap` fold onto more lines when space runs out; nothing is cut."""
    grid = Table(box=None, pad_edge=False, header_style="bold", show_header=any(headers))
    for index, header in enumerate(headers):
        justify = "right" if index in right else "left"
        grid.add_column(cell(header), justify=justify, overflow="fold", no_wrap=index not in wrap)  # type: ignore[arg-type]
    return grid


def cell(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)
