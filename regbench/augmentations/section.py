"""The `augmentation` section of a config, which applies its methods in order."""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from regbench.augmentations.base import Augmentation, Geometric, Rows
from regbench.core.method import Section, discover, with_methods

AUGMENTATIONS = discover("regbench.augmentations", Augmentation)


@with_methods(AUGMENTATIONS)
class Augmentations(Section[Augmentation]):
    def apply(self, rows: Rows) -> None:
        methods = self.active
        if moves := [m.source_of(rows) for m in methods if isinstance(m, Geometric)]:
            rows.x = _resample(rows, reduce(torch.bmm, moves))
        for method in methods:
            if not isinstance(method, Geometric):
                method.apply(rows)


def _resample(rows: Rows, source_of: Tensor) -> Tensor:
    """Bilinear, with the background wherever the source lies outside the image."""
    height, width = rows.x.shape[2:]
    ys, xs = (torch.arange(side).to(rows.x) - (side - 1) / 2 for side in (height, width))
    pixels = torch.stack(
        [xs.repeat(height), ys.repeat_interleave(width), xs.new_ones(height * width)]
    )
    # grid_sample measures in half sides from the centre.
    to_grid = source_of[:, :2] * (2 / rows.sides[:, None])
    grid = (to_grid.flatten(0, 1) @ pixels).view(-1, 2, height, width).permute(0, 2, 3, 1)
    return F.grid_sample(rows.x.sub_(rows.background), grid, align_corners=False).add_(
        rows.background
    )
