"""Short runs of attacks on one device, which are over before they move the rate in a long window."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fpad_sdk.hosts.monitor.drift import ATTACK_BURST, WINDOW, Alarm

# The fewest attacks that make a run, in each span of decided captures. A live finger that is turned away is
# tried again, so false rejections come in threes and fours.
_FEWEST = {5: 5, 6: 6, 7: 7, 8: 8, 10: 7, 20: 10}
_CHANCE = 0.01  # That the reader's usual false rejections give such a run anywhere in the logs.
_HIGHEST_RATE = 0.15  # More attacks than this are not false rejections.
_SAME_VISIT, _RECENT = 300, 86400  # Seconds.


def run_alarms(rows: NDArray[np.void], usual: float, captures: int, end: float) -> Iterator[Alarm]:
    """The latest run that ended in a pass, and the latest that did not.

    Args:
        usual: The share of attacks on the reader's other devices.
        captures: How many the logs hold of this reader. More give chance more tries.
        end: The time at which the logs end.
    """
    decided = np.flatnonzero((rows["no_decision"] == 0) & (rows["unreadable"] == 0))
    attacks = rows["attack"][decided] == 1
    # The median over blocks leaves the runs themselves out of the device's own rate.
    blocks = attacks[: len(attacks) // WINDOW * WINDOW].reshape(-1, WINDOW).mean(axis=1)
    rate = min(max(usual, float(np.median(blocks)) if len(blocks) > 2 else 0), _HIGHEST_RATE)
    sums, inside = np.cumsum(np.r_[0, attacks]), np.zeros(len(attacks), bool)
    for span, fewest in _FEWEST.items():
        tails = np.cumsum([math.comb(span, n) * rate**n * (1 - rate) ** (span - n) for n in range(span, -1, -1)])
        needed = max(fewest, span + 1 - np.count_nonzero(tails * captures < _CHANCE))
        ends = np.arange(1, len(attacks) + 1)
        for stop in ends[sums[1:] - sums[np.maximum(ends - span, 0)] >= needed]:
            inside[max(0, stop - span) : stop] = True
    found = {}
    for start, stop in np.flatnonzero(np.diff(np.r_[False, inside, False])).reshape(-1, 2):
        run = start + np.flatnonzero(attacks[start:stop])
        visit = decided[run[0] : run[-1] + 2]
        passes = rows["attack"][visit[1:]] == 0
        passed = bool((passes & ~(np.diff(rows["time"][visit]) > _SAME_VISIT)).any())
        ongoing = bool(len(rows) - visit[-1] <= WINDOW or end - rows["time"][visit[-1]] < _RECENT)
        # The signal `attacks` tells of a long run, but not of its end.
        if len(run) < ATTACK_BURST * WINDOW or (passed and ongoing):
            name = "attacks_then_pass" if passed else "attack_run"
            text = f"{len(run)} of {run[-1] - run[0] + 1} decided captures in a row were attacks"
            text += ", and the next try passed" if passed else ""
            found[name] = Alarm(
                signal=name, is_drift=False, ongoing=ongoing, capture=int(visit[0]) + 1, description=text
            )
    yield from found.values()
