"""Dates: reading them, and the inputs that they give."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"\d{1,2}(?:st|nd|rd|th|\.)?", r"(?:\d{4}|\d\d)"
_CLOCK = r"(?:(?:t|,? )\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[-+]\d\d:?\d\d)?)?"
_ISO = re.compile(rf"\d{{4}}-\d\d(?:-\d\d{_CLOCK})?", re.I)
_EITHER_WAY = re.compile(rf"(\d{{1,2}})([/.-])(\d{{1,2}})\2({_YEAR})({_CLOCK})", re.I)
_SPELT_OUT = re.compile(
    rf"(?:\d{{4}}[/.-]\d{{1,2}}[/.-]\d{{1,2}}|(?:[a-z]{{3,9}},? )?"
    rf"(?:{_DAY}[ -]{_MONTH},?[ -]{_YEAR}|{_MONTH} (?:{_DAY},? )?\d{{4}})){_CLOCK}",
    re.I,
)
_YEAR_DAYS = 365.2425

PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "days": lambda days: days,
    **{
        f"{cycle} {wave.__name__}": lambda days, wave=wave, period=period: wave(
            2 * np.pi * (days % period) / period
        )
        for cycle, period in (("year", _YEAR_DAYS), ("week", 7), ("day", 1))
        for wave in (np.sin, np.cos)
    },
}
"""From the days since 1970: the trend, and the place in each cycle."""


def parts_for(days: np.ndarray) -> tuple[str, ...]:
    """The cycles that these dates go round, and do not always meet at the same place."""
    days = np.sort(pd.unique(days[~np.isnan(days)]))
    span, step = np.ptp(days), np.diff(days).min(initial=np.inf)
    cycles = [
        cycle
        for cycle, period in (("year", _YEAR_DAYS), ("week", 7), ("day", 1))
        if span >= 0.75 * period and step < period / 2
    ]
    return tuple(part for part in PARTS if part == "days" or part.split()[0] in cycles)


def parts_of(days: np.ndarray, parts: Sequence[str]) -> list[np.ndarray]:
    places, distinct = pd.factorize(days, use_na_sentinel=False)
    return [PARTS[part](distinct)[places] for part in parts]


def is_date(text: str) -> bool:
    return any(form.fullmatch(text) for form in (_ISO, _EITHER_WAY, _SPELT_OUT))


def order_of(texts: Sequence[str], assumed: bool | None) -> tuple[bool | None, str | None]:
    """Whether the day comes first, if the dates show it; and one that could go either way."""
    shown, doubtful = set(), None
    for match in filter(None, map(_EITHER_WAY.fullmatch, texts)):
        first, second = int(match[1]), int(match[3])
        if match[2] == "-" and len(match[4]) == 2:
            doubtful = doubtful or match[0]  # The year may come first.
        elif max(first, second) > 12 or (match[2] == "." and assumed is None):
            shown.add(second <= 12)
        elif first != second:
            doubtful = doubtful or match[0]
    return shown.pop() if len(shown) == 1 else None, doubtful


def to_days(texts: Sequence[str], day_first: bool | None) -> np.ndarray:
    """Since 1970, in UTC where a zone is given; NaN for what is no date."""

    def year_first(match: re.Match[str]) -> str:
        first, _, second, year, clock = match.groups()
        is_day = int(first) > 12 or (int(second) <= 12 and day_first)
        day, month = (first, second) if is_day else (second, first)
        century = "" if len(year) == 4 else "19" if int(year) > 49 else "20"
        return f"{century}{year}-{month:0>2}-{day:0>2}{clock.lstrip(',')}"

    written = pd.Series(
        [
            year_first(match) if (match := _EITHER_WAY.fullmatch(t)) else t if is_date(t) else None
            for t in texts
        ],
        dtype=object,
    )
    days = np.full(len(texts), np.nan)
    # The general parser is a hundred times slower, so it gets only what is left.
    for form in ("ISO8601", "mixed"):
        left = np.isnan(days)
        moments = pd.to_datetime(written[left], format=form, errors="coerce", utc=True)
        since = moments.dt.tz_localize(None).to_numpy().astype("datetime64[us]")
        days[left] = (since - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return days
