"""Do ridges flow as a finger's do? Measured on the spectra of pairs of windows that lie side by side."""

from functools import cache

import numpy as np
from attrs import frozen

from fpad_sdk.fingers.frames import CELL, Frames
from fpad_sdk.fingers.mask import eroded, lattice, second_order
from fpad_sdk.graph.tensor import Tensor, concat, constant, where

_WINDOW = 3 * CELL
_LONGEST_PERIOD = 9.0
# From a vector's `second_order` terms to its doubled-angle form.
_DOUBLED = [[1, 0], [0, 2], [-1, 0]]

# A real picture's spectrum is symmetric, so half of it will do, with a border that gives every peak its neighbours.
_ACROSS = np.arange(-1, _WINDOW // 2 + 1) / _WINDOW
_DOWN = np.arange(-_WINDOW // 2, _WINDOW // 2 + 1) / _WINDOW
_BINS = (_ACROSS + 1j * _DOWN[:, None]).ravel()
_ONCE = (1 + np.sign(_BINS.real)) / 2
_SEARCHED = (_BINS.real >= 0) & (_BINS.real < 0.5) & (abs(_BINS.imag) < 0.5) & (abs(_BINS) > 1 / _LONGEST_PERIOD)
_AROUND = (np.arange(-1, 2) + len(_ACROSS) * np.arange(-1, 2)[:, None]).ravel()
# The response of taking off a 5 x 5 mean, which drops shading and keeps periods of about 2 to 9 pixels.
_HIGH_PASS = 1 - np.prod([np.sinc(5 * part) / np.sinc(part) for part in (_BINS.real, _BINS.imag)], axis=0)


@frozen(eq=False)
class Flow:
    """For each window: its dominant wave (y and x, in cycles a pixel at about 250 dpi), that wave's share of the
    power (`purity`), and how well the window repeats at its partner's wave (`support`)."""

    waves: Tensor
    purity: Tensor
    support: Tensor

    def strength(self) -> Tensor:
        """The mean support: 0 for noise, edges and checkerboards, some 0.3 for a print, near 1 for a grating."""
        return self.support.mean(2)

    def rectilinearity(self) -> Tensor:
        """The part of the strength that one direction and its perpendicular account for, as in text or a wall."""
        squares = second_order(self.waves)
        doubled = squares @ _DOUBLED / (squares @ [[1], [0], [1]])
        quadrupled = second_order(doubled) @ _DOUBLED
        return (quadrupled * self.support).mean(2).apply("ReduceL2", constant([3], np.int64))

    def irregularity(self) -> Tensor:
        """How far the waves typically lie from the conic that fits them best, as a share of their frequency.

        The waves of stripes are one point, those of wavy stripes lie on a line, and those of rings on an
        ellipse. A finger's period wanders whatever the direction.
        """
        weights = self.support.at_least(1e-3)
        # Weighted least squares by Gram-Schmidt, which needs no inverse and so bears a degenerate conic.
        terms = concat([second_order(self.waves) * weights, weights], 3)
        for column in range(3):
            products = (terms * (term := terms[..., column])).sum(2)
            terms = terms - term * (products / (products[..., column] + 1e-11))
        # A geometric mean, so that a few windows on the pattern's rim or centre don't make it look irregular.
        logs = (abs(terms[..., 3] / weights) + 0.004).apply("Log")
        return ((logs * weights).sum(2) / weights.sum(2)).apply("Exp") / 2


def pairs_in(mask: Tensor) -> Tensor:
    """The middle cells of all pairs of windows within a mask: a map of level pairs, above one of upright pairs.

    Tapered windows two cells apart share next to nothing, so in noise one can't predict the other.
    """
    return concat([eroded(mask, 3, 5), eroded(mask, 5, 3)], 2)


def measure_flow(frames: Frames, pairs: Tensor, count: int, taps: int = 1) -> Flow:
    """The flow in `count` of the pairs. Each pixel is the mean of `taps` x `taps`, to average out noise."""
    points, rows = lattice(pairs, count), frames.grid[0].float()
    upright = (points[..., 0] >= rows).float()
    middles, apart = points - upright * (rows * [1, 0]), upright * [1, -1] + [0, 1]
    corners = frames.corners(concat([middles - apart, middles + apart], 2), int(3 * frames.cell))
    steps = (np.arange(_WINDOW) + np.arange(taps)[:, None] / taps) * (frames.cell / CELL)
    offsets = frames.offsets(steps[:, None, :, None], steps[None, :, None, :]).reshape(-1)
    windows = frames.read(corners, offsets, (taps * _WINDOW) ** 2).float()
    power = _power(windows.reshape(0, 2 * count, taps**2, -1).mean(2) if taps > 1 else windows)

    peaks = (power * _SEARCHED).argmax(3)
    near = power.take_along(peaks + _AROUND, 3)
    # There is no purity where the peak is only the slope of something outside the searched band.
    purity = where(near[..., 4] >= near.max(3), near.sum(3), 0)
    # A parabola through the logarithms finds the peak between the bins. On a slope, it goes half a bin.
    logs, (before, peak, after) = near.apply("Log"), (np.eye(9)[:, bins] for bins in ([1, 3], [4, 4], [7, 5]))
    rise, bend = logs @ (after - before), logs @ (2 * peak - before - after)
    peaks = peaks.reshape(0, 1, -1)
    waves = constant(np.stack([_BINS.imag, _BINS.real], 1)).take(peaks)
    waves = waves + rise / (bend.at_least(abs(rise) + 1e-6) * (2 * _WINDOW))
    partners = peaks.apply("Gather", constant(np.roll(np.arange(2 * count), count), np.int64), axis=2)
    # A window with next to no power at its own peak holds only the leakage of something coarser.
    return Flow(waves, purity, where(purity > 0.05, (power * _templates().take(partners).float()).sum(3) / 127, 0))


def _power(windows: Tensor) -> Tensor:
    """The spectra of windows, each summing to 1 over half the plane. The DFT is two products with its basis."""
    steps = np.arange(_WINDOW)
    taper = np.sin(np.pi * (steps + 0.5) / _WINDOW) ** 1.5
    across = taper[:, None] * np.exp(-2j * np.pi * np.outer(steps, _ACROSS))
    down = taper * np.exp(-2j * np.pi * np.outer(_DOWN, steps))
    down = np.stack([down, 1j * down], 2).reshape(len(_DOWN), -1)
    centred = (windows - windows.mean(3)).reshape(0, -1, _WINDOW, _WINDOW)
    halfway = (centred @ np.hstack([across.real, across.imag])).reshape(0, 0, 2 * _WINDOW, -1)
    parts = np.vstack([down.real, down.imag]) @ halfway
    power: Tensor = (parts * parts).reshape(0, 0, 2, -1).sum(2).reshape(0, 1, -1, len(_BINS)) * _HIGH_PASS**2 + 1
    return power / (power @ _ONCE[:, None])


@cache
def _templates() -> Tensor:
    """Row p weighs a spectrum into its autocorrelation one period of peak p away, across less along the ridges.

    Power that is the same in all directions (noise) or spread over all periods (an edge, a line) cancels out. The
    weights are in 127ths, which keeps the file small.
    """
    radius = np.maximum(abs(_BINS), 1 / _WINDOW)
    doubled = (_BINS / radius) ** 2
    weights = np.outer(doubled.conj(), doubled).real * np.cos(2 * np.pi * radius / radius[:, None]) * _ONCE
    return constant(np.rint(127 * weights), np.int8)
