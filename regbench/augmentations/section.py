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
    # grid_sample measures in half sides from the centre.
    unit = 2 / rows.sides[:, None]
    matrix = reduce(torch.bmm, (move.source_of(rows) for move in moves))[:, :2] * unit
    per_x, per_y, centre = matrix[..., None, None].unbind(2)
    ys, xs = (torch.arange(side).to(rows.x).sub_((side - 1) / 2) for side in (height, width))
    grid = per_x * xs + centre.addcmul(per_y, ys[:, None])
    for move in moves:
        if (displacement := move.displacement(rows)) is not None:
            grid.addcmul_(displacement, unit[..., None])
    is_exact = all(move.moves_whole_pixels(height, width) for move in moves)
    ink, mode = rows.x.sub_(rows.background), "nearest" if is_exact else "bilinear"
    moved = F.grid_sample(ink, grid.permute(0, 2, 3, 1), mode, align_corners=False)
    return moved.add_(rows.background)
