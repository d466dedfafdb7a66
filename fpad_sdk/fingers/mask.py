"""Which cells of a frame hold ridges. Maps of cells are N x 1 x rows x columns floats, and a mask holds 0 or 1."""

import math

import numpy as np

from fpad_sdk.fingers.frames import Frames
from fpad_sdk.graph.tensor import Tensor, arange

_GOLDEN = (math.sqrt(5) - 1) / 2
# Under this amplitude, in grey levels, detail is rounding noise.
_LEAST_CONTRAST = 1


def cell_maps(frames: Frames) -> tuple[Tensor, Tensor]:
    """Each cell's contrast, which is the mean amplitude of its fine detail, and its grey level: from 16 pixels."""
    rows, columns = ((length.float() / frames.cell + 1e-4).int() * 4 for length in (frames.height, frames.width))
    down, across = arange(rows), arange(columns)
    step = frames.cell / 4

    # Every other sample is shifted by half a step, since ridges of two steps could pass unseen through a square grid.
    def shift(places: Tensor) -> Tensor:
        return (places - (places / 2).apply("Floor") * 2) * (step / 2)

    offsets = frames.offsets(down * step, shift(down))[:, None] + frames.offsets(shift(across), across * step)
    samples = frames.read_all(offsets.reshape(-1)).reshape(0, 1, rows, columns)
    contrast, grey = (
        values.apply("AveragePool", kernel_shape=(4, 4), strides=(4, 4))
        for values in (abs(samples - smoothed(samples)), samples)
    )
    return contrast.apply("Round"), grey


def ridge_mask(contrast: Tensor, share: float = 0.25, cap: float = 0.45) -> Tensor:
    """The cells whose contrast lies this `share` of the way from the frame's lowest to its highest.

    The lowest is the platen's noise, unless the finger fills the frame: hence the `cap`, a share of the highest.
    """
    smooth = smoothed(contrast)
    low, high = smooth.min(2, 3, keepdims=True), smooth.max(2, 3, keepdims=True)
    floor = (low + share * (high - low)).at_most(cap * high).at_least(_LEAST_CONTRAST)
    return majority((contrast > floor).float())


def smoothed(values: Tensor) -> Tensor:
    """The mean of each 3 x 3 neighbourhood."""
    return values.apply("AveragePool", kernel_shape=(3, 3), pads=(1, 1, 1, 1))


def majority(mask: Tensor) -> Tensor:
    """A 3 x 3 median filter."""
    return (smoothed(mask) > 0.49).float()


def eroded(mask: Tensor, height: int, width: int) -> Tensor:
    """The cells around which a rectangle of odd sides lies within the mask, and so within the frame."""
    pads = (height // 2, width // 2) * 2
    share = mask.apply("AveragePool", kernel_shape=(height, width), pads=pads, count_include_pad=1)
    return (share > 1 - 0.5 / (height * width)).float()


def dilated(values: Tensor, side: int) -> Tensor:
    """The highest value in the square of an odd `side` around each cell."""
    return values.apply("MaxPool", kernel_shape=(side, side), pads=(side // 2,) * 4)


def area_of(mask: Tensor) -> Tensor:
    """N counts of cells."""
    return mask.reshape(0, -1).sum(1)


def lattice(mask: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """N x `count` rows and columns of cells: a Fibonacci lattice, so each stands for an equal share of the mask."""
    order = np.arange(count)[:, None]
    widths = mask.sum(3)
    ends = widths.cumsum(2)
    above = ends < ends[:, :, -1:] * ((order + 0.5) / count)
    rows = above.float().sum(2, keepdims=True)
    lines = (arange(mask.length(2)).equals(rows).float() @ mask[:, 0]).cumsum(2)
    columns = (lines < lines[:, :, -1:] * ((0.5 + order * _GOLDEN) % 1)).float().sum(2)
    return rows[:, :, 0], columns
