"""New data, read as a run's training data was."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import ValidationError
from torch import Tensor

from regbench.config.load import Overrides, load
from regbench.core.errors import InputError
from regbench.data import pictures
from regbench.data.arrays import as_inputs, read_array
from regbench.data.tables.encoding import Encoding
from regbench.data.tables.layout import place_names
from regbench.data.tables.table import read_table
from regbench.serving.ensemble import Ensemble


class NewRows(NamedTuple):
    x: np.ndarray
    labels: dict[str, list[str]]
    """Columns that tell the rows apart."""
    notes: tuple[str, ...] = ()


def read_inputs(
    data: Any,
    model: Ensemble,
    keep: Sequence[str] = (),
    overrides: Overrides = (),
) -> NewRows:
    shape = model.shape
    if isinstance(data, str | PathLike):
        data = Path(data)
        if not data.exists():
            raise InputError(f"there is no file or folder {data}; check the path")
    is_path = isinstance(data, Path)
    is_array = not is_path and not isinstance(data, pd.DataFrame)
    is_array |= is_path and data.suffix.lower() in (".npz", ".npy")
    are_pictures = is_path and (data.is_dir() or pictures.is_picture(data))
    if (keep or overrides) and (is_array or are_pictures):
        raise InputError("--keep and --set are for tables; leave them out")
    if is_array:
        x = read_array(data, "x") if is_path else _as_array(data)
        return NewRows(as_inputs(x, data.name if is_path else "the array", like=shape), {})
    if are_pictures != (len(shape) == 3):
        wanted = "a table" if are_pictures else "images"
        raise InputError(f"this model was trained on {wanted}; give it {wanted} or an array")
    return _pictures(data, model) if are_pictures else _table(data, model, keep, overrides)


def _as_array(data: Any) -> np.ndarray:
    try:
        return np.asarray(data.detach().cpu() if isinstance(data, Tensor) else data)
    except (ValueError, TypeError) as error:
        raise InputError(f"this is no array of rows ({error}); give all rows one length") from None


def _pictures(path: Path, model: Ensemble) -> NewRows:
    shape = model.shape
    files = list(
        filter(pictures.is_picture, pictures.files_under(path) if path.is_dir() else [path])
    )
    if not files:
        raise InputError(f"{path} has no images; check the path")
    if shape[0] not in (1, 3):
        raise InputError(f"this model takes {shape[0]} channels; give it an array")
    x = pictures.decode(files, np.empty((len(files), *shape), np.uint8))
    return NewRows(
        x if model.white == 255 else x * np.float32(model.white / 255),
        {"file": list(map(str, files))},
    )


def _table(data: Any, model: Ensemble, keep: Sequence[str], overrides: Overrides) -> NewRows:
    (request,) = load([{"data": {"source": "."}}], overrides)
    given = request.tree.value.keys() | request.config.data.model_fields_set
    if not given <= {"data", "source", "sheet", "decimal", "day_first", "missing"}:
        raise InputError("--set takes data.sheet, data.decimal, data.day_first and data.missing")
    try:
        if model.encoding:
            encoding = Encoding.model_validate_json(model.encoding)
        else:
            encoding = Encoding.of_numbers(model.inputs or place_names(model.shape[0]))
    except ValidationError:
        raise InputError("the run's record of its columns is damaged; train it again") from None
    table = read_table(data, encoding.reading(keep, request.config.data))
    kept = [table.column(name).as_words for name in keep]
    labels = {c.name: np.array(c.words, dtype=object)[c.cells].tolist() for c in kept}
    return NewRows(
        encoding.encode(table, unused=model.unused),
        labels,
        (*table.notes, *encoding.surprises(table)),
    )
