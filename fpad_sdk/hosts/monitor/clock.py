"""The order in which a device's records were written, which their times give only while its clock is right."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

JITTER = 60  # Seconds. Several processes that share a log write a little out of order.
# A clock without a battery starts again at 1970 or 2000.
_EARLIEST = datetime(2020, 1, 1, tzinfo=UTC).timestamp()
_LONGEST_FILE = 5 * 365 * 86400

Floats = NDArray[np.float64]


def true_order(times: Floats, files: Floats, written: Sequence[float]) -> NDArray[np.intp]:
    """The indices of the records, oldest first. A log is only appended to, so its lines outrank their times.

    Args:
        files: The number of each record's file, ascending.
        written: When each file was last written to.
    """
    numbers, starts = np.unique(files.astype(np.intp), return_index=True)
    parts = np.split(times, starts[1:])
    keys = [_keys(part) for part in parts]
    # A file that was begun and ended under a reset clock goes after the files that were written before it.
    ends = [(written[int(number)], key.max()) for number, key in zip(numbers, keys, strict=True)]
    for (own, _), part, key in zip(ends, parts, keys, strict=True):
        if np.nanmax(part, initial=-np.inf) < _EARLIEST and np.isfinite(part).any():
            key[:] = max(end for other, end in ends if other <= own)
    return np.argsort(np.concatenate(keys), kind="stable")


def went_back(times: Floats) -> NDArray[np.intp]:
    """The positions at which the clock is behind the record before."""
    timed = np.flatnonzero(np.isfinite(times))
    return timed[1:][np.diff(times[timed]) < -JITTER]


def _keys(times: Floats) -> Floats:
    """Times that rise with one file's lines, except where an older log was joined on, as by `cat log log.1`."""
    cuts = went_back(times)
    stretches = [part[np.isfinite(part)] for part in np.split(times, cuts)]
    joints = [cut for cut, pair in zip(cuts, pairwise(stretches), strict=True) if _leads_up_to(pair[1], pair[0])]
    if len(sound := times[times >= _EARLIEST]):
        times = np.where(times > sound[0] + _LONGEST_FILE, np.nan, times.clip(min=sound.min()))
    return np.concatenate([np.fmax.accumulate(np.fmax(part, -np.inf)) for part in np.split(times, joints)])


def _leads_up_to(older: Floats, newer: Floats) -> bool:
    pause = max(np.diff(part).max(initial=JITTER) for part in (older, newer))
    return bool(0 <= newer[0] - older[-1] <= 2 * pause)
