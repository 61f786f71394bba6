"""Deciding from the training rows what each column is, and whether it can help."""

import re

import numpy as np

from regbench.data.tables import dates
from regbench.data.tables.column import Column
from regbench.data.tables.encoding import Feature

MAX_CATEGORIES = 100
FEWEST_IDENTITIES = 20
FEWEST_PEOPLE = 5
_WHO = "patient|subject|participant|person|user|customer|client|student|household"
_WHICH = r"[\W_]?(id|no\.?|nr\.?|num|number|code|name)?"
_NAMES_PEOPLE = re.compile(rf"({_WHO}){_WHICH}|mrn", re.I)
_NAMES_AN_IDENTIFIER = re.compile(
    rf"(?i:(^|[\W_])(id|uuid|guid)|^id[\W_].*|^(index|row|no\.?|nr\.?|#|unnamed:? \d+|pid)"
    rf"|^(case|sample){_WHICH})$|[a-z](Id|ID)$"
)
_NAMES_A_KIND = re.compile(r"code|type|class|category|diagnos|icd|model", re.I)
_CODE = re.compile(r"[a-z]{1,10}[-_ ]?\d{2,}")


def learn_feature(
    column: Column, rows: np.ndarray, checked: np.ndarray | bool, is_category: bool, is_wanted: bool
) -> Feature | str:
    """Or why the column is left out. One that `is_wanted` is never taken for an identifier."""
    kind = "category" if is_category else column.kind(rows)
    if not (is_wanted or is_category) and kind != "date" and is_identifier(column, rows):
        return "identifier"
    if kind == "category":
        return _categories(column, rows, is_wanted or is_category)
    if column.is_complete and np.ptp(column.cells[rows[:100]]):
        return Feature(column=column.name, kind="number")
    values = column.values(kind, checked)[rows]
    gaps = np.isnan(values)
    if gaps.all() or values.min() == values.max():
        return "empty" if gaps.all() else "constant"
    is_date = kind == "date"
    return Feature(
        column=column.name,
        kind=kind,
        levels=dates.parts_for(values) if is_date else (),
        flags_missing=bool(gaps.any()),
        day_first=column.day_first if is_date else None,
    )


def _categories(column: Column, rows: np.ndarray, is_wanted: bool) -> Feature | str:
    codes, names = column.categories()
    gaps, *_ = counts = np.bincount(codes[rows] + 1, minlength=len(names) + 1)
    counts = counts[1:]
    seen = np.count_nonzero(counts)
    if seen == 0 or (seen == 1 and not gaps):
        return "constant" if seen else "empty"
    if not is_wanted and seen > 2 and np.count_nonzero(counts == 1) > 0.5 * counts.sum():
        words = np.mean([names[place].count(" ") + 1 for place in np.flatnonzero(counts)[:100]])
        return "free text" if words > 2 else "mostly unique text"
    # A category with one row could only be learnt by heart.
    common = np.argsort(-counts, kind="stable")[: min(MAX_CATEGORIES, seen)]
    common = common if seen == 2 or is_wanted else common[counts[common] > 1]
    if not len(common) and not gaps:
        return "mostly unique text"
    return Feature(
        column=column.name,
        kind="category",
        levels=tuple(names[place] for place in np.sort(common)),
        is_binary=bool(seen == 2),
        flags_missing=bool(gaps),
    )


def is_identifier(column: Column, rows: np.ndarray) -> bool:
    """It names rows or people: by its own name, by counting the rows, or by codes such as P042."""
    is_so_named = names_people(column) or bool(_NAMES_AN_IDENTIFIER.search(column.name))
    fewest = FEWEST_PEOPLE if names_people(column) else FEWEST_IDENTITIES
    if column.kind(rows) == "number":
        values = column.values("number", checked=False)[rows[:20_000]]
        is_whole = bool(((values == values.round()) | np.isnan(values)).all())
        offsets = values - rows[: len(values)]
        counts_rows = offsets[0] in (0, 1) and bool((offsets == offsets[0]).all())
        if column.name == "column1" and counts_rows and len(rows) >= FEWEST_IDENTITIES:
            return True
        distinct = len(np.unique(values)) if is_so_named and is_whole else 0
        return distinct >= min(fewest, len(rows))
    codes, names = column.categories()
    seen = np.unique(codes[rows])
    seen = seen[seen >= 0]
    are_codes = all(_CODE.fullmatch(names[place]) for place in seen[:200])
    is_personal = (
        are_codes and len(rows) <= 10 * len(seen) and not _NAMES_A_KIND.search(column.name)
    )
    return len(seen) >= fewest and (is_so_named or is_personal)


def repeats_an_identifier(column: Column) -> bool:
    if not is_identifier(column, np.arange(len(column.cells))):
        return False
    codes, names = column.categories()
    return len(names) < int(np.count_nonzero(codes >= 0))


def names_people(column: Column) -> bool:
    return bool(_NAMES_PEOPLE.fullmatch(column.name))
