"""Translation."""

from torch import Tensor

from regbench.augmentations.base import Geometric, Rows, affine
from regbench.core.settings import Rate


class Shift(Geometric):
    """Moves an image along each axis by a uniform distance within ± `share` of that side."""

    main = "share"
    order = -2

    share: Rate

    def source_of(self, rows: Rows) -> Tensor:
        return affine(rows.x, move=-self.share * rows.sides * rows.symmetric(self.key, 2))
