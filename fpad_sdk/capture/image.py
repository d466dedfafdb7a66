"""A capture in the one form that every later step reads."""

import hashlib
from typing import Any

import cv2
import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike, NDArray

Grey = NDArray[np.uint8]
Points = NDArray[np.float64]

# Interpolation smooths the fine texture that gives a spoof away, so a resolution this close is left alone.
_CLOSE_ENOUGH = 1.2


def reduction(dpi: float, wanted: float) -> float:
    """The factor by which `Capture.near` reduces a capture at `dpi`."""
    ratio = dpi / wanted
    whole = max(1, round(ratio))
    return whole if 1 / _CLOSE_ENOUGH <= ratio / whole <= _CLOSE_ENOUGH else max(1, ratio)


@frozen(eq=False)
class Capture:
    """C-contiguous 8-bit grey pixels with dark ridges on a light ground, at `dpi`.

    `scale` and `origin` lead back to the image that the caller gave: a point here lies at
    `origin + scale * (x, y)` there. A negative scale undoes a reader's flip. Coordinates are continuous:
    the top left pixel covers 0..1.
    """

    pixels: Grey
    dpi: float
    scale: tuple[float, float] = (1.0, 1.0)
    origin: tuple[float, float] = (0.0, 0.0)

    def to_caller(self, points: Points) -> Points:
        """Map points from these pixels to the caller's.

        Args:
            points: Rows of x and y.
        """
        if self.scale == (1, 1) and self.origin == (0, 0):
            return points
        return points * self.scale + self.origin

    def from_caller(self, points: Points) -> Points:
        """Map points from the caller's pixels to these.

        Args:
            points: Rows of x and y.
        """
        return (points - self.origin) / self.scale

    def near(self, dpi: float) -> Capture:
        """This capture, reduced to a resolution near the one that a network works at.

        Nothing is enlarged. A whole factor is used if it comes within 20%, so a 569 dpi capture stays as it is for
        500 dpi, and a 1000 dpi one is halved. The result's `dpi` is its true one, and `to_caller` still holds.

        Args:
            dpi: The resolution to come near.
        """
        factor = reduction(self.dpi, dpi)
        if factor == 1 or min(self.pixels.shape) < factor:
            return self
        # Halving has a fast path in OpenCV that a reduction by 4 lacks.
        step = 2 if factor == 4 else factor
        pixels = cv2.resize(self.pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        scale = (self.scale[0] * step, self.scale[1] * step)
        reduced = Capture(np.asarray(pixels, np.uint8), self.dpi / step, scale, self.origin)
        return reduced if step == factor else reduced.near(dpi)

    def digest(self) -> str:
        """A hash of the picture, the same whichever lossless format held it."""
        digest = hashlib.sha256(repr(self.pixels.shape).encode())
        digest.update(self.pixels.data)
        return digest.hexdigest()[:32]


def windows_at(pixels: NDArray[Any], tops: ArrayLike, lefts: ArrayLike, size: int) -> NDArray[Any]:
    """Copies of square windows of a C-contiguous picture, by their first rows and columns."""
    height, width = pixels.shape
    # What sliding_window_view gives, at a twentieth of its cost.
    every = np.ndarray((height - size + 1, width - size + 1, size, size), pixels.dtype, pixels, 0, pixels.strides * 2)
    return every[np.asarray(tops, np.intp), np.asarray(lefts, np.intp)]
