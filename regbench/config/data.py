"""The `data` section of a config."""

from math import isclose
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from regbench.core.settings import (
    Count,
    NonNegative,
    OneOrMore,
    Positive,
    Rate,
    Settings,
    Share,
    Whole,
)
from regbench.core.setup import Task

GENERATED_SETS = ("price_curve", "triangle_wave", "two_classes")
NAMED_SETS = (
    *GENERATED_SETS,
    *("mnist_5k", "digits", "breast_cancer", "wine", "diabetes"),
    *("mnist", "fashion_mnist", "kmnist", "cifar10", "cifar100", "svhn"),
)
"""Any other `source` is a path."""
MAX_IMAGE_SIDE, MAX_FOLDS = 1024, 1000

Names = OneOrMore[str]


class Split(Settings):
    main = "shares"

    shares: tuple[Share, Share, Share] = (0.6, 0.2, 0.2)
    """Of the training, validation and test parts, where the data does not bring its own."""
    column: str | None = None
    group: str | None = None
    time: str | None = None

    @field_validator("shares", mode="before")
    @classmethod
    def _three_shares(cls, value: Any) -> Any:
        if not isinstance(value, list | tuple) or len(value) != 3:
            raise ValueError(
                "expected three shares (train, val, test), such as [0.6, 0.2, 0.2], or one of "
                "{column: NAME}, {group: NAME} and {time: NAME}"
            )
        return value

    @field_validator("shares")
    @classmethod
    def _shares_add_up(cls, shares: tuple[float, ...]) -> tuple[float, ...]:
        if not isclose(sum(shares), 1, abs_tol=1e-6):
            raise ValueError(f"the shares must add up to 1, got {sum(shares):g}")
        if not shares[0]:
            raise ValueError("the training share must be above 0")
        return shares

    @model_validator(mode="after")
    def _is_one_kind(self) -> "Split":
        if self.time and (self.group or self.column):
            raise ValueError("`time` goes with neither `group` nor `column`; keep one")
        if self.column and self.shares != type(self).model_fields["shares"].default:
            raise ValueError("`column` gives every row its part, so remove the shares")
        return self

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.column, self.group, self.time) if name]


class Selection(Settings):
    main = "k"

    k: Count
    method: Literal["forward", "best_subset", "lasso"] = "forward"


class Data(Settings):
    main = "source"

    source: Annotated[str, Field(min_length=1)]
    target: str | None = None
    task: Task | None = None
    features: Annotated[Names, Field(min_length=1)] | None = None
    ignore: Names | None = None
    categories: Names | None = None
    """Columns that are categories, whatever their cells look like."""
    columns: Names | None = None
    """The names, for a file with no header."""
    sheet: str | None = None
    missing: Names | None = None
    """Further marks of a missing value."""
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    match_case: bool | None = None
    image_size: (
        Annotated[
            OneOrMore[Annotated[Count, Field(le=MAX_IMAGE_SIDE)]], Field(min_length=1, max_length=2)
        ]
        | None
    ) = None
    rows: Annotated[Count, Field(ge=3, le=10_000_000)] | None = None
    noise: Annotated[NonNegative, Field(le=1e6)] | None = None
    split: Split = Split()
    split_seed: Whole = 0
    folds: Annotated[Count, Field(ge=2, le=MAX_FOLDS)] | None = None
    train_size: Positive | None = None
    """A number of training rows, or up to 1 a share of them."""
    label_noise: Rate = 0.0
    standardize: bool = True
    select: Selection | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> "Data":
        if self.train_size and self.train_size > 1 and not self.train_size.is_integer():
            raise ValueError(f"train_size is whole rows or a share up to 1, got {self.train_size}")
        if self.source == "two_classes" and (self.noise or 0) > 0.5:
            raise ValueError("here `noise` is the share of outliers; give at most 0.5")
        if self.folds and self.split.time:
            raise ValueError("folds would train on the future of a time split; remove `folds`")
        return self

    @property
    def reading(self) -> "Data":
        """Without what acts only after the source is read."""
        later: tuple[str, ...] = (
            "features",
            "ignore",
            "split_seed",
            "folds",
            "train_size",
            "label_noise",
        )
        later += ("standardize", "select")
        fields = type(self).model_fields
        return self.model_copy(update={k: fields[k].default for k in later})
