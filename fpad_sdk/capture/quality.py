"""Image quality, and the hints that follow from it. Nothing here sees a liveness score."""

import math

import cv2
import numpy as np

from fpad_sdk.capture.finger import FEWEST_CELLS, Finger
from fpad_sdk.capture.image import Capture
from fpad_sdk.result import Hint, Quality

_DPI = 500
# Grey levels are measured on a square in the middle of the print, in pixels at 500 dpi.
_WINDOW = 96
_GROUND_SAMPLES = 8
_LEAST_SHARPNESS = 0.63
# Under this contrast, rounding to whole grey levels hides any blur.
_MEASURABLE_CONTRAST = 3
_LEAST_CONTRAST = 14
_PALE, _LEAST_CONTRAST_WHEN_PALE = 200, 25
_DARKEST_GROUND = 110
_DARKEST_PRINT, _DARKEST_SHARE_OF_GROUND = 45, 0.28
# In cells of 16 pixels at 500 dpi: 73 square millimetres, unless that is over a third of the platen.
_ENOUGH_CELLS, _ENOUGH_OF_PLATEN = 110, 0.35
_DEEP_ENOUGH_CELLS, _DEEP_ENOUGH_OF_PLATEN = 18, 0.65
_CUT_SHARE = 0.7


def ground_level(capture: Capture) -> int:
    """The grey level of the bare platen, or of the valleys: the 95th percentile of a grid of pixels."""
    grid = cv2.resize(capture.pixels, (_GROUND_SAMPLES, _GROUND_SAMPLES), interpolation=cv2.INTER_NEAREST)
    return sorted(grid.tobytes())[_GROUND_SAMPLES**2 * 95 // 100]


def assess(
    capture: Capture, finger: Finger, cells: tuple[int, int, int, int], ground: int
) -> tuple[Quality, list[Hint]]:
    """One finger's quality, and what the person can change about it."""
    column, row, columns, rows = cells if cells[2] else (0, 0, *finger.mask.shape[::-1])
    side = int(_WINDOW * capture.dpi / _DPI)
    left = max(0, int((column + columns / 2) * finger.cell) - side // 2)
    top = max(0, int((row + rows / 2) * finger.cell) - side // 2)
    window, dpi = capture.pixels[top : top + side, left : left + side], capture.dpi
    if dpi > 1.2 * _DPI:
        reduced = Capture(window, dpi).near(_DPI)
        window, dpi = reduced.pixels, reduced.dpi
    means, deviations = cv2.meanStdDev(window)
    level, contrast, sharpness = means.item(), deviations.item(), 0.0
    if contrast and min(window.shape) > 1:
        # The root mean square gradient for each unit of contrast is the mean spatial frequency, whatever the gain.
        steps = math.hypot(cv2.norm(window[1:], window[:-1]), cv2.norm(window[:, 1:], window[:, :-1]))
        sharpness = steps / math.sqrt(window.size) / contrast * dpi / _DPI

    # Each of these three faults also lowers the measures of the next, so only the first is named.
    hints = []
    if ground < _DARKEST_GROUND or level < max(_DARKEST_PRINT, _DARKEST_SHARE_OF_GROUND * ground):
        hints.append(Hint.TOO_DARK)
    elif sharpness < _LEAST_SHARPNESS and contrast > _MEASURABLE_CONTRAST:
        hints.append(Hint.BLURRED)
    elif cells[2] and contrast < (_LEAST_CONTRAST_WHEN_PALE if level > _PALE else _LEAST_CONTRAST):
        hints.append(Hint.TOO_FAINT)
    if cells[2]:
        scale = finger.cell / 16 * _DPI / capture.dpi
        area = cv2.countNonZero(finger.mask.view(np.uint8))
        enough = min(_ENOUGH_CELLS / scale**2, _ENOUGH_OF_PLATEN * finger.mask.size)
        if area < enough or (finger.reason and area < FEWEST_CELLS):
            hints.append(Hint.TOO_LITTLE_AREA)
        if _is_cut_off(finger, cells, scale):
            hints.append(Hint.OFF_THE_EDGE)
    return Quality(ground, contrast, sharpness), hints


def _is_cut_off(finger: Finger, cells: tuple[int, int, int, int], scale: float) -> bool:
    """Does an edge of the frame cut the print near its widest, while there is room on the other side?

    A well placed finger may run off the platen too, but then it reaches far into it.
    """
    column, row, columns, rows = cells
    for mask, start, depth, breadth in ((finger.mask, row, rows, columns), (finger.mask.T, column, columns, rows)):
        if start in (0, len(mask) - depth) and depth < min(
            _DEEP_ENOUGH_CELLS / scale, _DEEP_ENOUGH_OF_PLATEN * len(mask)
        ):
            edge = mask[0] if start == 0 else mask[-1]
            if np.count_nonzero(edge) >= _CUT_SHARE * breadth:
                return True
    return False
