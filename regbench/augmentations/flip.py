"""Mirroring."""

from typing import Any

from torch import Tensor

from regbench.augmentations.base import Geometric, Rows, affine
from regbench.core.settings import Share


class Flip(Geometric):
    """Mirrors left to right with chance `horizontal`, and top to bottom with chance `vertical`."""

    main = "horizontal"
    order = -6

    horizontal: Share = 0.0
    vertical: Share = 0.0

    @classmethod
    def long_form(cls, value: Any) -> Any:
        if value in ("horizontal", "vertical"):
            return {value: 0.5}
        return super().long_form(0.5 if value is True else value)

    @property
    def intensity(self) -> float:
        return self.horizontal + self.vertical

    def source_of(self, rows: Rows) -> Tensor:
        across, down = rows.uniform(self.key, 2).unbind(1)
        return affine(
            rows.x, xx=1 - 2 * (across < self.horizontal), yy=1 - 2 * (down < self.vertical)
        )

    def moves_whole_pixels(self, height: int, width: int) -> bool:
        return True

    def changes_symbols(self) -> bool:
        return True
