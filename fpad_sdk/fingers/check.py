"""The finger check: are the cells of a mask ridges that flow as a finger's do?"""

import numpy as np
from attrs import frozen

from fpad_sdk.fingers.flow import measure_flow, pairs_in
from fpad_sdk.fingers.frames import CELL, Frames
from fpad_sdk.fingers.mask import area_of, dilated
from fpad_sdk.graph.tensor import Tensor, only_if, where
from fpad_sdk.result import Reason

# In a graph, a reason is its place here.
REASONS = (None, *Reason)
# About 5 x 5 mm of ridges. Less leaves room for hardly more than one patch.
FEWEST_CELLS = 38
_FEW_PAIRS = 40
# Pores, minutiae and uneven pressure keep skin below this share of power in one wave.
_PUREST = 0.92
# A likeness from here up to 1 is a poor capture, and no longer no finger.
_NEARLY = 0.7**3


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
_FIRST = _Stage(pairs=9, taps=1, strength=0.105, ridge_score=0.056, irregularity=0.021)
_SECOND = _Stage(pairs=48, taps=2, strength=0.02, ridge_score=0.032, irregularity=0.019)


def check_ridges(frames: Frames, mask: Tensor, middle: Tensor) -> Tensor:
    """Codes of `REASONS`: none for a usable print, else `NO_FINGER` or `POOR_CAPTURE`."""
    pairs, area = pairs_in(mask), area_of(mask)
    plenty = area_of(pairs) >= _FEW_PAIRS

    def second() -> Tensor:
        # A small or broken print needs the windows that overhang its rim as well.
        more = where(plenty, pairs, pairs_in(dilated(mask, 3)))
        return _likeness(frames, more, _SECOND) * area_of(more).at_most(1)

    likeness = where(plenty, _likeness(frames, pairs, _FIRST), 0)
    likeness = only_if((likeness <= 1) & (area > 0), second, likeness)
    poor = where((likeness > 1) & (area >= FEWEST_CELLS), 0, REASONS.index(Reason.POOR_CAPTURE))
    return where((likeness > _NEARLY) & _is_true_detail(frames, middle), poor, REASONS.index(Reason.NO_FINGER))


def _likeness(frames: Frames, pairs: Tensor, stage: _Stage) -> Tensor:
    """How much this is like a finger: above 1 if it passes the stage, and 0 for a pattern too even for skin."""
    flow = measure_flow(frames, pairs, stage.pairs, stage.taps)
    strength, purity = flow.strength(), flow.purity.reshape(0, 1, 1, -1).lowest([4 * stage.pairs // 3 + 1]).max(3)
    # The cleaner the waves, the more their period must wander to be believed.
    uneven = flow.irregularity() >= purity.at_least(0.75) * (stage.irregularity / 0.75)
    # Either can make up for the other: a clear arch hardly turns, and a dry whorl is faint.
    turning = (strength - flow.rectilinearity()).apply("Relu")
    score = strength * turning * turning / stage.ridge_score**3
    return where(uneven & (purity <= _PUREST) & (strength >= stage.strength), score, 0)


def _is_true_detail(frames: Frames, middle: Tensor) -> Tensor:
    """As against moiré, which sampling makes of a pattern so fine that a true reduction loses most of its contrast."""
    side = round(frames.cell / CELL)
    y, x = (np.multiply(one, frames.cell / CELL).astype(int) for one in np.divmod(np.arange(0, 22**2, 5), 22))
    down, across = np.divmod(np.arange(side * side)[:, None], side)
    offsets = frames.offsets(y + down, x + across).reshape(-1)
    blocks = frames.read(frames.corners(middle, int(3 * frames.cell)), offsets, len(y)).float()
    # The allowance of one grey level is for the sensor noise in a faint print.
    return deviation(blocks.mean(2)) + 1 >= 0.66 * deviation(blocks)


def deviation(pixels: Tensor) -> Tensor:
    """The standard deviation of each frame's values."""
    centred = pixels - pixels.mean(2, 3)
    return (centred * centred).mean(2, 3).apply("Sqrt")
