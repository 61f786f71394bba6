"""Mixup."""

from regbench.augmentations.base import Mixing, Rows


class Mixup(Mixing):
    """Blends each row and its target with another's, in shares λ ~ Beta(α, α) and 1 − λ.

    Zhang et al. (2018), with a λ for each row.
    """

    order = 4

    def apply(self, rows: Rows) -> None:
        share = self.partners_share(rows)
        rows.x.lerp_(rows.partners(rows.x, 1), share.view(-1, *[1] * (rows.x.dim() - 1)))
        rows.y.lerp_(rows.partners(rows.y, 1), share[:, None])
