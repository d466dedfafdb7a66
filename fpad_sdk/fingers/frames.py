"""A batch of frames in a graph. Each step reads only the pixels that it needs, oriented and resampled on the way.

All tensors have four axes, the first for the N frames and the second of length 1. So a map of cells is
N x 1 x rows x columns, P points are N x 1 x P x 2 (y, then x), and a number for each frame is N x 1 x 1 x 1.
"""

import math

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike, NDArray

from fpad_sdk.capture.image import reduction
from fpad_sdk.graph.tensor import Operand, Tensor, concat, constant, where
from fpad_sdk.sensor import Sensor

# Ridges are sought at about this resolution, in square cells of this many pixels: 0.8 mm.
DPI, CELL = 250, 8


def cell_size(dpi: float) -> float:
    """The side of a cell, in pixels at this resolution."""
    return CELL * reduction(dpi, DPI)


@frozen(eq=False)
class Frames:
    """N frames of one size, at `dpi`, with cells of `cell` pixels. `height` and `width` are int32 of shape [1].

    With a `reader`, they are as it gives them. Without one, their polarity and flips have been undone.
    """

    flat: Tensor
    height: Tensor
    width: Tensor
    dpi: float
    cell: float
    reader: Sensor | None = None

    @classmethod
    def of(
        cls, pixels: Tensor, dpi: float, cell: float, reader: Sensor | None = None, *, widened: bool = False
    ) -> Frames:
        """From a graph's input of N x height x width pixels. What follows from a fixed size is worked out now."""
        height, width = (
            pixels.length(axis) if isinstance(length, str) else constant([length], np.int32)
            for axis, length in enumerate(pixels.attributes["shape"][1:], 1)
        )
        return cls((pixels.float() if widened else pixels).reshape(0, -1), height, width, dpi, cell, reader)

    @property
    def grid(self) -> tuple[Tensor, Tensor]:
        """The rows and the columns of whole cells."""
        return (self.height.float() / self.cell + 1e-4).int(), (self.width.float() / self.cell + 1e-4).int()

    def offsets(self, y: Operand, x: Operand) -> Tensor:
        """How far a step of whole pixels down and across goes in `flat`."""
        across, down = self._steps
        return constant(y, np.int32).int() * (self.width * down) + constant(x, np.int32).int() * across

    def corners(self, cells: Tensor, side: int) -> Tensor:
        """The top left pixels of the squares around some cells, moved inside the frame."""
        last = (concat([self.height, self.width], 0) - side).float()
        return (cells * self.cell + ((self.cell - side) / 2 + 0.5)).at_most(last).at_least(0).int()

    def read(self, corners: Tensor, offsets: Tensor, count: Tensor | int) -> Tensor:
        """N x 1 x P x `count` pixels, dark ridges on a light ground: those at `offsets` from each of P corners."""
        across, down = self._steps
        origin = (self.height - 1) * self.width * (down < 0) + (self.width - 1) * (across < 0)
        places = (corners * self.offsets([1, 0], [0, 1])).sum(3) + (offsets + origin)
        pixels = self.flat.take_along(places.reshape(0, -1), 1).reshape(0, 1, -1, count)
        if self.reader is None:
            return pixels
        if (bits := self.reader.bits or 8) < 8:
            # As for an array: values that don't fill the byte are spread over it.
            white = self.flat.max(1).float().reshape(0, 1, 1, 1)
            pixels = (pixels.float() * where(white < 2**bits, 255 / (2**bits - 1), 1)).apply("Round")
        return 255 - pixels.float() if self.reader.inverted else pixels

    def read_all(self, offsets: Tensor, columns: Tensor | int) -> Tensor:
        """The pixels at the same `offsets` from each frame's top left, as floats in rows of `columns`."""
        top_left = (self.flat[..., :2].int() * 0).reshape(0, 1, 1, 2)
        return self.read(top_left, offsets.reshape(-1), columns).float()

    @property
    def _steps(self) -> tuple[int, int]:
        """-1 across and down where the reader mirrors that way."""
        reader = self.reader
        return (1 - 2 * reader.flip_horizontal, 1 - 2 * reader.flip_vertical) if reader else (1, 1)


def area_taps(places: ArrayLike, factor: float) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """For pixels along one axis of a picture reduced by `factor`: the T x K original pixels, and their weights."""
    starts = np.asarray(places) * factor
    taps = np.floor(starts) + np.arange(math.ceil(factor) + (factor % 1 > 0))[:, None]
    overlap = (np.minimum(taps + 1, starts + factor) - np.maximum(taps, starts)).clip(0)
    return np.where(overlap > 0, taps, taps[0]).astype(np.int32), (overlap / factor).astype(np.float32)


def read_reduced(
    frames: Frames, corners: Tensor, y: ArrayLike, x: ArrayLike, factor: float, variant: Tensor | None = None
) -> Tensor:
    """N x 1 x P x K pixels of the frames as `Capture.near` would reduce them, at `y` and `x` from each corner.

    With a `variant` for each corner (N x 1 x P), `y` and `x` have a row of K for each variant.
    """
    shape = np.shape(y)
    (ys, down), (xs, across) = (area_taps(np.ravel(places), factor) for places in (y, x))

    def table(values: NDArray[np.generic]) -> NDArray[np.generic]:
        values = np.broadcast_to(values, (len(ys), *ys.shape)).reshape(-1, *shape)
        return np.moveaxis(values, 0, -2).reshape(*shape[:-1], -1)

    offsets, weights = frames.offsets(table(ys[:, None]), table(xs)), constant(table(down[:, None] * across))
    if variant is not None:
        offsets, weights = offsets.take(variant), weights.take(variant)
    pixels = frames.read(corners, offsets, len(ys) ** 2 * shape[-1])
    if factor == 1:
        return pixels
    weighted = pixels.float() * (weights if factor % 1 else 1 / factor**2)
    return (weighted.reshape(0, -1, len(ys) ** 2, shape[-1]).sum(2) + 0.5).apply("Floor").reshape(0, 1, -1, shape[-1])
