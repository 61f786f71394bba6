"""Numbers and users' names as text."""

from base64 import b64encode
from collections.abc import Sequence
from math import floor, log10
from typing import NamedTuple

from regbench.core.metrics import Metric
from regbench.core.wording import counted, listed

MISSING = "–"
PART_NAMES = {"train": "training", "val": "validation", "test": "test"}
_PNG = b"\x89PNG\r\n\x1a\n"


class Topic(NamedTuple):
    heading: str
    text: str
    rows: Sequence[Sequence[str]] = ()
    """The first has the columns' names."""


class Figures:
    """Writes a metric's values alike: shares in percent, the rest to the digits of `typical`."""

    def __init__(self, metric: Metric, typical: float | None) -> None:
        self.unit = "%" if metric.is_share else ""
        self._factor = 100 if metric.is_share else 1
        magnitude = floor(log10(abs(typical))) if typical else 0
        self._form = ".2f" if metric.is_share else f".{max(0, 3 - magnitude)}f"
        if not metric.is_share and not -3 <= magnitude <= 5:
            self._form = ".1e"

    def plain(self, value: float | None, sign: str = "") -> str:
        if value is None:
            return MISSING
        value *= self._factor
        return format(value, f"{sign}z{self._form if abs(value) < 1e7 else '.1e'}")

    def __call__(self, value: float | None) -> str:
        return MISSING if value is None else self.plain(value) + self.unit


def p_value(p: float | None) -> str:
    if p is None:
        return ""
    return "<.001" if p < 0.001 else "1" if p > 0.9995 else f"{p:.3f}".removeprefix("0")


def duplicates_note(counts: dict[str, int]) -> str:
    found = [counted(count, f"{PART_NAMES[part]} row") for part, count in counts.items() if count]
    if not found:
        return ""
    verb = "is" if sum(counts.values()) == 1 else "are"
    return f"{' and '.join(found)} {verb} among the training rows too, which can flatter the scores"


def selected_note(selected: dict[str, int], folds: int) -> str:
    if min(selected.values()) == folds:
        return listed(list(selected), most=20) + (" in every fold" if folds > 1 else "")
    return listed([f"{name} ({n} of {folds} folds)" for name, n in selected.items()], most=20)


def embedded(png: bytes) -> str | None:
    return f"data:image/png;base64,{b64encode(png).decode()}" if png.startswith(_PNG) else None
