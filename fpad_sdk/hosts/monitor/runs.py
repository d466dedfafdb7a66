"""Short runs of attacks on one device, which are over before they move the rate in a long window."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fpad_sdk.hosts.monitor.drift import ATTACK_BURST, WINDOW, Alarm, Flags, Floats
from fpad_sdk.hosts.monitor.records import History

# The fewest attacks that make a run, in each span of decided captures. A live finger that is turned away is
# tried again, so false rejections come in threes and fours.
_FEWEST = {5: 5, 6: 6, 7: 7, 8: 8, 10: 7, 20: 10}
_CHANCE = 0.003  # That the usual false rejections fill a span so, anywhere in the reader's logs.
_HIGHEST_RATE = 0.2  # More attacks than this are not false rejections.
_SAME_VISIT, _RECENT = 300, 86400  # Seconds.


def run_alarms(histories: Sequence[History], now: float | None) -> Iterator[list[Alarm]]:
    """For each device of one reader, the latest run that ended in a pass, and the latest that did not."""
    decided = [np.flatnonzero(one.rows["no_decision"] + one.rows["unreadable"] == 0) for one in histories]
    flags = [one.rows["attack"][own] == 1 for one, own in zip(histories, decided, strict=True)]
    counts = np.array([(len(own), own.sum(), (own[1:] & own[:-1]).sum()) for own in flags])
    end, total = now or float(np.fmax.reduce([one.rows["time"][-1] for one in histories])), counts.sum(axis=0)
    for history, positions, attacks, others in zip(histories, decided, flags, total - counts, strict=True):
        # The usual rate is the other devices', or this one's median over blocks, which leaves the runs out.
        blocks = attacks[: len(attacks) // WINDOW * WINDOW].reshape(-1, WINDOW).mean(axis=1)
        rate = max(others[1] / max(others[0], 1), np.median(blocks) if len(blocks) > 2 else 0)
        # Over several visits, the retries of two people may join. That is as likely as attacks are to repeat.
        joined = max(rate, math.sqrt(rate * others[2] / max(others[1], 1)))
        inside = _in_runs(attacks, history.rows["time"][positions], (rate, joined), total[0])
        runs = np.flatnonzero(np.diff(np.r_[False, inside, False])).reshape(-1, 2)
        alarms = (_alarm(history.rows, positions, a + np.flatnonzero(attacks[a:b]), end) for a, b in runs)
        yield list({alarm.signal: alarm for alarm in alarms if alarm}.values())


def _in_runs(attacks: Flags, times: Floats, rates: tuple[float, float], tries: int) -> Flags:
    """The captures in a span with too many attacks for the usual rate within one visit, or over several."""
    sums, inside = np.cumsum(np.r_[0, attacks]), np.zeros(len(attacks), bool)
    stops = np.arange(1, len(attacks) + 1)
    for span, fewest in _FEWEST.items():
        starts, needed = np.maximum(stops - span, 0), []
        for rate in np.minimum(rates, _HIGHEST_RATE):
            tails = np.cumsum([math.comb(span, n) * rate**n * (1 - rate) ** (span - n) for n in range(span, -1, -1)])
            needed.append(max(fewest, span + 1 - int(np.count_nonzero(tails * tries < _CHANCE))))
        full = sums[stops] - sums[starts] >= np.where(times - times[starts] > _SAME_VISIT, needed[1], needed[0])
        # A wider span would only add strangers to a run that a narrower one found.
        for start, stop in [(a, b) for a, b in zip(starts[full], stops[full], strict=True) if not inside[a:b].any()]:
            inside[start:stop] = True
    return inside


def _alarm(rows: NDArray[np.void], decided: NDArray[np.intp], run: NDArray[np.intp], end: float) -> Alarm | None:
    tries = decided[run[0] : run[-1] + 2]
    passed = bool(((rows["attack"][tries[1:]] == 0) & ~(np.diff(rows["time"][tries]) > _SAME_VISIT)).any())
    ongoing = bool(len(rows) - tries[-1] <= WINDOW or end - rows["time"][tries[-1]] < _RECENT)
    if len(run) >= ATTACK_BURST * WINDOW and not (passed and ongoing):
        return None  # The signal `attacks` tells of a long run, though not of its end.
    name, ending = ("attacks_then_pass", ", and a further try passed") if passed else ("attack_run", "")
    text = f"{len(run)} of {run[-1] - run[0] + 1} decisions were attacks{ending}"
    return Alarm(signal=name, is_drift=False, ongoing=ongoing, capture=int(tries[0]) + 1, description=text)
