"""Finding the runs that differ in only one or two numbers, and so form a curve or a grid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from regbench.core.grouping import group_by
from regbench.core.wording import compact, setting
from regbench.store.summary import Summary

_CAN_BE_OFF = ("regularization.", "augmentation.", "early_stopping.", "data.select")
_DROPOUT = "regularization.dropout"
_LESS_IS_SIMPLER = ("model.", "data.select", "training.epochs")


@dataclass(frozen=True)
class Axis:
    key: str
    values: list[Any]
    """Rising, with None for a method that is off at its weak end."""
    direction: int
    """1 if later values are more regularized, -1 if earlier ones are, 0 if neither."""

    @property
    def name(self) -> str:
        return setting(self.key, 0).removesuffix("=0")

    @property
    def sizes(self) -> list[float | None]:
        return [sum(value) if isinstance(value, tuple) else value for value in self.values]

    @property
    def labels(self) -> list[str]:
        return [compact(value).strip("[]") for value in self.values]


@dataclass(frozen=True)
class Family:
    name: str
    axes: list[Axis]
    runs: dict[tuple[int, ...], Summary]
    """By their places on the axes."""


def families(summaries: Sequence[Summary]) -> list[Family]:
    """All the runs as one; or else those of each config and variant."""
    if whole := _family("", summaries):
        return [whole]
    alike = group_by(summaries, lambda run: (run.name, _variant(run)))
    is_one_config = len({name for name, _ in alike}) == 1
    found = (
        _family(variant if is_one_config else f"{name} {variant}".strip(), runs)
        for (name, variant), runs in alike.items()
    )
    return [family for family in found if family]


def _variant(run: Summary) -> str:
    """With any swept values that are words."""
    words = run.label.split()
    is_word = (word.partition("=")[2] for word in words)
    return " ".join(
        word
        for word, value in zip(words, is_word, strict=True)
        if value != "off" and not any(map(str.isdigit, value))
    )


def _family(name: str, runs: Sequence[Summary]) -> Family | None:
    leaves = [dict(_leaves(run.settings)) for run in runs]
    if any(key.startswith(f"{_DROPOUT}.") for own in leaves for key in own):
        leaves = [{f"{k}.hidden" if k == _DROPOUT else k: v for k, v in o.items()} for o in leaves]
    keys = dict.fromkeys(key for own in leaves for key in own)
    keys = {k: None for k in keys if any(own.get(k) != leaves[0].get(k) for own in leaves)}
    if len(runs) < 3 or not 1 <= len(keys) <= 2:
        return None
    axes = [axis for key in keys if (axis := _axis(key, [own.get(key) for own in leaves], runs))]
    if len(axes) < len(keys):
        return None
    axes.sort(key=lambda axis: -len(axis.values))
    placed = {
        tuple(axis.values.index(own.get(axis.key)) for axis in axes): run
        for own, run in zip(leaves, runs, strict=True)
    }
    is_a_grid = len(placed) > 0.75 * prod(len(axis.values) for axis in axes)
    return Family(name, axes, dict(sorted(placed.items()))) if is_a_grid else None


def _leaves(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, tuple(value) if isinstance(value, list) else value


def _axis(key: str, values: list[Any], runs: Sequence[Summary]) -> Axis | None:
    def size(value: Any) -> float | None:
        numbers = value if isinstance(value, tuple) else (value,)
        return sum(numbers) if all(type(number) in (int, float) for number in numbers) else None

    known = {value: size(value) for value in values if value is not None}
    can_be_off = key.startswith(_CAN_BE_OFF)
    if None in known.values() or (None in values and not can_be_off) or key == "data.split":
        return None
    mixes_units = key == "data.train_size" and min(known) <= 1 < max(known)
    if key == "data.split_seed" or mixes_units:
        return None
    ordered = sorted(known, key=lambda value: known[value] or 0)
    direction = -key.startswith(_LESS_IS_SIMPLER)
    method = ".".join(key.split(".")[:2])
    if any(method in run.methods for run in runs):
        first, last = (runs[values.index(v)].methods[method] for v in (ordered[0], ordered[-1]))
        direction = -1 if last < first else 1
    if None in values:
        ordered.insert(0 if direction > 0 else len(ordered), None)
    return Axis(key, ordered, direction)
