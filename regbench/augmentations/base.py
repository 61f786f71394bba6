"""The ways in which an augmentation can change training rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from regbench.core.draws import EpochDraws, to_normal, to_uniform
from regbench.core.method import Method
from regbench.core.setup import Setup


@dataclass
class Rows:
    """Whole batches of training rows, not yet standardised, with a source of draws per row."""

    x: Tensor
    """(rows, columns), or (rows, channels, height, width) between 0 and 1."""
    y: Tensor
    """(rows, outputs): class probabilities, or the number."""
    background: Tensor
    """Per channel, the colour around the images."""
    spread: Tensor
    """The unit of noise: each column's standard deviation, or 1 for images."""
    steps: int
    batch: int
    draws: EpochDraws

    def uniform(self, purpose: str, *shape: int) -> Tensor:
        """(rows, *shape) in (0, 1)."""
        return to_uniform(self._levels(purpose, shape))

    def symmetric(self, purpose: str, *shape: int) -> Tensor:
        """(rows, *shape) in (-1, 1)."""
        return 2 * self.uniform(purpose, *shape) - 1

    def normal(self, purpose: str, *shape: int) -> Tensor:
        return to_normal(self._levels(purpose, shape))

    @property
    def sides(self) -> Tensor:
        """An image's width and height."""
        return self.x.new_tensor([self.x.shape[3], self.x.shape[2]])

    def _levels(self, purpose: str, shape: tuple[int, ...]) -> Tensor:
        levels = self.draws.take(f"augment {purpose}", self.steps, (self.batch, *shape))
        return levels.flatten(0, 2).to(self.x.dtype)


class Augmentation(Method):
    def apply(self, rows: Rows) -> None:
        """Change the rows; their tensors may be overwritten."""
        raise NotImplementedError


class ImageAugmentation(Augmentation):
    def problems(self, setup: Setup) -> Iterator[str]:
        if not setup.has_images:
            yield "this acts on images, but the data is a table; remove it"


class Geometric(ImageAugmentation):
    """Moves pixels. All of a config's geometric methods compose into one resampling."""

    order = -1

    def source_of(self, rows: Rows) -> Tensor:
        """(rows, 3, 3): where each output pixel (x, y, 1) comes from, in pixels from the centre."""
        raise NotImplementedError

    def changes_symbols(self) -> bool:
        """Whether it can turn a digit or a letter into another, or into none."""
        return False

    def cautions(self, setup: Setup) -> Iterator[str]:
        if setup.upright and self.changes_symbols():
            yield "on digits or letters this changes the label (a 6 becomes a 9, a 2 no digit)"


def affine(
    like: Tensor,
    xx: Tensor | float = 1.0,
    xy: Tensor | float = 0.0,
    yx: Tensor | float = 0.0,
    yy: Tensor | float = 1.0,
    move: Tensor | float = 0.0,
) -> Tensor:
    """A matrix for each row of `like`, from entries of shape (rows,) and a move of (rows, 2)."""
    matrix = torch.eye(3, dtype=like.dtype, device=like.device).repeat(len(like), 1, 1)
    matrix[:, 0, 0], matrix[:, 0, 1], matrix[:, 1, 0], matrix[:, 1, 1] = xx, xy, yx, yy
    matrix[:, :2, 2] = move
    return matrix
