"""What shows only when devices are set side by side: a fault that they share, and one that has gone silent."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from fpad_sdk.hosts.monitor.clock import JITTER
from fpad_sdk.hosts.monitor.drift import MIN_CAPTURES, WINDOW, Alarm, Floats, Signal
from fpad_sdk.hosts.monitor.records import History

_POOLED, _FEWEST_OF_EACH = 2 * WINDOW, 5  # Each device gives its share of the pool, from its latest captures.
# A part of a fleet fails if this many devices, and this share of them, each failed nearly all their latest captures.
_FAILING_DEVICES, _FAILING_SHARE, _LATEST, _NEARLY_ALL = 3, 0.05, 20, 0.8
_BUSY, _MISSED = 30, 25  # Captures.
# A silence must last this many of the device's longest pauses. Beside only the doors that are still in use, which may
# be those that never close, a first weekend must pass.
_PAUSES, _PAUSES_BESIDE_THE_ACTIVE = 3, 5
_HOUR, _DAY = 3600, 86400


def fleet_alarms(histories: Sequence[History], signals: Sequence[Sequence[Signal]]) -> Iterator[Alarm]:
    """The signals that one reader's devices reach together."""
    groups = defaultdict(list)
    for own in signals:
        for signal in {one.name: one for one in reversed(own) if len(one.flags) and one.window <= WINDOW}.values():
            groups[signal.name].append(signal)
    for name, group in groups.items():
        each = min(max(math.ceil(_POOLED / len(group)), _FEWEST_OF_EACH), group[0].window)
        flags = np.concatenate([signal.flags[-each:] for signal in group])
        if len(group) > 1 and len(flags) >= MIN_CAPTURES and flags.mean() >= max(one.share for one in group):
            text = f"On {len(group):,} devices together, lately {flags.mean():.0%} {group[0].description}"
            yield Alarm(signal=name, is_drift=group[0].is_drift, ongoing=True, capture=len(flags), description=text)
    failing = []
    for history in histories:
        rows = history.rows[history.rows["withheld"] == 0][-_LATEST:]
        if (
            2 * len(rows) >= _LATEST
            and np.mean(rows["attack"] + rows["no_decision"] + rows["unreadable"]) >= _NEARLY_ALL
        ):
            failing.append(history.device or "-")
    if len(failing) >= max(_FAILING_DEVICES, _FAILING_SHARE * len(histories)):
        text = f"{len(failing):,} devices let hardly anyone in, such as {', '.join(failing[:_FAILING_DEVICES])}"
        yield Alarm(signal="failing", is_drift=True, ongoing=True, capture=_LATEST * len(failing), description=text)


def silences(histories: Sequence[History], now: float | None) -> list[Alarm | None]:
    """For each device, an alarm if it was busy and has gone silent.

    Its silence is measured in the other devices' captures, so that a night or a holiday counts for nothing, and also
    in seconds if `now` is given.
    """
    times = [history.rows["time"][np.isfinite(history.rows["time"])] for history in histories]
    everyone, lasts = np.sort(np.concatenate(times)), [own[-1] for own in times if len(own)]
    if not lasts:
        return [None] * len(histories)
    # Logs that are fetched from many hosts end at different times.
    ragged = np.clip(4 * (max(lasts) - np.quantile(lasts, 0.75, method="higher")), _HOUR, _DAY)
    active = np.sort(np.concatenate([own for own in times if len(own) and own[-1] >= max(lasts) - ragged]))

    def silence(history: History, own: Floats) -> Alarm | None:
        # The times of a clock that was set back, or of a host that stopped giving them, say nothing.
        if len(own) < _BUSY or not history.rows["time"][-1] >= own.max() - JITTER:
            return None
        own = np.sort(own[own >= own[-1] - 365 * _DAY])
        marks = np.r_[max(everyone[0], own[0] - _DAY), own, max(everyone[-1], now or -math.inf)]
        others = np.searchsorted(everyone, marks, "right") - np.searchsorted(own, marks, "right")
        clocks = [(np.r_[marks[:-1], now], _PAUSES)] if now and now - own[-1] > _HOUR else []
        if max(lasts) - own[-1] > ragged:
            clocks += [(others, _PAUSES), (np.searchsorted(active, marks, "right"), _PAUSES_BESIDE_THE_ACTIVE)]
        for clock, longest in clocks:
            pauses, span = np.diff(clock), clock[-2] - clock[1]
            missed = len(own) * pauses[-1] / span if span else 0
            if missed >= _MISSED and pauses[-1] > longest * pauses[:-1].max():
                text = (
                    f"No record for {(marks[-1] - own[-1]) / _HOUR:,.0f} hours, in which about {missed:,.0f} were due"
                )
                return Alarm(signal="silent", is_drift=False, ongoing=True, capture=len(history.rows), description=text)
        return None

    return list(map(silence, histories, times, strict=True))
