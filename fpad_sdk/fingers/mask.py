"""Which cells of a frame hold ridges. A mask is a map of cells that holds 0 or 1."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fpad_sdk.fingers.frames import Frames
from fpad_sdk.graph.tensor import Tensor, arange, concat

_GOLDEN = (math.sqrt(5) - 1) / 2
# Under this amplitude, in grey levels, detail is rounding noise.
_LEAST_CONTRAST = 1


def cell_maps(frames: Frames) -> tuple[Tensor, Tensor]:
    """Each cell's contrast, which is the mean amplitude of its fine detail, and its grey level: from 16 pixels."""
    rows, columns = (count * 4 for count in frames.grid)
    down, across, step = arange(rows), arange(columns), frames.cell / 4

    # Every other sample is shifted by half a step, since ridges of two steps could pass unseen through a square grid.
    def shift(places: Tensor) -> Tensor:
        return (places - (places / 2).int().float() * 2) * (step / 2)

    starts = frames.offsets(down * step, shift(down)).reshape(-1, 1)
    samples = frames.read_all(starts + frames.offsets(shift(across), across * step), columns)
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
    low, high = smooth.min(2, 3), smooth.max(2, 3)
    floor = (low + share * (high - low)).at_most(cap * high).at_least(_LEAST_CONTRAST)
    return majority((contrast > floor).float())


def smoothed(values: Tensor) -> Tensor:
    """The mean of each 3 x 3 neighbourhood."""
    return values.apply("AveragePool", kernel_shape=(3, 3), pads=(1, 1, 1, 1))


def majority(mask: Tensor) -> Tensor:
    """A 3 x 3 median filter."""
    return smoothed(mask).apply("Round")


def eroded(mask: Tensor, height: int, width: int) -> Tensor:
    """The cells around which a rectangle of odd sides lies within the mask, and so within the frame."""
    pads = (height // 2, width // 2) * 2
    share = mask.apply("AveragePool", kernel_shape=(height, width), pads=pads, count_include_pad=1)
    return (share > 1 - 0.5 / (height * width)).float()


def dilated(values: Tensor, side: int) -> Tensor:
    """The highest value in the square of an odd `side` around each cell."""
    return values.apply("MaxPool", kernel_shape=(side, side), pads=(side // 2,) * 4)


def area_of(mask: Tensor) -> Tensor:
    return mask.sum(2, 3)


def cell_places(frames: Frames) -> Tensor:
    """The row and the column of each cell, in reading order."""
    rows, columns = frames.grid
    down, across = arange(rows).reshape(-1, 1, 1) * [1, 0], arange(columns).reshape(-1, 1) * [0, 1]
    return (down + across).reshape(-1, 2)


def second_order(points: Tensor) -> Tensor:
    """y * y, y * x and x * x."""
    return (points @ [[1, 1, 0], [0, 0, 1]]) * (points @ [[1, 0, 0], [0, 1, 1]])


def centroid(frames: Frames, mask: Tensor) -> Tensor:
    """One point, in cells. That of an empty mask is the middle of the frame."""
    weights = (mask + 1e-6).reshape(0, 1, 1, -1)
    return weights @ cell_places(frames) / weights.sum(3)


def lattice(mask: Tensor, count: int) -> Tensor:
    """`count` points, in cells: a Fibonacci lattice, so each stands for an equal share of the mask."""

    def quantiles(counts: Tensor, shares: ArrayLike) -> Tensor:
        """1 from where the running sum reaches each share."""
        return (counts.cumsum(3) >= counts.sum(3) * shares).float()

    order = np.arange(count)[:, None]
    down = quantiles(mask.sum(3).reshape(0, 1, 1, -1), (order + 0.5) / count)
    across = quantiles(down.apply("Hardmax") @ mask, (0.5 + order * _GOLDEN) % 1)
    return concat([down.argmax(3), across.argmax(3)], 3).float()
