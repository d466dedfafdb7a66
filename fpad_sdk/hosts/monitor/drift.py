"""Drift detection.

Every signal is the share of a sliding window that lies past a limit. The limits are effect sizes, not significance
levels: one person gives many captures, and people differ by more than a test on independent samples allows.
Captures decided as attacks are left out of all but the attack and distance signals, so that a burst of spoofs
is not drift.
"""

from collections.abc import Iterator, Mapping

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray

from fpad_sdk.hosts.monitor.records import READER_HINTS, History

WINDOW = 100
MIN_CAPTURES = 50
# Without a stored reference, a device's first captures are its reference.
BASELINE = 100
MAJORITY = 0.5
# An alarm ends when its share falls to this part of its limit, so that it doesn't flicker.
RELEASE = 0.7

SCORE_QUANTILE = 0.05
SCORE_MARGIN = 1.0  # In log-odds below the reference's median, for references with little spread.
MIN_REFERENCE = 20
NO_DECISION_RISE, HINT_RISE = 0.3, 0.4
# The medians of single fingers on one reader differ by up to 17% in ground level, and those of people by 37% in
# contrast and 19% in sharpness.
QUALITY_LIMITS = (
    ("dimmed", "ground", 0.8),
    ("brightened", "ground", 1.25),
    ("faded", "contrast", 0.6),
    ("softened", "sharpness", 0.78),
)
ATTACK_BURST = 0.3
# Spoofs and a reader that fails live fingers look alike in a log. Only their persistence tells them apart.
SUSTAINED_WINDOW, SUSTAINED_CAPTURES, SUSTAINED_ATTACKS = 200, 150, 0.75

# A reader that gives errors, or that is another unit, fails so plainly that a shorter window shows it.
SHORT_WINDOW, SHORT_CAPTURES, FAR_SHARE, UNREADABLE_SHARE = 30, 20, 0.6, 0.2

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
_STORED, _OWN = "at onboarding", "in the device's first captures"


@frozen
class Reference:
    """What the model stores of a reader's live captures. Either part may be empty."""

    scores: tuple[float, ...] = ()
    quality: Mapping[str, float] = field(factory=dict)


@frozen(kw_only=True)
class Alarm:
    """A signal's latest episode. `capture` counts the device's captures, from 1, to the one that raised it.

    A fleet's alarm has the number of captures that it rests on there.
    """

    signal: str
    is_drift: bool
    ongoing: bool
    capture: int
    description: str


@frozen(eq=False)
class Signal:
    """`flags` marks the captures, of those at `positions` in the history, that are past the limit."""

    name: str
    description: str
    positions: NDArray[np.intp]
    flags: Flags
    share: float = MAJORITY
    window: int = WINDOW
    least: int = MIN_CAPTURES
    is_drift: bool = True

    def alarm(self) -> Alarm | None:
        """The latest episode in which the share was reached, if any."""
        if len(self.flags) < self.least:
            return None
        shares = moving_mean(self.flags, self.window)[self.least - 1 :]
        raised, released = np.flatnonzero(shares >= self.share), np.flatnonzero(shares < RELEASE * self.share)
        if not len(raised):
            return None
        start = raised[raised > released[released < raised[-1]].max(initial=-1)][0]
        ongoing = not (released > raised[-1]).any()
        share = shares[-1] if ongoing else shares[start:].max()
        return Alarm(
            signal=self.name,
            is_drift=self.is_drift,
            ongoing=ongoing,
            capture=int(self.positions[start + self.least - 1]) + 1,
            description=f"{'Lately' if ongoing else 'At worst'} {share:.0%} {self.description}",
        )


def moving_mean(values: Floats | Flags, window: int) -> Floats:
    """At each position, the mean of the last `window` values, or of as many as there are."""
    sums = np.cumsum(values, dtype=np.float64)
    sums[window:] = sums[window:] - sums[:-window]
    return np.asarray(sums / np.minimum(np.arange(1, len(sums) + 1), window))


def latest_model(history: History) -> str | None:
    """The hash in the device's latest record that has one."""
    named = np.array([model is not None for model in history.models])
    codes = history.rows["model"].astype(np.intp)
    codes = codes[named[codes]]
    return history.models[codes[-1]] if len(codes) else None


