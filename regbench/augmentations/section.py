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
        if moves := [method for method in methods if isinstance(method, Geometric)]:
            rows.x = _resample(rows, moves)
        for method in methods:
            if not isinstance(method, Geometric):
                method.apply(rows)


def _resample(rows: Rows, moves: list[Geometric]) -> Tensor:
    """Bilinear, with the background wherever the source lies outside the image."""
    height, width = rows.x.shape[2:]
    ys, xs = (torch.arange(side).to(rows.x) - (side - 1) / 2 for side in (height, width))
    ones = xs.new_ones(height * width)
    pixels = torch.stack([xs.repeat(height), ys.repeat_interleave(width), ones])
    # grid_sample measures in half sides from the centre.
    unit = 2 / rows.sides[:, None]
    matrix = reduce(torch.bmm, (move.source_of(rows) for move in moves))[:, :2] * unit
    grid = (matrix.flatten(0, 1) @ pixels).view(-1, 2, height, width)
    for move in moves:
        if (displacement := move.displacement(rows)) is not None:
            grid.addcmul_(displacement, unit[..., None])
    ink = rows.x.sub_(rows.background)
    return F.grid_sample(ink, grid.permute(0, 2, 3, 1), align_corners=False).add_(rows.background)
