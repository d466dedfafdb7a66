"""The finger check: are the cells of a mask ridges that flow as a finger's do?"""

from functools import partial

import numpy as np
from attrs import frozen

from fpad_sdk.fingers.flow import measure_flow, pairs_in
from fpad_sdk.fingers.frames import CELL, Frames, read_reduced
from fpad_sdk.fingers.mask import area_of, dilated, lattice
from fpad_sdk.graph.tensor import Tensor, only_if, where
from fpad_sdk.result import Reason

# In a graph, a reason is its place here.
REASONS = (None, *Reason)
# About 5 x 5 mm of ridges. Less leaves room for hardly more than one patch.
FEWEST_CELLS = 38
_FEW_PAIRS = 40
# Pores, minutiae and uneven pressure keep skin below this share of power in one wave.
_PUREST = 0.92


@frozen
class _Stage:
    """How many pairs of windows to measure, from how many taps, and the least that a finger must then show."""

    pairs: int
    taps: int
    strength: float
    ridge_score: float
    irregularity: float


# A cascade: most prints pass the cheap first stage. Few windows can look like a finger by chance, so they are
# held to more.
_CASCADE = (
    _Stage(pairs=9, taps=1, strength=0.11, ridge_score=0.065, irregularity=0.021),
    _Stage(pairs=32, taps=1, strength=0.07, ridge_score=0.053, irregularity=0.021),
    _Stage(pairs=128, taps=2, strength=0.02, ridge_score=0.032, irregularity=0.019),
)


def check_ridges(frames: Frames, mask: Tensor) -> Tensor:
    """N codes of `REASONS`: none for a usable print, else `NO_FINGER` or `POOR_CAPTURE`."""
    pairs = pairs_in(mask)
    plenty = area_of(pairs) >= _FEW_PAIRS
    likeness = _likeness(frames, pairs, _CASCADE[0]) * plenty.float()
    # A small or broken print needs the windows that overhang its rim as well.
    pairs = where(plenty[:, None, None, None], pairs, pairs_in(dilated(mask, 3)))
    measurable = (area_of(pairs) > 0) & ~_is_moire(frames, mask)
    for stage in _CASCADE[1:]:
        likeness = only_if((likeness <= 1) & measurable, partial(_likeness, frames, pairs, stage), likeness)
    usable = (likeness > 1) & (area_of(mask) >= FEWEST_CELLS)
    poor = where(usable, 0, REASONS.index(Reason.POOR_CAPTURE))
    return where(measurable & (likeness > 0.7), poor, REASONS.index(Reason.NO_FINGER))


def _likeness(frames: Frames, pairs: Tensor, stage: _Stage) -> Tensor:
    """How much this is like a finger: above 1 if it passes the stage, and 0 for a pattern too even for skin."""
    flow = measure_flow(frames, pairs, stage.pairs, stage.taps)
    strength, purity = flow.strength(), flow.purity.lowest([4 * stage.pairs // 3 + 1]).max(1)
    # The cleaner the waves, the more their period must wander to be believed.
    uneven = (purity <= _PUREST) & (flow.irregularity() >= (purity / 0.75).at_least(1) * stage.irregularity)
    # Either can make up for the other: a clear arch hardly turns, and a dry whorl is faint.
    turning = (strength - flow.rectilinearity()).at_least(0)
    score = ((strength * turning * turning).at_least(1e-12).apply("Log") / 3).apply("Exp")
    return where(uneven & (strength >= stage.strength), score / stage.ridge_score, 0)


def _is_moire(frames: Frames, mask: Tensor) -> Tensor:
    """Did sampling invent the ridges? A pattern that fine loses most of its contrast to a true reduction."""
    rows, columns = lattice(mask, 1)
    corner = frames.corners((rows + 0.5) * frames.cell, (columns + 0.5) * frames.cell, int(3 * frames.cell))
    start, factor = frames.offsets(*corner), frames.cell / CELL
    y, x = np.divmod(np.arange(0, (3 * CELL - 1) ** 2, 4), 3 * CELL - 1)
    reduced = read_reduced(frames, start, y, x, factor)
    whole = frames.read(start, frames.offsets(y * factor, x * factor))
    # The allowance of one grey level is for the sensor noise in a faint print.
    return deviation(reduced.float()) + 1 < 0.66 * deviation(whole.float())


def deviation(pixels: Tensor) -> Tensor:
    """N standard deviations of N x P x K values."""
    centred = pixels - pixels.mean(1, 2, keepdims=True)
    return (centred * centred).mean(1, 2).apply("Sqrt")
