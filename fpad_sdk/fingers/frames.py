"""A batch of frames in a graph. Each step reads only the pixels that it needs, oriented and resampled on the way."""

import math

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike, NDArray

from fpad_sdk.capture.image import reduction
from fpad_sdk.graph.tensor import Operand, Tensor, constant
from fpad_sdk.sensor import Sensor

# Ridges are sought at about this resolution, in square cells of this many pixels: 0.8 mm.
DPI, CELL = 250, 8


def cell_size(dpi: float) -> float:
    """The side of a cell, in pixels at this resolution."""
    return CELL * reduction(dpi, DPI)


@frozen(eq=False)
class Frames:
    """N frames of one size, at `dpi`, with cells of `cell` pixels. `height` and `width` are int32 of shape [1].

    The pixel at y and x, once the reader's flips are undone, is `flat[:, origin + y * down + x * across]`.
    """

    flat: Tensor
    height: Tensor
    width: Tensor
    dpi: float
    cell: float
    origin: Tensor
    down: Tensor
    across: int
    inverted: bool

    @classmethod
    def of(cls, pixels: Tensor, dpi: float, cell: float, reader: Sensor | None = None) -> Frames:
        """From N x height x width pixels: of captures of any size, or as a `reader` of a declared size gives them."""
        height, width = pixels.length(1), pixels.length(2)
        up = left = inverted = False
        if reader:
            height, width = (constant(np.array([length]), np.int32) for length in (reader.height, reader.width))
            up, left, inverted = reader.flip_vertical, reader.flip_horizontal, reader.inverted
        origin = (height - 1) * width * up + (width - 1) * left
        return cls(
            pixels.reshape(0, -1), height, width, dpi, cell, origin, width * (1 - 2 * up), 1 - 2 * left, inverted
        )

    def offsets(self, y: Operand, x: Operand) -> Tensor:
        """How far a step of whole pixels down and across goes in `flat`."""
        x = constant(x, np.int32).int()
        return constant(y, np.int32).int() * self.down + (x if self.across > 0 else 0 - x)

    def corners(self, y: Tensor, x: Tensor, side: int) -> tuple[Tensor, Tensor]:
        """The top and left of the squares around some points, moved inside the frame."""
        top, left = (
            (middle - side / 2).apply("Round").at_most((length - side).float()).at_least(0)
            for middle, length in ((y, self.height), (x, self.width))
        )
        return top, left

    def read(self, starts: Tensor, offsets: Tensor) -> Tensor:
        """N x P x K pixels, dark ridges on a light ground: those at K `offsets` from each of N x P `starts`."""
        places = (starts + self.origin)[:, :, None] + offsets
        pixels = self.flat.take_along(places.reshape(0, -1), 1).reshape(0, starts.length(1), -1)
        return 255 - pixels.float() if self.inverted else pixels

    def read_all(self, offsets: Tensor) -> Tensor:
        """N x K floats: the pixels at the same K `offsets` from each frame's top left."""
        return self.read(self.flat[:, :1].int() * 0, offsets).float().reshape(0, -1)


def area_taps(places: ArrayLike, factor: float) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """For pixels along one axis of a picture reduced by `factor`: the T x K original pixels, and their weights."""
    starts = np.asarray(places) * factor
    taps = np.floor(starts) + np.arange(math.ceil(factor) + (factor % 1 > 0))[:, None]
    overlap = (np.minimum(taps + 1, starts + factor) - np.maximum(taps, starts)).clip(0)
    return np.where(overlap > 0, taps, taps[0]).astype(np.int32), (overlap / factor).astype(np.float32)


def read_reduced(
    frames: Frames, starts: Tensor, y: ArrayLike, x: ArrayLike, factor: float, variant: Tensor | None = None
) -> Tensor:
    """N x P x K pixels of the frames as `Capture.near` would reduce them, at `y` and `x` from each start.

    With a `variant` for each start, `y` and `x` have a row of K for each variant.
    """
    shape = np.shape(y)
    (ys, down), (xs, across) = (area_taps(np.ravel(places), factor) for places in (y, x))

    def table(values: NDArray[np.generic]) -> NDArray[np.generic]:
        values = np.broadcast_to(values, (len(ys), *ys.shape)).reshape(-1, *shape)
        return np.moveaxis(values, 0, -2).reshape(*shape[:-1], -1)

    offsets, weights = frames.offsets(table(ys[:, None]), table(xs)), constant(table(down[:, None] * across))
    if variant is not None:
        offsets, weights = offsets.take(variant), weights.take(variant)
    pixels = frames.read(starts, offsets)
    if factor == 1:
        return pixels
    weighted = pixels.float() * (weights if factor % 1 else 1 / factor**2)
    return (weighted.reshape(0, 0, -1, shape[-1]).sum(2) + 0.5).apply("Floor")
