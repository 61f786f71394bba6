"""Zooming."""

from torch import Tensor

from regbench.augmentations.base import Geometric, Rows, affine
from regbench.core.settings import Rate


class Scale(Geometric):
    """Zooms about the centre by a uniform factor within 1 ± `share`."""

    main = "share"
    order = -3

    share: Rate

    def source_of(self, rows: Rows) -> Tensor:
        inverse = 1 / (1 + self.share * rows.symmetric(self.key))
        return affine(rows.x, xx=inverse, yy=inverse)
