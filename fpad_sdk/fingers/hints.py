"""Image quality, and the hints that follow from it. Nothing here sees a liveness score."""

import numpy as np

from fpad_sdk.capture.image import reduction
from fpad_sdk.fingers.check import FEWEST_CELLS, deviation
from fpad_sdk.fingers.frames import Frames, read_reduced
from fpad_sdk.fingers.mask import area_of
from fpad_sdk.graph.tensor import Tensor, arange, where
from fpad_sdk.result import Hint

_DPI = 500
# Grey levels are measured on some pairs of lines across a square in the middle of the print.
_WINDOW_CELLS, _LINES = 6, 12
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


def assess(frames: Frames, mask: Tensor, reason: Tensor) -> list[Tensor]:
    """N floats each: the mask's column, row, columns and rows; the fields of `Quality`; and a bit for each `Hint`."""
    widths, heights = mask.sum(3)[:, 0], mask.sum(2)[:, 0]
    (row, rows), (column, columns) = _extent(widths), _extent(heights)
    area, scale = area_of(mask), frames.cell / 16 * _DPI / frames.dpi
    found = area > 0
    y, x = (
        where(found, (first + count / 2) * frames.cell, length.float() / 2)
        for first, count, length in ((row, rows, frames.height), (column, columns, frames.width))
    )
    ground, (level, contrast, sharpness) = _ground_level(frames), _grey_levels(frames, y, x)

    # Each of these three faults also lowers the measures of the next, so only the first is named.
    dark = (ground < _DARKEST_GROUND) | (level < (ground * _DARKEST_SHARE_OF_GROUND).at_least(_DARKEST_PRINT))
    blurred = ~dark & (sharpness < _LEAST_SHARPNESS) & (contrast > _MEASURABLE_CONTRAST)
    faint = ~dark & ~blurred & (contrast < where(level > _PALE, _LEAST_CONTRAST_WHEN_PALE, _LEAST_CONTRAST))
    enough = ((mask.length(2) * mask.length(3)).float() * _ENOUGH_OF_PLATEN).at_most(_ENOUGH_CELLS / scale**2)
    hints = {
        Hint.TOO_DARK: dark,
        Hint.BLURRED: blurred,
        Hint.TOO_FAINT: found & faint,
        Hint.TOO_LITTLE_AREA: found & ((area < enough) | ((reason > 0) & (area < FEWEST_CELLS))),
        Hint.OFF_THE_EDGE: found & (_is_cut(widths, rows, columns, scale) | _is_cut(heights, columns, rows, scale)),
    }
    first, *others = (hints[hint].float() * 2**bit for bit, hint in enumerate(Hint))
    return [column, row, columns, rows, ground, contrast, sharpness, sum(others, first)]


def _extent(lines: Tensor) -> tuple[Tensor, Tensor]:
    """The first line that holds cells, and the count of lines from it to the last."""
    filled = lines.at_most(1)
    first = filled.argmax(1).float()
    return first, (filled * (arange(lines.length(1)) + 1)).max(1) - first


def _ground_level(frames: Frames) -> Tensor:
    """The grey level of the bare platen, or of the valleys: the 95th percentile of a grid of pixels."""
    shares = np.arange(_GROUND_SAMPLES) / _GROUND_SAMPLES
    grid = frames.offsets(frames.height.float() * shares[:, None], frames.width.float() * shares)
    return frames.read_all(grid.reshape(-1)).lowest([_GROUND_SAMPLES**2 * 95 // 100 + 1]).max(1)


def _grey_levels(frames: Frames, y: Tensor, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, the standard deviation and the mean spatial frequency around N points."""
    factor = reduction(frames.dpi, _DPI)
    length = int(_WINDOW_CELLS / 2 * frames.cell / factor) - 1
    side = _WINDOW_CELLS * frames.cell
    down, across = np.linspace(-side / 2, side / 2, 2 * _LINES), np.tile([-side / 4, side / 4], _LINES)
    # Each line is the top of a square, which keeps it inside the frame.
    starts = frames.offsets(*frames.corners(y[:, None] + (down + side / 4), x[:, None] + across, int(side / 2)))
    pixels = read_reduced(frames, starts, *np.divmod(np.arange(2 * length), length), factor).float()
    upper = pixels[:, :, :length]
    steps = pixels[:, :, length:] - upper, upper[:, :, 1:] - upper[:, :, :-1]
    vertical, horizontal = ((step * step).mean(1, 2) for step in steps)
    contrast = deviation(pixels)
    # The root mean square gradient for each unit of contrast is the mean spatial frequency, whatever the gain.
    sharpness = (vertical + horizontal).apply("Sqrt") / contrast.at_least(1e-3) * (frames.dpi / factor / _DPI)
    return pixels.mean(1, 2), contrast, sharpness


def _is_cut(lines: Tensor, depth: Tensor, breadth: Tensor, scale: float) -> Tensor:
    """Does an edge of the frame cut the print near its widest, while there is room on the other side?

    A well placed finger may run off the platen too, but then it reaches far into it.
    """
    deep_enough = (lines.length(1).float() * _DEEP_ENOUGH_OF_PLATEN).at_most(_DEEP_ENOUGH_CELLS / scale)
    return (depth < deep_enough) & (lines[:, 0].at_least(lines[:, -1]) >= breadth * _CUT_SHARE)
