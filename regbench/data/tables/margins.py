"""Telling a sheet's data from the empty rows, comments, notes and totals around it."""

import re

import numpy as np

from regbench.data.tables.cells import MISSING, is_number
from regbench.data.tables.column import Column
from regbench.data.tables.dates import is_date

_TOTAL = re.compile(r"(grand )?totals?\b.*", re.I)
_SUMMARY = re.compile(r"(sum|average|mean|avg)\b.*", re.I)
_MOST_CLOSING_ROWS = 20


def rows_of_data(
    columns: list[Column], may_lack_values: bool
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Flags, and a note for each closing row that is left out."""
    first = columns[0]
    if not first.words and any(column.is_complete for column in columns[1:]):
        return np.ones(len(first.cells), dtype=bool), ()
    filled = np.zeros(len(first.cells), dtype=np.int32)
    for column in columns:
        filled += ~column.is_blank(slice(None))
    kept, notes = filled > 0, list[str]()
    if not kept.any() or np.median(filled[kept][:1000]) <= 1:
        return kept, ()
    if first.words:
        is_marked = np.array([w[:1] == "#" and w.lower() not in MISSING for w in first.words])
        is_spaced = np.array([word[1:2] in ("", " ") for word in first.words])
        kept &= ~(is_marked[first.cells] & (is_spaced[first.cells] | (filled == 1)))
    for row in np.flatnonzero(kept)[::-1][:_MOST_CLOSING_ROWS]:
        column, text = next((column, text) for column in columns if (text := column.text_at(row)))
        if is_number(text) or np.count_nonzero(column.cells == column.cells[row]) > 1:
            break
        is_note = filled[row] == 1 and _is_a_note(column, text, may_lack_values)
        is_summary = _SUMMARY.fullmatch(text) and _sums_up(columns, row, kept)
        if not (is_note or is_summary or _TOTAL.fullmatch(text)):
            break
        kept[row] = False
        notes.insert(0, f"row {column.lines[row]} ('{text[:30]}') is a note or a total, not data")
    return kept, tuple(notes)


def _is_a_note(column: Column, text: str, may_lack_values: bool) -> bool:
    """And not the one known value of a row."""
    is_foreign = column.kind(np.arange(len(column.cells))) in ("number", "date")
    is_rule = len(text) > 2 and not any(map(str.isalnum, text))
    is_prose = ": " in text or (text.count(" ") > 1 and not may_lack_values)
    return is_rule or is_prose or (is_foreign and not is_date(text))


def _sums_up(columns: list[Column], row: int, kept: np.ndarray) -> bool:
    """`Average` may also be a grade, so each number has to be its column's sum or mean."""
    above, agreed = np.flatnonzero(kept[:row]), []
    for column in columns:
        if len(above) > 3 and column.kind(above) == "number":
            values = column.values("number", checked=False)
            if not np.isnan(values[row]):
                known = values[above][~np.isnan(values[above])]
                agreed.append(np.isclose(values[row], [known.sum(), known.mean()], 0.01).any())
    return bool(agreed) and all(agreed)
