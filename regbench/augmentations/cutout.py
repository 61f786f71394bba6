"""Cutout."""

from regbench.augmentations.base import ImageAugmentation, Rows
from regbench.core.settings import Share


class Cutout(ImageAugmentation):
    """With chance p, paints the background over a box whose sides are `size` of the image's.

    DeVries and Taylor (2017): the centre is uniform, so the box may hang over an edge.
    """

    main = "size"
    order = 1

    size: Share
    p: Share = 1.0

    @property
    def intensity(self) -> float:
        return self.size * self.p

    def apply(self, rows: Rows) -> None:
        size = self.size * (rows.uniform(f"{self.key} chance") < self.p).to(rows.x.dtype)
        rows.x.lerp_(rows.background, rows.boxes(self.key, size))
