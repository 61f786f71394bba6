"""What all pictures need."""

import warnings
from io import BytesIO

from matplotlib.figure import Figure

from regbench.core.wording import printable


def literal(text: str, most: int) -> str:
    """Matplotlib would read `$...$` as a formula."""
    text = printable(text if len(text) <= most else text[: most - 1] + "…")
    return text.replace("$", r"\$")


def to_png(figure: Figure) -> bytes:
    buffer = BytesIO()
    with warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes, which needs no alarm.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="png", pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
