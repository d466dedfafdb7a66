"""Is there a finger, and where?"""

import math
import os
import threading

import cv2
import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from fpad_sdk.capture.flow import CELL, DPI, Flow, measure_flow, pairs_in
from fpad_sdk.capture.image import Capture, Grey
from fpad_sdk.capture.mask import ridge_contrast, ridge_mask
from fpad_sdk.capture.small import is_small, is_whole_small_frame, ridge_texture
from fpad_sdk.capture.spectra import Detail, detail_of
from fpad_sdk.result import Reason
from fpad_sdk.sensor import Sensor

# About 5 x 5 mm of ridges. Less leaves room for hardly more than one patch.
FEWEST_CELLS = 38
_FEW_PAIRS = 40
# Pores, minutiae and uneven pressure keep skin below this share of power in one wave.
_PUREST = 0.92

# The check is some fifty calls of microseconds that each let go of the GIL. Threads that overlap in it spend
# longer on waking each other than on the work, so they take turns.
TURN = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=TURN.acquire, after_in_parent=TURN.release, after_in_child=TURN.release)


@frozen
class _Stage:
    """How many pairs of windows to measure, and the least that a finger must then show."""

    pairs: int
    strength: float
    ridge_score: float
    irregularity: float


# A cascade: most prints pass the cheap first stage. Few windows can look like a
# finger by chance, so they are held to more. An odd count keeps the level and the upright pairs apart.
_CASCADE = (
    _Stage(pairs=9, strength=0.11, ridge_score=0.065, irregularity=0.021),
    _Stage(pairs=32, strength=0.07, ridge_score=0.053, irregularity=0.021),
    _Stage(pairs=192, strength=0.02, ridge_score=0.032, irregularity=0.019),
)


@frozen(eq=False)
class Finger:
    """Where the finger lies. `mask[row, column]` covers a square of `cell` pixels from the top left.

    `reason` is None for a usable print, else `NO_FINGER` or `POOR_CAPTURE`. The mask is filled in either way.
    `contrast` is the ridges' mean amplitude in each cell, in grey levels, from which the mask was made.
    """

    mask: NDArray[np.bool_]
    cell: float
    reason: Reason | None
    contrast: Grey | None = None


@frozen(eq=False)
class Texture:
    """A frame as the check sees it: `reduced` to about 250 dpi, its fine `detail`, and each cell's `contrast`."""

    capture: Capture
    reduced: Grey
    detail: Detail
    contrast: Grey
    cell: float


def find_finger(capture: Capture, sensor: Sensor | None = None) -> Finger:
    """Find the textured area of a frame, and check that its texture is ridges that flow as a finger's do.

    The frame is taken as one finger. `fpad_sdk.fingers.segmentation.find_fingers` tells several apart.

    Args:
        sensor: Its reader. A small frame can be usable only if the reader declares that size. Without a
            reader, the frame is taken to be all that it gives.
    """
    with TURN:
        return check_frame(measure_texture(capture), sensor)


def measure_texture(capture: Capture) -> Texture:
    """Measure the fine detail of a frame, in whole cells."""
    small = capture.near(DPI)
    cell = CELL * capture.dpi / small.dpi
    rows, columns = small.pixels.shape[0] // CELL, small.pixels.shape[1] // CELL
    if rows and columns:
        reduced = small.pixels[: rows * CELL, : columns * CELL]
    else:
        reduced = np.zeros((max(rows, 1) * CELL, max(columns, 1) * CELL), np.uint8)
    detail = detail_of(reduced)
    return Texture(capture, reduced, detail, ridge_contrast(detail), cell)


def check_frame(texture: Texture, sensor: Sensor | None) -> Finger:
    """Check a whole frame as one finger, by the rule for small readers if its flow can't be followed."""
    finger = check_region(texture, texture.contrast)
    if finger.reason and is_whole_small_frame(texture.capture, sensor):
        ridges = ridge_texture(texture.capture)
        if ridges and ridges.is_skin():
            return evolve(finger, mask=np.ones_like(finger.mask), reason=None)
    if finger.reason is Reason.NO_FINGER and _is_small_piece(texture, finger.mask.view(np.uint8)):
        return evolve(finger, reason=Reason.POOR_CAPTURE)
    return finger


def check_region(texture: Texture, contrast: Grey) -> Finger:
    """Check one region of a frame for a finger."""
    mask = ridge_mask(contrast)
    reason = _rejection_reason(texture.detail, mask) if min(mask.shape) >= 3 else Reason.NO_FINGER
    if reason is None and _is_moire(texture.capture.pixels, texture.reduced, mask, texture.cell):
        reason = Reason.NO_FINGER
    return Finger(mask.view(np.bool_), texture.cell, reason, contrast)


def _is_small_piece(texture: Texture, mask: Grey) -> bool:
    """Does the mask hold ridges, too few for their flow to be followed?"""
    left, top, width, height = (round(texture.cell * side) for side in cv2.boundingRect(mask))
    if not is_small(width, height, texture.capture.dpi):
        return False
    ridges = ridge_texture(
        Capture(texture.capture.pixels[top : top + height, left : left + width], texture.capture.dpi)
    )
    return ridges is not None and ridges.has_ridges()


def _rejection_reason(detail: Detail, mask: Grey) -> Reason | None:
    pairs = pairs_in(mask)
    if pairs.shape[1] < _FEW_PAIRS:
        # A small or broken print needs the windows that overhang its rim as well.
        pairs = pairs_in(np.asarray(cv2.dilate(mask, np.ones((3, 3), np.uint8)), np.uint8))
    if not pairs.size:
        return Reason.NO_FINGER
    for stage in _CASCADE:
        flow = measure_flow(detail, pairs, stage.pairs)
        ridge_score = _ridge_score(flow, stage)
        if ridge_score > stage.ridge_score:
            return None if cv2.countNonZero(mask) >= FEWEST_CELLS else Reason.POOR_CAPTURE
    return Reason.POOR_CAPTURE if ridge_score > 0.7 * stage.ridge_score else Reason.NO_FINGER


def _ridge_score(flow: Flow, stage: _Stage) -> float:
    """How much this is like a finger: 0 for a pattern too even for skin, and about 0.2 for a clear print."""
    strength = flow.strength()
    if strength < stage.strength:
        return 0
    purity = sorted(flow.purity.tolist())[len(flow.purity) * 2 // 3]
    # The cleaner the waves, the more their period must wander to be believed.
    if purity > _PUREST or flow.irregularity() < stage.irregularity * max(1, purity / 0.75):
        return 0
    # Either can make up for the other: a clear arch hardly turns, and a dry whorl is faint.
    return math.cbrt(strength * max(flow.turning(), 0) ** 2)


def _is_moire(pixels: Grey, small: Grey, mask: Grey, cell: float) -> bool:
    """Did the reduction invent the ridges? A pattern too fine to survive it leaves weak, coarser fringes."""
    (cells,) = mask.view(np.bool_).ravel().nonzero()
    row, column = divmod(int(cells[len(cells) // 2]), mask.shape[1])

    def contrast(picture: Grey, size: float) -> float:
        top, left, side = int(max(0, row - 2) * size), int(max(0, column - 2) * size), int(5 * size)
        return float(cv2.meanStdDev(picture[top : top + side, left : left + side])[1].item())

    # The allowance of one grey level is for the sensor noise in a faint print.
    return contrast(small, CELL) + 1 < 0.66 * contrast(pixels, cell)
