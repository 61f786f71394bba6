"""What training hands back, and a run folder keeps."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from regbench.core.metrics import Outcome

Scores = dict[str, float | None]
Fact = Annotated[float | None, Field(exclude_if=lambda value: value is None)]
"""Written only for the members that have it."""


class MemberSummary(BaseModel):
    """A member's entry in summary.json. A part with no rows, or a diverged member's, is None."""

    seed: int
    fold: int | None
    status: Literal["ok", "diverged"]
    epochs: int
    kept_epoch: int | None = None
    stopped_by: str | None = None
    zero_weights: float | None = None
    weight_norms: Scores | None = None
    inputs_left: list[str] | list[int] | None = None
    """Where some inputs have no weight left: the others' names, or their positions."""
    effective_parameters: Fact = None
    alpha: Fact = None
    beta: Fact = None
    equivalent_l2: Fact = None
    log_evidence: Fact = None
    train: Scores | None = None
    val: Scores | None = None
    test: Scores | None = None

    @property
    def key(self) -> str:
        return f"seed{self.seed}" + ("" if self.fold is None else f"-fold{self.fold}")


@dataclass(frozen=True)
class MemberResult:
    summary: MemberSummary
    history: dict[str, np.ndarray]
    """A value per epoch under `train_loss`, `val_error`, ..."""
    tensors: dict[str, np.ndarray]
    """The kept weights and the preprocessing."""
    outcomes: dict[str, Outcome]
    """Under `val` and `test`. Where the epoch was picked on `val`, that one is cross-fitted."""


@dataclass(frozen=True)
class EpochReport:
    """How some members of a stack stand after an epoch."""

    members: list[int]
    """Their tickets, as the job gave them."""
    epoch: int
    scores: dict[str, np.ndarray]


Event = EpochReport | dict[int, MemberResult]
"""Progress, or finished members by ticket."""
