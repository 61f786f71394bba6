"""Gaussian dropout."""

from typing import Any

from torch import Tensor

from regbench.core.draws import to_normal
from regbench.core.setup import Site
from regbench.regularizers.base import Effect, Members, across
from regbench.regularizers.dropout import Dropout


class GaussianDropout(Dropout):
    """Multiplies each unit by N(1, p/(1 − p)), which has the mean and the variance of dropout's
    mask. Srivastava et al. (2014), section 10."""

    @classmethod
    def effect(cls, members: Members[Any]) -> Effect:
        return Jitter(members)


class Jitter(Effect):
    def __init__(self, members: Members[GaussianDropout]) -> None:
        self._draws = members.draws
        rates = members.per_site(GaussianDropout.rate_at)
        self._sds = {site: (p / (1 - p)).sqrt() for site, p in rates.items()}

    def activations(self, values: Tensor, site: Site) -> Tensor:
        if site not in self._sds:
            return values
        normal = self._draws.per_row(f"gaussian_dropout {site}", values.shape[1:], to_normal)
        return values * self._draws.spread(normal).mul_(across(self._sds[site], values)).add_(1)
