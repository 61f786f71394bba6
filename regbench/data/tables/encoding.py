"""How a table's columns become a model's inputs. It is saved with the weights."""

from collections.abc import Iterator, Sequence, Set

import numpy as np
from pydantic import BaseModel, ConfigDict

from regbench.config.data import Data
from regbench.core.errors import InputError
from regbench.core.parallel import in_parallel
from regbench.core.wording import counted, listed
from regbench.data.dataset import spans
from regbench.data.tables import dates
from regbench.data.tables.cells import Dialect
from regbench.data.tables.column import Column, Kind
from regbench.data.tables.layout import Reading
from regbench.data.tables.table import Table

MAX_VALUES = 2_000_000_000


class Feature(BaseModel):
    """One column's inputs."""

    model_config = ConfigDict(frozen=True)

    column: str
    kind: Kind
    levels: tuple[str, ...] = ()
    """The categories that get an input, or a date's parts."""
    is_binary: bool = False
    """Then there are two categories, and one input says which."""
    flags_missing: bool = False
    day_first: bool | None = None

    @property
    def inputs(self) -> dict[str, bool]:
        """Their names, and whether each is an indicator."""
        if self.kind == "category":
            levels = self.levels[self.is_binary :]
            own = {f"{self.column}={level}": not self.is_binary for level in levels}
        else:
            names = [f"{self.column} {part}" for part in self.levels] or [self.column]
            own = dict.fromkeys(names, False)
        return own | ({f"{self.column} missing": True} if self.flags_missing else {})

    def encode(self, column: Column, checked: np.ndarray | bool) -> list[np.ndarray]:
        if self.kind == "category":
            codes, names = column.categories()
            places = {name: place for place, name in enumerate(names)}
            values = [codes == places.get(level, -2) for level in self.levels]
            if self.is_binary:
                values = [np.where(values[0] | values[1], values[1], np.nan)]
            return [*values, codes < 0] if self.flags_missing else values
        if column.dialect.day_first is None:
            column = column.assuming(day_first=self.day_first)
        numbers = column.values(self.kind, checked)
        values = dates.parts_of(numbers, self.levels) if self.levels else [numbers]
        return [*values, np.isnan(numbers)] if self.flags_missing else values


class Encoding(BaseModel):
    model_config = ConfigDict(frozen=True)

    features: tuple[Feature, ...]
    target: str | None = None
    header: tuple[str, ...] = ()
    """All the file's columns, if it did not name them itself."""
    dialect: Dialect = Dialect()

    @classmethod
    def of_numbers(cls, names: Sequence[str]) -> "Encoding":
        """For a model that was not trained on a file of this kind."""
        features = tuple(Feature(column=name, kind="number") for name in names)
        return cls(features=features, header=tuple(names))

    def reading(self, keep: Sequence[str], settings: Data) -> Reading:
        """For a table to predict on. `settings` may say more of how it is written."""
        without_target = tuple(name for name in self.header if name != self.target)
        missing = (*self.dialect.missing, *(settings.missing or ()))
        decimal = settings.decimal or self.dialect.decimal
        return Reading(
            names=tuple(feature.column for feature in self.features),
            headers=(self.header, without_target) if self.header else (),
            verbatim=(*keep, *(f.column for f in self.features if f.kind == "category")),
            sheet=settings.sheet,
            dialect=Dialect(decimal, settings.day_first, missing, self.dialect.match_case),
            may_lack_values=True,
        )

    def surprises(self, table: Table) -> Iterator[str]:
        for feature in self.features:
            if feature.kind == "category" and (column := table.find(feature.column)):
                codes, names = column.categories()
                is_new = ~np.isin(np.array(names, dtype=object), feature.levels)
                if (flags := np.append(is_new, False)[codes]).any():
                    yield (
                        f"'{column.name}' has a category that the model does not know in "
                        f"{counted(int(flags.sum()), 'row')}, such as "
                        f"'{column.text_at(int(flags.argmax()))[:40]}'"
                    )

    def encode(
        self, table: Table, checked: np.ndarray | bool = True, unused: Set[int] = frozenset()
    ) -> np.ndarray:
        """(rows, inputs), with NaN for a missing number. A column that gives only `unused` inputs
        is not read."""
        width = sum(len(feature.inputs) for feature in self.features)
        if len(table) * width > MAX_VALUES:
            raise InputError(
                f"{len(table):,} rows of {width:,} inputs are more than the limit of "
                f"{MAX_VALUES:,} values; put columns with many categories in data.ignore"
            )
        owners = [feature.column for feature in self.features for _ in feature.inputs]
        needed = dict.fromkeys(name for place, name in enumerate(owners) if place not in unused)
        if absent := [f"'{name}'" for name in needed if not table.find(name)]:
            raise InputError(
                f"{table.name} lacks {counted(len(absent), 'column')} that the model needs: "
                f"{listed(absent)}; add that, with empty cells where the value is unknown"
            )
        inputs, problems = [], []
        for feature in self.features:
            if feature.column not in needed:
                inputs += [np.full(len(table), np.nan)] * len(feature.inputs)
                continue
            try:
                inputs += feature.encode(table.column(feature.column), checked)
            except InputError as error:
                problems += error.problems
        if problems:
            raise InputError(*problems)
        x = np.empty((len(table), width))

        def fill(span: slice) -> None:
            np.stack([values[span] for values in inputs], axis=1, out=x[span])

        in_parallel(fill, spans(len(table), min(width, 16)))
        return x
