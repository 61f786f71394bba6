"""One column of a table, read as numbers, dates or categories."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from regbench.core.errors import InputError
from regbench.core.text import NARROW, folded, tidy
from regbench.data.tables import dates
from regbench.data.tables.cells import MISSING, NO_NUMBER, TRUTH, Dialect, as_text, readings

Kind = Literal["number", "boolean", "date", "category"]
FEW_VALUES = 12
"""So many different whole numbers can be the names of classes."""
_LARGEST = 1e100
PADDED = re.compile(r"0[0-9]+")
_MEASURE = re.compile(r"[<>≤≥~≈]?=? ?[-+]?[0-9][0-9.,]* ?[a-zµμ°/²³]{0,6}")
"""A number, perhaps with a bound or a unit."""
_QUOTED = re.compile(r"""="(.*)"|'([-+]?[0-9][0-9.,]*)""")
_NEEDLESS_END = re.compile(r"(-?[0-9]+)[.,]0{1,2}|(.*\w)\.")


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: np.ndarray
    """Float64 numbers; or, if there are `words`, indices into them."""
    words: list[str] | None
    lines: np.ndarray | range
    """Each row's number in the file."""
    source: str
    dialect: Dialect

    @classmethod
    def of(cls, name: str, values: Any, lines: Any, source: str, dialect: Dialect) -> "Column":
        """From a Series or an array. Floats would round a long identifier."""
        values = pd.Series(values, copy=False)
        values = values.dt.total_seconds() if values.dtype.kind == "m" else values
        kind = values.dtype.kind
        if kind == "f" or (
            kind in "iu"
            and values.notna().any()
            and not max(values.max(), -int(values.min())) > 2**53
        ):
            return cls(name, values.to_numpy(float, na_value=np.nan), None, lines, source, dialect)
        try:
            codes, distinct = pd.factorize(values)
        except (TypeError, NotImplementedError):
            codes, distinct = pd.factorize(values.map(str))
        words = [_unquoted(tidy(as_text(value))) for value in distinct]
        # A missing value has the code -1.
        codes[codes < 0] = len(words)
        return cls(name, codes, [*words, ""], lines, source, dialect)

    def of_rows(self, rows: np.ndarray) -> "Column":
        return replace(self, cells=self.cells[rows], lines=np.asarray(self.lines)[rows])

    def assuming(self, **dialect: Any) -> "Column":
        return replace(self, dialect=replace(self.dialect, **dialect))

    @cached_property
    def as_words(self) -> "Column":
        if self.words is not None:
            return self
        codes, distinct = pd.factorize(self.cells, use_na_sentinel=False)
        return replace(self, cells=codes, words=list(map(as_text, distinct))).assuming(decimal=".")

    def text_at(self, row: int) -> str:
        return as_text(self.cells[row]) if self.words is None else self.words[self.cells[row]]

    def is_blank(self, rows: np.ndarray | slice) -> np.ndarray:
        if self.words is None:
            return np.isnan(self.cells[rows])
        return np.array([not word for word in self.words])[self.cells[rows]]

    def problem(self, flags: np.ndarray, cause: str, remedy: str) -> InputError:
        """Names the first of the flagged rows."""
        row, others = int(flags.argmax()), np.count_nonzero(flags) - 1
        text = self.text_at(row)
        found = f"has '{text[:40]}'" if text else "is empty"
        more = f" (and {others:,} more)" if others else ""
        return InputError(
            f"{self.source}, row {self.lines[row]}{more}: '{self.name}' {found}, {cause}; {remedy}"
        )

    def kind(self, rows: np.ndarray) -> Kind:
        """As those rows show it. Numbers with a few stray words are numbers, and so an error."""
        if self.words is None:
            return "number"
        counts = np.bincount(self.cells[rows], minlength=len(self.words)) * ~self._is_gap
        if not counts.any():
            return "category"
        is_number = ~np.isnan(self._readings).all(axis=1)
        if not counts[~is_number].any():
            return "number"
        used = {self._folded[word] for word in np.flatnonzero(counts)}
        # N and F are more likely the names of two things than two ways to say no.
        if used <= TRUTH.keys() and not (used & {"t", "f"} and used & {"y", "n"}):
            return "boolean"
        are_codes = len(used) <= FEW_VALUES and any(map(PADDED.fullmatch, used))
        if not are_codes and _is_mostly(counts, is_number):
            return "number"
        if _is_mostly(counts, self._is_date):
            return "date"
        measures = [bool(_MEASURE.fullmatch(word)) for word in self._folded]
        are_measures = len(used) > FEW_VALUES and counts[measures].sum() >= 0.9 * counts.sum()
        return "number" if are_measures else "category"

    def values(self, kind: Kind, checked: np.ndarray | bool = True) -> np.ndarray:
        """Numbers, 0 and 1, or days; NaN where missing. Only a `checked` row can be an error."""
        if self.words is None and kind == "number":
            values = self.cells
            if self.is_complete:
                return values
            if marks := [readings(mark)[0] for mark in self.dialect.missing]:
                values = np.where(np.isin(values, marks), np.nan, values)
        elif self.words is None:
            return self.as_words.values(kind, checked)
        else:
            read = {"number": self._numbers, "boolean": self._truths, "date": self._days}[kind]
            meanings = np.where(self._is_gap, np.nan, read())
            if (stray := (np.isnan(meanings) & ~self._is_gap)[self.cells] & checked).any():
                raise self.problem(
                    stray,
                    f"which is no {'yes or no' if kind == 'boolean' else kind}",
                    "correct it, list it in data.missing, or put the column in data.categories "
                    "or data.ignore",
                )
            values = meanings[self.cells]
        if (huge := (values > _LARGEST) | (values < -_LARGEST)).any():
            if (huge & checked).any():
                remedy = "correct it, or list it in data.missing"
                raise self.problem(huge & checked, "which is too large to compute with", remedy)
            values = np.where(huge, np.nan, values)
        return values

    @cached_property
    def is_complete(self) -> bool:
        """Sound numbers, with none missing, as most of a large table's columns are."""
        if self.words is not None or self.dialect.missing:
            return False
        return bool(np.einsum("i,i->", self.cells, self.cells) < _LARGEST)

    @cached_property
    def keys(self) -> list[str | None]:
        """For each word, the category that it names, or None if it is missing."""
        assert self.words is not None
        marks = MISSING | set(map(folded, self.dialect.missing))
        texts = self.words if self.dialect.match_case else self._folded
        return [
            None if low in marks else _bare(text)
            for text, low in zip(texts, self._folded, strict=True)
        ]

    def categories(self) -> tuple[np.ndarray, list[str]]:
        """Each row's place among the sorted keys, or -1; and those keys."""
        column = self.as_words
        # A spreadsheet drops the zero of 02139.
        keys = [key.lstrip("0") or "0" if key and key.isdecimal() else key for key in column.keys]
        names = sorted({key for key in keys if key is not None})
        places = {key: place for place, key in enumerate(names)}
        return np.array([places.get(key, -1) for key in keys])[column.cells], names  # type: ignore[arg-type]

    @cached_property
    def day_first(self) -> bool | None:
        """What the dates themselves show counts before what was assumed."""
        shown, doubtful = dates.order_of(self.words or (), self.dialect.day_first)
        order = self.dialect.day_first if shown is None else shown
        if order is None and doubtful and self.words:
            raise self.problem(
                self.cells == self.words.index(doubtful),
                "which may have the day or the month first",
                "set data.day_first to true or false, or write dates as 2024-12-31",
            )
        return order

    @cached_property
    def _folded(self) -> list[str]:
        return [word.translate(NARROW).casefold() for word in self.words or ()]

    @cached_property
    def _is_gap(self) -> np.ndarray:
        pairs = zip(self.keys, self._folded, strict=True)
        is_marked = np.array([key is None or low in NO_NUMBER for key, low in pairs])
        marks = [readings(mark)[0] for mark in self.dialect.missing]
        return is_marked | np.isin(self._readings, marks).any(axis=1)

    @cached_property
    def _readings(self) -> np.ndarray:
        return np.array([readings(word) for word in self.words or ()]).reshape(-1, 2)

    @cached_property
    def _is_date(self) -> np.ndarray:
        return np.array([dates.is_date(word) for word in self.words or ()])

    def _numbers(self) -> np.ndarray:
        point, comma = self._readings.T
        has_point, has_comma = ~np.isnan(point), ~np.isnan(comma)
        only = {".": has_point & ~has_comma, ",": has_comma & ~has_point}
        shown = [mark for mark, flags in only.items() if flags[self.cells].any()]
        mark = self.dialect.decimal or (shown[0] if len(shown) == 1 else None)
        if (doubtful := (has_point & has_comma & (point != comma))[self.cells]).any():
            if mark is None:
                raise self.problem(
                    doubtful,
                    "which may hold a decimal mark or a thousands separator",
                    'set data.decimal to "." or ","',
                )
            if (contrary := only["," if mark == "." else "."][self.cells]).any():
                cause = f"though the decimal mark is '{mark}'"
                raise self.problem(contrary, cause, "correct it, or set data.decimal")
        numbers = np.asarray(np.where(has_comma & (~has_point | (mark == ",")), comma, point))
        is_percent = np.array(["%" in word for word in self.words or ()])
        if is_percent.any() and (bare := (~is_percent & (np.abs(numbers) > 1))[self.cells]).any():
            raise self.problem(bare, "among percentages", "write all with % or all without")
        return numbers

    def _truths(self) -> np.ndarray:
        return np.array([TRUTH.get((key or "").casefold(), np.nan) for key in self.keys])

    def _days(self) -> np.ndarray:
        return dates.to_days(self.words or (), self.day_first)


def _unquoted(word: str) -> str:
    """Without the marks that make a spreadsheet keep digits as text."""
    match = _QUOTED.fullmatch(word) if word[:1] in "='" else None
    return word if match is None else match[1] or match[2] or ""


def _bare(word: str) -> str:
    """`2.0` names the same category as `2`, and `good.` as `good`."""
    match = _NEEDLESS_END.fullmatch(word) if word[-1] in "0." else None
    return word if match is None else match[1] or match[2]


def _is_mostly(counts: np.ndarray, fits: np.ndarray) -> bool:
    """Whether the words that do not fit are strays, and not the rest of a set of names."""
    strays, fitting = counts[~fits], counts[fits]
    if strays.sum() <= 0.1 * counts.sum():
        return True
    if np.count_nonzero(strays) > 5:
        return False
    are_slips = np.count_nonzero(strays) <= 2 and fitting.sum() > 2 * strays.sum()
    return bool(are_slips or np.count_nonzero(fitting) > FEW_VALUES)
