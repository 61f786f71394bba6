"""Dropout."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor

from regbench.core.draws import LEVELS
from regbench.core.settings import PerLayer, Rate, at_layer, largest
from regbench.core.setup import Setup, Site
from regbench.regularizers.base import Effect, Members, Regularizer, across, check_layers


class Dropout(Regularizer):
    """Zeroes each unit with chance p and scales the rest by 1/(1 − p).

    Srivastava et al. (2014), whose p is the chance to keep.
    """

    main = "hidden"
    other_keys = ("keep",)

    input: Rate = 0.0
    hidden: PerLayer[Rate] = 0.0

    @classmethod
    def long_form(cls, value: Any) -> Any:
        value = super().long_form(value)
        if isinstance(value, dict) and "keep" in value:
            value = dict(value)
            keep = value.pop("keep")
            if "hidden" in value:
                raise ValueError("give `keep` or `hidden`, not both")
            shares = keep if isinstance(keep, list) else [keep]
            if not all(type(share) in (int, float) and 0 < share <= 1 for share in shares):
                raise ValueError(f"expected 0 < keep <= 1, got {keep}")
            rates = [round(1 - share, 12) for share in shares]
            value["hidden"] = rates if isinstance(keep, list) else rates[0]
        return value

    @property
    def intensity(self) -> float:
        return self.input + largest(self.hidden)

    def rate_at(self, site: Site) -> float:
        return self.input if site.kind == "input" else at_layer(self.hidden, site.index)

    def problems(self, setup: Setup) -> Iterator[str]:
        layers = setup.layout.count("hidden")
        if largest(self.hidden) and not layers:
            yield "the model has no hidden layer; write `{input: p}` to drop inputs"
        else:
            yield from check_layers(self.hidden, layers, "hidden layers")

    @classmethod
    def effect(cls, members: Members["Dropout"]) -> Effect:
        return Mask(members)


class Mask(Effect):
    def __init__(self, members: Members[Dropout]) -> None:
        self._draws = members.draws
        self._sites = {}
        for site in members.layout.sites:
            rates = members.values(lambda dropout, _: dropout.rate_at(site))  # noqa: B023
            if rates is not None:
                self._sites[site] = (rates * LEVELS - LEVELS / 2, 1 / (1 - rates))

    def activations(self, values: Tensor, site: Site) -> Tensor:
        if site not in self._sites:
            return values
        lowest_kept, scale = self._sites[site]
        levels = self._draws.spread(self._draws.per_row(f"dropout {site}", values.shape[1:]))
        return values * levels.ge_(across(lowest_kept, values)).mul_(across(scale, values))
