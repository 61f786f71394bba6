"""What all pictures need."""

import warnings
from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regbench.core.wording import printable

PART_COLOURS = {"train": "C0", "val": "C1", "test": "C2"}


def literal(text: str, most: int) -> str:
    """Matplotlib would read `$...$` as a formula."""
    lines = (line if len(line) <= most else line[: most - 1] + "…" for line in text.split("\n")[:2])
    return "\n".join(map(printable, lines)).replace("$", r"\$")


def plain_style(panel: Axes) -> None:
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(alpha=0.25)


def to_png(figure: Figure) -> bytes:
    buffer = BytesIO()
    with warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes, which needs no alarm.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="png", pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
