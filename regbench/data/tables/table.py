"""A table of named columns, from any format."""

import zlib
from collections import Counter
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

import pandas as pd

from regbench.core.errors import InputError
from regbench.core.extras import require
from regbench.core.parallel import in_parallel
from regbench.core.text import folded, tidy
from regbench.core.wording import listed
from regbench.data.tables import workbook
from regbench.data.tables.column import Column
from regbench.data.tables.delimited import read_delimited, too_long
from regbench.data.tables.layout import Layout, Raw, Reading, check_is_a_table, place_names
from regbench.data.tables.margins import rows_of_data


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: list[Column]
    has_header: bool
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        loosely = {_loose(column.name): column for column in reversed(self.columns)}
        return loosely | {column.name: column for column in self.columns}

    def find(self, name: str) -> Column | None:
        """By its name, whatever the spaces and the letter case."""
        return self._by_name.get(name) or self._by_name.get(_loose(name))

    def column(self, name: str) -> Column:
        """By its name, or by its position from 1."""
        if column := self.find(name):
            return column
        if name.isdecimal() and 1 <= int(name) <= len(self.columns):
            return self.columns[int(name) - 1]
        names = [column.name for column in self.columns]
        advice = f"it has {listed(names, most=12)}"
        if not self.has_header:
            advice = f"with no header, {advice}, unless data.columns names them"
        elif close := get_close_matches(_loose(name), map(_loose, names), n=1):
            advice = f"did you mean '{self._by_name[close[0]].name}'?"
        raise InputError(f"{self.name} has no column '{name}'; {advice}")


def _loose(name: str) -> str:
    return folded(name.replace("_", " "))


def read_table(source: Path | pd.DataFrame, reading: Reading) -> Table:
    """Without empty rows, the empty columns that have no name, and any notes below the data."""
    name = source.name if isinstance(source, Path) else "the data frame"
    raw = _read_file(source, reading) if isinstance(source, Path) else _of_frame(source)
    if not raw.columns or not len(raw.columns[0]):
        raise InputError(f"{name} has no rows of data; is this the right file?")
    dialect = replace(reading.dialect, decimal=reading.dialect.decimal or raw.decimal)
    lines = range(raw.layout.start + 1, raw.layout.start + 1 + len(raw.columns[0]))
    header = raw.layout.header or []
    names = header + [""] * len(raw.columns)
    columns = in_parallel(
        lambda place: Column.of(names[place], raw.columns[place], lines, name, dialect),
        range(len(raw.columns)),
        run=1 if len(lines) > 100_000 else len(raw.columns),
    )
    notes: tuple[str, ...] = ()
    if not raw.is_exact:
        kept, notes = rows_of_data(columns, reading.may_lack_values)
        if not kept.any():
            raise InputError(f"{name} has no rows of data; is this the right file?")
        if not kept.all():
            columns = [column.of_rows(kept) for column in columns]
        _check_lengths(columns, raw)
    has_header = bool(raw.layout.found if reading.headers else header)
    return Table(name, _named(columns, raw.layout, reading), has_header, notes)


def _read_file(path: Path, reading: Reading) -> Raw:
    check_is_a_table(path)
    if reading.sheet and path.suffix.lower() not in workbook.SUFFIXES:
        raise InputError(f"{path.name} is no workbook and has no sheets; remove `sheet`")
    try:
        if path.suffix.lower() in workbook.SUFFIXES:
            return workbook.read_workbook(path, reading)
        if path.suffix.lower() in (".parquet", ".pq"):
            require("parquet", "reading Parquet", "pyarrow")
            return _of_frame(pd.read_parquet(path))
        return read_delimited(path, reading)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(f"{path.name} mixes text encodings; save it again as UTF-8") from None
    except (OSError, EOFError, ValueError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise InputError(f"cannot read {path}: {cause}; check the file, or save it again") from None


def _of_frame(frame: pd.DataFrame) -> Raw:
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    header = [tidy(str(name)) for name in frame.columns]
    return Raw(Layout(0, header, 0), [values for _, values in frame.items()], None, is_exact=True)


def _check_lengths(columns: list[Column], raw: Raw) -> None:
    """A cell too many or too few would move all that follow it under other names."""
    last = max((place for place, column in enumerate(columns) if column.name), default=None)
    if last is None and not raw.layout.header:
        # With no header, the columns that hardly any row reaches are beyond the last.
        places = reversed(range(len(columns)))
        last = next((p for p in places if columns[p].is_blank(slice(None)).mean() < 0.95), 0)
    elif last is not None and len(raw.layout.header or ()) > last + 1:
        return
    for place, column in enumerate(columns):
        if last is not None and place > last and not (flags := column.is_blank(slice(None))).all():
            raise too_long(column.source, column.lines[int(flags.argmin())], place + 1, last + 1)
    if not raw.has_empty_cells and (short := columns[last or 0].is_blank(slice(None))).any():
        raise InputError(
            f"{columns[0].source}, row {columns[0].lines[int(short.argmax())]}: a cell is missing, "
            "and spaces do not show which; write ? in its place"
        )


def _named(columns: list[Column], layout: Layout, reading: Reading) -> list[Column]:
    used = [column for column in columns if column.name or not column.is_blank(slice(None)).all()]
    names = [column.name for column in used]
    if reading.headers and not layout.found:
        # An empty column may be one that the names count.
        options = [(c, h) for h in reading.headers for c in (used, columns) if len(c) == len(h)]
        if not options:
            raise InputError(
                f"{used[0].source} has {len(used)} columns and no header that names them, but "
                f"{len(reading.headers[0])} are expected: {listed(reading.headers[0], most=12)}"
            )
        used, names = options[0][0], list(options[0][1])
    seen: Counter[str] = Counter()
    named = []
    for column, name, fallback in zip(used, names, place_names(len(used)), strict=True):
        name = name or (fallback.replace("column", "unnamed ") if layout.header else fallback)
        seen[name] += 1
        if seen[name] > 1 and folded(name) in map(folded, reading.names):
            raise InputError(f"{column.source} has two columns named '{name}'; rename one")
        named.append(replace(column, name=name if seen[name] == 1 else f"{name} ({seen[name]})"))
    return named
