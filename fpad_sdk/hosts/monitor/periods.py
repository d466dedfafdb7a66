"""Rates over time."""

import math
from typing import Literal

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

_MAX_PERIODS = 31
_BLOCK, _MAX_BLOCKS = 100, 10
_UNTIMED = "no time"

Period = Literal["hour", "day", "month"]  # Of the calendar, in UTC.
_UNITS: dict[Period, str] = {"hour": "h", "day": "D", "month": "M"}


@frozen
class Rates:
    """The rates are shares of `captures`. The median is of the scores that pass their threshold."""

    period: str
    captures: int
    attacks: float
    no_decision: float
    median_score: float | None
    unreadable: float


def rates_of(period: str, rows: NDArray[np.void]) -> Rates:
    """The rates of some of a history's rows."""
    passing = rows["score"][rows["score"] >= rows["threshold"]]
    median = float(np.median(passing)) if len(passing) else None
    attacks, no_decision, unreadable = (float(rows[name].mean()) for name in ("attack", "no_decision", "unreadable"))
    return Rates(period, len(rows), attacks, no_decision, median, unreadable)


def over_time(rows: NDArray[np.void], period: Period | None) -> list[Rates]:
    """The rates in each period that has captures.

    Without a period, the shortest that gives at most 31, or blocks of captures if times don't divide them.
    """
    timed = np.isfinite(rows["time"])
    dated = rows[timed][np.argsort(rows["time"][timed], kind="stable")]
    times = dated["time"].astype(np.int64).astype("datetime64[s]")
    for choice in [period] if period else _UNITS:
        starts, first = np.unique(times.astype(f"datetime64[{_UNITS[choice]}]"), return_index=True)
        if len(starts) <= _MAX_PERIODS:
            break
    if not len(starts) or (period is None and len(starts) == 1):
        size = _BLOCK * math.ceil(len(rows) / (_BLOCK * _MAX_BLOCKS))
        blocks = ((start, rows[start : start + size]) for start in range(0, len(rows), size))
        return [rates_of(f"captures {start + 1:,} to {start + len(block):,}", block) for start, block in blocks]
    labels = [str(start).replace("T", " ") + (":00" if choice == "hour" else "") for start in starts]
    untimed = [] if timed.all() else [rates_of(_UNTIMED, rows[~timed])]
    return [*untimed, *map(rates_of, labels, np.split(dated, first[1:]), strict=False)]
