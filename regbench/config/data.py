"""The `data` section of a config."""

from math import isclose
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from regbench.core.settings import Count, Positive, Rate, Settings, Share, Whole


class Data(Settings):
    main = "source"

    source: str
    split: tuple[Share, Share, Share] = (0.6, 0.2, 0.2)
    """Training, validation and test shares."""
    split_seed: Whole = 0
    folds: Annotated[Count, Field(ge=2)] | None = None
    train_size: Positive | None = None
    """A number of training rows, or up to 1 a share of them."""
    label_noise: Rate = 0.0
    standardize: bool = True

    @field_validator("split", mode="before")
    @classmethod
    def _three_shares(cls, value: Any) -> Any:
        if not isinstance(value, list | tuple) or len(value) != 3:
            raise ValueError("expected three shares (train, val, test), such as [0.6, 0.2, 0.2]")
        return value

    @field_validator("split")
    @classmethod
    def _shares_add_up(cls, shares: tuple[float, ...]) -> tuple[float, ...]:
        if not isclose(sum(shares), 1, abs_tol=1e-6):
            raise ValueError(f"the shares must add up to 1, got {sum(shares):g}")
        if not shares[0]:
            raise ValueError("the training share must be above 0")
        return shares

    @model_validator(mode="after")
    def _rows_are_whole(self) -> "Data":
        if self.train_size and self.train_size > 1 and not self.train_size.is_integer():
            raise ValueError(f"train_size is whole rows or a share up to 1, got {self.train_size}")
        return self
