"""The default extractor: a fixed number of patches, spread evenly over the finger. It needs no minutiae."""

import math

import numpy as np
from attrs import field, frozen, validators

from fpad_sdk.interfaces import Capture, Finger, Patches, Points
from fpad_sdk.toolkit.tracing import (
    Frames,
    Tensor,
    area_of,
    cut_patches,
    eroded,
    lattice,
    read_reduced,
    ridge_mask,
    where,
)

# Faint ridges have this share of the frame's range of contrast, or this share of its highest.
_FAINTEST = 0.07, 0.2


@frozen(kw_only=True, cache_hash=True)
class SpreadExtractor:
    """`count` patches at 500 dpi. At a higher resolution each shows less skin, so with `grow` there are a few more.

    With `faint`, ridges of a tenth of the print's highest contrast get patches too, so that a faint spoof can't
    hide beside firm skin. With `aligned`, each patch is mirrored and transposed, which loses nothing, so that its
    ridges lie within one 45-degree sector: a small network then needs kernels for a quarter of the directions.
    """

    size: int = field(default=48, validator=[validators.ge(16), validators.le(512)])
    count: int = field(default=12, validator=[validators.ge(1), validators.le(1000)])
    faint: bool = field(default=False, validator=validators.instance_of(bool))
    aligned: bool = field(default=False, validator=validators.instance_of(bool))
    grow: bool = field(default=True, validator=validators.instance_of(bool))
    revision: int = field(default=1, init=False)

    def extract(self, capture: Capture, finger: Finger, minutiae: Points | None = None) -> Patches:
        if min(capture.pixels.shape) < self.size or not finger.mask.any():
            return Patches(np.empty((0, self.size, self.size), np.uint8), np.empty((0, 2)))
        pixels, centres = cut_patches(self, capture, finger)
        return Patches(pixels, centres.astype(np.float64))

    def trace(self, frames: Frames, mask: Tensor, contrast: Tensor, factor: float) -> tuple[Tensor, Tensor]:
        size, side = self.size, math.ceil(self.size * factor)
        count = int(self.count * math.sqrt(max(1, frames.dpi / factor / 500) if self.grow else 1))
        if self.faint:
            mask = mask.at_least(ridge_mask(contrast, *_FAINTEST))
        # Staying off the rim keeps the platen out of the patches, unless the print is too thin for that.
        span = 2 * max(1, int(side / frames.cell / 2)) + 1
        inner = eroded(mask, span, span)
        corners = frames.corners(lattice(where(area_of(inner) >= 2 * count, inner, mask), count), side)
        y, x = np.divmod(np.arange(size * size), size)
        if self.aligned:
            # As it is, transposed, mirrored, and both.
            ys, xs = np.array([y, x, y, size - 1 - x]), np.array([x, y, size - 1 - x, y])
            pixels = read_reduced(frames, corners, ys, xs, factor, self._sector(frames, corners, factor))
        else:
            pixels = read_reduced(frames, corners, y, x, factor)
        centres = corners.float() @ [[0, 1], [1, 0]] + size * factor / 2
        return pixels.astype(frames.flat.dtype).reshape(-1, size, size), centres

    def _sector(self, frames: Frames, corners: Tensor, factor: float) -> Tensor:
        """The ridges' direction in each patch, 0 to 3, by the structure tensor of diagonal differences."""
        y, x = np.divmod(np.arange((self.size // 4) ** 2), self.size // 4)
        down, across = np.array([[[0], [0], [2], [2]], [[0], [2], [0], [2]]])
        offsets = frames.offsets(factor * (4 * y + down), factor * (4 * x + across)).reshape(-1)
        squares = frames.read(corners, offsets, len(y)).float().reshape(0, -1, 4, len(y))
        diagonals = [[-1, 0, 0, 1], [0, 1, -1, 0]] @ squares
        tensor = (diagonals @ diagonals.apply("Transpose", perm=(0, 1, 3, 2))).reshape(0, 1, -1, 4)
        # Whether the ridges are nearer upright than level, and which way they lean.
        return ((tensor @ [[0, 1], [1, 0], [0, 0], [0, -1]] > 0).float() @ [1, 2]).int()
