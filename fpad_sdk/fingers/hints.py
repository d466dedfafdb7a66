"""Image quality, and the hints that follow from it. Nothing here sees a liveness score."""

import numpy as np

from fpad_sdk.capture.image import reduction
from fpad_sdk.fingers.check import FEWEST_CELLS, deviation
from fpad_sdk.fingers.frames import Frames, cell_size, read_reduced
from fpad_sdk.graph.tensor import Tensor
from fpad_sdk.result import Hint, Quality

_DPI = 500
# Grey levels are measured on some pairs of lines across a square in the middle of the print.
_WINDOW_CELLS, _LINES = 6, 16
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


def measure_quality(frames: Frames, middle: Tensor) -> list[Tensor]:
    """The fields of `Quality`, and the mean grey level, around a point."""
    # The ground is the bare platen, or the valleys: the 95th percentile of a grid of pixels.
    shares = np.arange(_GROUND_SAMPLES) / _GROUND_SAMPLES
    grid = frames.offsets(frames.height.float() * shares[:, None], frames.width.float() * shares)
    ground = frames.read_all(grid, _GROUND_SAMPLES**2).lowest([_GROUND_SAMPLES**2 * 95 // 100 + 1]).max(3)

    # Each pair of lines is the top of a square half as wide as the window, which keeps it inside the frame.
    half, factor = _WINDOW_CELLS / 2, reduction(frames.dpi, _DPI)
    squares = np.stack([np.linspace(-0.5, 1.5, _LINES), np.resize([-0.5, 0.5], _LINES)], 1) * half
    length = int(half * frames.cell / factor) - 1
    corners = frames.corners(middle + squares, int(half * frames.cell))
    pixels = read_reduced(frames, corners, *np.divmod(np.arange(2 * length), length), factor).float()
    down, across = pixels[..., length:] - pixels[..., :length], pixels[..., 1:length] - pixels[..., : length - 1]
    # The root mean square gradient for each unit of contrast is the mean spatial frequency, whatever the gain.
    gradient = ((down * down).mean(2, 3) + (across * across).mean(2, 3)).apply("Sqrt") * (frames.dpi / factor / _DPI)
    contrast = deviation(pixels)
    return [ground, contrast, gradient / contrast.at_least(1e-3), pixels.mean(2, 3)]


def hints_of(
    quality: Quality, level: float, lines: tuple[list[float], list[float]], dpi: float, *, stopped: bool
) -> tuple[Hint, ...]:
    """What the person can change about one finger.

    Args:
        lines: The count of its cells in each row, and in each column.
    """
    (ground, contrast, sharpness), (widths, heights), hints = quality, lines, []
    area, scale = sum(widths), cell_size(dpi) / 16 * _DPI / dpi
    # Each of these three faults also lowers the measures of the next, so only the first is named.
    if ground < _DARKEST_GROUND or level < max(_DARKEST_PRINT, _DARKEST_SHARE_OF_GROUND * ground):
        hints.append(Hint.TOO_DARK)
    elif sharpness < _LEAST_SHARPNESS and contrast > _MEASURABLE_CONTRAST:
        hints.append(Hint.BLURRED)
    elif area and contrast < (_LEAST_CONTRAST_WHEN_PALE if level > _PALE else _LEAST_CONTRAST):
        hints.append(Hint.TOO_FAINT)
    if area:
        enough = min(_ENOUGH_CELLS / scale**2, _ENOUGH_OF_PLATEN * len(widths) * len(heights))
        if area < enough or (stopped and area < FEWEST_CELLS):
            hints.append(Hint.TOO_LITTLE_AREA)
        if _is_cut_off(widths, heights, scale) or _is_cut_off(heights, widths, scale):
            hints.append(Hint.OFF_THE_EDGE)
    return tuple(hints)


def extent(lines: list[float]) -> tuple[int, int]:
    """The first line that holds cells, and the count of lines from it to the last."""
    filled = bytes(map(bool, lines))
    return max(0, filled.find(1)), len(filled.strip(b"\0"))


def _is_cut_off(lines: list[float], others: list[float], scale: float) -> bool:
    """Does an edge of the frame cut the print near its widest, while there is room on the other side?

    A well placed finger may run off the platen too, but then it reaches far into it.
    """
    edge, deep_enough = max(lines[0], lines[-1]), min(_DEEP_ENOUGH_CELLS / scale, _DEEP_ENOUGH_OF_PLATEN * len(lines))
    return edge > 0 and extent(lines)[1] < deep_enough and edge >= _CUT_SHARE * extent(others)[1]