def signals(history: History, reference: Reference) -> list[Signal]:
    """Every signal, however few captures it has."""
    rows, model = history.rows, latest_model(history)
    # Scores and gates change with the model; image quality and hints don't.
    current = rows["model"] == history.models.index(model)
    read = rows["unreadable"] == 0
    decidable, not_attack = current & read & (rows["withheld"] == 0), read & (rows["attack"] == 0)
    scored, errors = np.flatnonzero(decidable & np.isfinite(rows["score"])), (np.arange(len(rows)), ~read)
    far = "of captures lay far from the model's live captures"
    return [
        Signal("unreadable", "of captures could not be read", *errors, MAJORITY, SHORT_CAPTURES, SHORT_CAPTURES // 2),
        Signal("unreadable", "of captures could not be read", *errors, UNREADABLE_SHARE),
        Signal("other_unit", far, scored, rows["far"][scored] == 1, FAR_SHARE, SHORT_WINDOW, SHORT_CAPTURES),
        *_score_signal(rows, current, reference.scores),
        _rate_signal("no_decision", "got no decision", rows, decidable & not_attack, NO_DECISION_RISE),
        *(_rate_signal(hint.value, f"had the hint {hint}", rows, not_attack, HINT_RISE) for hint in READER_HINTS),
        *_quality_signals(rows, not_attack, reference.quality),
        *_attack_signals(rows, decidable),
    ]


def _score_signal(rows: NDArray[np.void], current: Flags, stored: tuple[float, ...]) -> Iterator[Signal]:
    """One-sided: stored scores come from cross-validation, and the final network's are mostly higher."""
    positions = np.flatnonzero(current & (rows["attack"] == 0) & (rows["score"] >= rows["threshold"]))
    if not len(positions):
        return
    # The reference is cut at the same threshold as the captures.
    reference, source = np.array([score for score in stored if score >= rows["threshold"][positions[-1]]]), _STORED
    if len(reference) < MIN_REFERENCE:
        reference, source, positions = rows["score"][positions[:BASELINE]], _OWN, positions[BASELINE:]
    median, factor = float(np.median(reference)), float(np.exp(-SCORE_MARGIN))
    limit = min(float(np.quantile(reference, SCORE_QUANTILE)), median * factor / (median * factor + 1 - median))
    text = f"of passing scores were below {limit:.6g}, against at most {SCORE_QUANTILE:.0%} {source}"
    yield Signal("scores", text, positions, rows["score"][positions] < limit)


def _rate_signal(name: str, what: str, rows: NDArray[np.void], chosen: Flags, rise: float) -> Signal:
    """A rise over the device's first captures, or a majority whatever those were like."""
    positions = np.flatnonzero(chosen)
    flags = rows[name][positions] == 1
    usual = float(flags[:BASELINE].mean()) if len(flags) > BASELINE else 1.0
    against = f", against {usual:.0%} {_OWN}" if usual + rise < MAJORITY else ""
    return Signal(name, f"of captures {what}{against}", positions, flags, min(usual + rise, MAJORITY))


def _quality_signals(rows: NDArray[np.void], chosen: Flags, stored: Mapping[str, float]) -> Iterator[Signal]:
    for name, measure, factor in QUALITY_LIMITS:
        positions = np.flatnonzero(chosen & np.isfinite(rows[measure]))
        values = rows[measure][positions]
        # Units of one reader differ, so a device is held to its own past as well as to the onboarded unit.
        references = [(stored[measure], _STORED, 0)] if measure in stored else []
        references += [(float(np.median(values[:BASELINE])), _OWN, BASELINE)] if len(values) > BASELINE else []
        for usual, source, start in references:
            limit, side = factor * usual, "below" if factor < 1 else "above"
            flags = values[start:] < limit if factor < 1 else values[start:] > limit
            text = f"of captures had a {measure} value {side} {limit:.3g}, against a median of {usual:.3g} {source}"
            yield Signal(name, text, positions[start:], flags)


def _attack_signals(rows: NDArray[np.void], chosen: Flags) -> Iterator[Signal]:
    positions = np.flatnonzero(chosen)
    flags, text = rows["attack"][positions] == 1, "of captures were decided as attacks"
    yield Signal("attacks", text, positions, flags, ATTACK_BURST, is_drift=False)
    text += ": a long attack, or a reader that fails live fingers"
    yield Signal("sustained_attacks", text, positions, flags, SUSTAINED_ATTACKS, SUSTAINED_WINDOW, SUSTAINED_CAPTURES)
