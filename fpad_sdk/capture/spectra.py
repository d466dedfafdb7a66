"""The strongest wave in small windows of a picture. A finger's ridges are locally a wave."""

from functools import cache

import cv2
import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from fpad_sdk.capture.image import Grey, windows_at

WINDOW = 24
_LONGEST_PERIOD = 9.0

Detail = NDArray[np.int16]
Values = NDArray[np.float32]

# A real picture's spectrum is symmetric, so half of it will do, with a border that gives every peak its neighbours.
_ACROSS = np.arange(-1, WINDOW // 2 + 1) / WINDOW
_DOWN = np.arange(-WINDOW // 2, WINDOW // 2 + 1) / WINDOW
_BINS = (_ACROSS + 1j * _DOWN[:, None]).ravel().astype(np.complex64)
_ONCE = ((1 + np.sign(_BINS.real)) / 2).astype(np.float32)
_SEARCHED = (
    (_BINS.real >= 0) & (_BINS.real < 0.5) & (abs(_BINS.imag) < 0.5) & (abs(_BINS) > 1 / _LONGEST_PERIOD)
).astype(np.float32)
_AROUND = (np.arange(-1, 2) + len(_ACROSS) * np.arange(-1, 2)[:, None]).reshape(9, 1)

# For windows this small, two products with the tapered Fourier basis are quicker than an FFT.
_STEPS = np.arange(WINDOW)
_TAPER = np.sin(np.pi * (_STEPS + 0.5) / WINDOW) ** 1.5
_ROW_BASIS = (_TAPER[:, None] * np.exp(-2j * np.pi * np.outer(_STEPS, _ACROSS))).astype(np.complex64).view(np.float32)
_COLUMN_BASIS = (_TAPER * np.exp(-2j * np.pi * np.outer(_DOWN, _STEPS))).astype(np.complex64)


@frozen(eq=False)
class Spectra:
    """One row of `power` for each window, which sums to 1 over half the plane, and the bin of its peak."""

    power: Values
    peaks: NDArray[np.intp]

    def strongest(self) -> tuple[NDArray[np.complex64], Values]:
        """Each peak as x + iy in cycles a pixel (its sign means nothing), and its share of the window's power.

        The share is 0 where the peak is only the slope of something outside the searched band.
        """
        near = self.power.take(self.peaks + _neighbourhoods(len(self.peaks)))
        # A parabola through the logarithms finds the peak between the bins. On a slope, it goes half a bin.
        level = np.log(near)
        before, after = level[3::-2], level[5::2]
        rise = after - before
        step = rise / (2 * WINDOW * np.maximum(2 * level[4] - before - after, abs(rise) + 1e-6))
        return _BINS[self.peaks] + step[0] + 1j * step[1], near.sum(axis=0) * (near.argmax(axis=0) == 4)

    def support(self, peaks: NDArray[np.intp]) -> Values:
        """How well each window repeats at the period and in the direction of a given peak: 1 at best, 0 for noise."""
        return np.asarray(np.vecdot(self.power, _templates().take(peaks, axis=0)), np.float32)


def detail_of(pixels: Grey) -> Detail:
    """The pixels less their surroundings' mean, which drops shading and keeps periods of about 2 to 9 pixels."""
    return np.asarray(cv2.subtract(pixels, cv2.blur(pixels, (5, 5)), dtype=cv2.CV_16S), np.int16)


def spectra_at(detail: Detail, tops: NDArray[np.intp], lefts: NDArray[np.intp]) -> Spectra:
    """The spectra of some windows."""
    windows = windows_at(detail, tops, lefts, WINDOW).astype(np.float32)
    # One small product for each window, as a single large one would wake the BLAS library's threads.
    amplitude = np.abs(_COLUMN_BASIS @ (windows @ _ROW_BASIS).view(np.complex64)).reshape(len(tops), -1)
    power = np.square(amplitude, out=amplitude)
    power += 1
    power /= power.dot(_ONCE)[:, None]
    return Spectra(power, (power * _SEARCHED).argmax(axis=1))


@cache
def _neighbourhoods(count: int) -> NDArray[np.intp]:
    """For each of `count` spectra in a row, the flat offsets of the 3 x 3 bins around its first bin."""
    return _AROUND + len(_BINS) * np.arange(count)


@cache
def _templates() -> Values:
    """Row p weighs a spectrum into its autocorrelation one period of peak p away, across less along the ridges.

    Power that is the same in all directions (noise) or spread over all periods (an edge, a line) cancels out.
    """
    radius = np.maximum(abs(_BINS), 1e-6)
    doubled = (_BINS / radius) ** 2
    direction = np.outer(doubled.conj(), doubled).real
    return np.asarray(direction * np.cos(2 * np.pi * radius / radius[:, None]) * _ONCE, np.float32)
