"""Do ridges flow as a finger's do? Measured on pairs of windows that lie side by side."""

import math
from functools import lru_cache

import cv2
import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.spectra import WINDOW, Detail, Values, spectra_at

DPI = 250
CELL = WINDOW // 3

# Tapered windows this many cells apart share next to nothing, so in noise one can't predict the other.
_APART = 2
_NEIGHBOURS = np.ones((3, 3), np.uint8)

Pairs = NDArray[np.intp]


@frozen(eq=False)
class Flow:
    """For each window: its dominant wave, its correlation with its partner's wave, and the wave's share of power."""

    waves: NDArray[np.complex64]
    support: Values
    purity: Values

    def strength(self) -> float:
        """The mean support: 0 for noise, edges and checkerboards, some 0.3 for a print, near 1 for a grating."""
        return math.fsum(self.support.tolist()) / len(self.support)

    def turning(self) -> float:
        """The strength that one direction and its perpendicular don't account for, as they do in text or a wall."""
        quadrupled = np.square(np.square(self.waves / np.abs(self.waves)))
        return self.strength() - abs(complex(quadrupled.dot(self.support))) / len(self.support)

    def orientation(self) -> complex:
        """The mean direction across the ridges, in doubled-angle form. Its magnitude is the coherence."""
        weights = np.maximum(self.support, 1e-6)
        return complex(np.square(self.waves / np.abs(self.waves)).dot(weights) / weights.sum())

    def irregularity(self) -> float:
        """How far the waves typically lie from the conic that fits them best, as a share of their frequency.

        The waves of stripes are one point, those of wavy stripes lie on a line, and those of rings on an
        ellipse. A finger's period wanders whatever the direction.
        """
        x, y = self.waves.real, self.waves.imag
        terms = np.array([x * x, x * y, y * y], np.float64)
        weights = np.maximum(self.support, 1e-6, dtype=np.float64)
        squares = weights * weights
        weighted = terms * squares
        _, conic = cv2.solve(weighted.dot(terms.T), terms.dot(squares)[:, None], flags=cv2.DECOMP_SVD)
        misses = np.abs(conic.ravel().dot(terms) - 1)
        # A geometric mean, so that a few windows on the pattern's rim or centre don't make it look irregular.
        return math.exp(np.log(misses + 0.004).dot(weights) / math.fsum(weights.tolist())) / 2


def pairs_in(mask: Grey) -> Pairs:
    """Two rows of flat cell numbers: all the side-by-side windows that lie wholly within a mask."""
    inner = cv2.erode(mask, _NEIGHBOURS, borderValue=(0,)).view(np.bool_).ravel()
    down = _APART * mask.shape[1]
    (left,) = (inner[:-_APART] & inner[_APART:]).nonzero()
    (upper,) = (inner[:-down] & inner[down:]).nonzero()
    return np.concatenate([left, upper, left + _APART, upper + down]).reshape(2, -1)


@lru_cache(maxsize=1024)
def _evenly(count: int, total: int) -> NDArray[np.intp]:
    return np.arange(total // 2, count * total, total) // count


def measure_flow(detail: Detail, pairs: Pairs, most: int) -> Flow:
    """The flow in some of the pairs, taken evenly."""
    total = pairs.shape[1]
    count = min(most, total)
    width = detail.shape[1] // CELL
    # A window starts one cell above and to the left of the cell that it is centred on.
    rows, columns = np.divmod(pairs.take(_evenly(count, total), axis=1).ravel() - (width + 1), width)
    spectra = spectra_at(detail, rows * CELL, columns * CELL)
    waves, purity = spectra.strongest()
    # A window with next to no power at its own peak holds only the leakage of something coarser.
    support = spectra.support(spectra.peaks.reshape(2, -1)[::-1].ravel()) * (purity > 0.05)
    return Flow(waves, support, purity)
