"""Do ridges flow as a finger's do? Measured on the spectra of pairs of windows that lie side by side."""

from functools import cache

import numpy as np
from attrs import frozen

from fpad_sdk.fingers.frames import CELL, Frames
from fpad_sdk.fingers.mask import eroded, lattice
from fpad_sdk.graph.tensor import Tensor, concat, constant

_WINDOW = 3 * CELL
_LONGEST_PERIOD = 9.0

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
    """N x windows: the dominant wave (`x` and `y`, in cycles a pixel at about 250 dpi), its share of the power
    (`purity`), and how well the window repeats at its partner's wave (`support`)."""

    x: Tensor
    y: Tensor
    purity: Tensor
    support: Tensor

    def strength(self) -> Tensor:
        """The mean support: 0 for noise, edges and checkerboards, some 0.3 for a print, near 1 for a grating."""
        return self.support.mean(1)

    def rectilinearity(self) -> Tensor:
        """The part of the strength that one direction and its perpendicular account for, as in text or a wall."""
        xx, yy = self.x * self.x, self.y * self.y
        cosine, sine = (xx - yy) / (xx + yy), 2 * self.x * self.y / (xx + yy)  # Of the doubled angle.
        real, imaginary = (
            ((part * self.support).mean(1)) for part in (cosine * cosine - sine * sine, 2 * cosine * sine)
        )
        return (real * real + imaginary * imaginary).apply("Sqrt")

    def irregularity(self) -> Tensor:
        """How far the waves typically lie from the conic that fits them best, as a share of their frequency.

        The waves of stripes are one point, those of wavy stripes lie on a line, and those of rings on an
        ellipse. A finger's period wanders whatever the direction.
        """
        x, y, weights = self.x[:, None], self.y[:, None], self.support.at_least(1e-3)[:, None]
        # Weighted least squares by Gram-Schmidt, which needs no inverse and so bears a degenerate conic.
        terms = concat([x * x * weights, x * y * weights, y * y * weights, weights], 1)
        for _ in range(3):
            first, terms = terms[:, :1], terms[:, 1:]
            along = (terms * first).sum(2, keepdims=True) / ((first * first).sum(2, keepdims=True) + 1e-14)
            terms = terms - along * first
        # A geometric mean, so that a few windows on the pattern's rim or centre don't make it look irregular.
        logs = (abs(terms / weights) + 0.004).apply("Log")
        return ((logs * weights).sum(1, 2) / weights.sum(1, 2)).apply("Exp") / 2


def pairs_in(mask: Tensor) -> Tensor:
    """The middle cells of all pairs of windows within a mask: a map of level pairs, above one of upright pairs.

    Tapered windows two cells apart share next to nothing, so in noise one can't predict the other.
    """
    return concat([eroded(mask, 3, 5), eroded(mask, 5, 3)], 2)


def measure_flow(frames: Frames, pairs: Tensor, count: int, taps: int = 1) -> Flow:
    """The flow in `count` of the pairs, with each pixel of a window the mean of `taps` x `taps` of the frame's."""
    rows, columns = lattice(pairs, count)
    level_rows = pairs.length(2).float() / 2
    upright = (rows >= level_rows).float()
    rows, level = rows - upright * level_rows, 1 - upright
    y, x = (concat([middle - apart, middle + apart], 1) for middle, apart in ((rows, upright), (columns, level)))
    starts = frames.offsets(*frames.corners((y + 0.5) * frames.cell, (x + 0.5) * frames.cell, int(3 * frames.cell)))
    steps = ((np.arange(_WINDOW) + np.arange(taps)[:, None] / taps) * (frames.cell / CELL)).astype(int)
    offsets = frames.offsets(steps[:, None, :, None], steps[None, :, None, :])
    windows = frames.read(starts, offsets.reshape(-1)).float()
    power = _power(windows.reshape(0, 0, taps**2, -1).mean(2) if taps > 1 else windows)

    peaks = (power * _SEARCHED).argmax(2)
    near = power.take_along(peaks[:, :, None] + _AROUND, 2)
    # There is no purity where the peak is only the slope of something outside the searched band.
    purity = near.sum(2) * near.argmax(2).equals(4).float()
    # A parabola through the logarithms finds the peak between the bins. On a slope, it goes half a bin.
    logs, unit = near.apply("Log"), np.eye(9)
    rise = logs @ (unit[:, [5, 7]] - unit[:, [3, 1]])
    bend = logs @ (2 * unit[:, [4, 4]] - unit[:, [5, 7]] - unit[:, [3, 1]])
    waves = constant(np.stack([_BINS.real, _BINS.imag], 1)).take(peaks)
    waves = waves + rise / (bend.at_least(abs(rise) + 1e-6) * (2 * _WINDOW))
    partners = concat([peaks[:, count:], peaks[:, :count]], 1)
    # A window with next to no power at its own peak holds only the leakage of something coarser.
    support = (power * _templates().take(partners)).sum(2) * (purity > 0.05).float()
    return Flow(waves[:, :, 0], waves[:, :, 1], purity, support)


def _power(windows: Tensor) -> Tensor:
    """The spectra of N x P x pixels, each summing to 1 over half the plane. The DFT is two products with its basis."""
    steps = np.arange(_WINDOW)
    taper = np.sin(np.pi * (steps + 0.5) / _WINDOW) ** 1.5
    across = taper[:, None] * np.exp(-2j * np.pi * np.outer(steps, _ACROSS))
    down = taper * np.exp(-2j * np.pi * np.outer(_DOWN, steps))
    down = np.stack([down, 1j * down], 2).reshape(len(_DOWN), -1)
    centred = (windows - windows.mean(2, keepdims=True)).reshape(0, 0, _WINDOW, _WINDOW)
    halfway = (centred @ np.hstack([across.real, across.imag])).reshape(0, 0, 2 * _WINDOW, -1)
    parts = np.vstack([down.real, down.imag]) @ halfway
    power = (parts * parts).reshape(0, 0, 2, -1).sum(2) * _HIGH_PASS**2 + 1
    return power / (power @ _ONCE[:, None])


@cache
def _templates() -> Tensor:
    """Row p weighs a spectrum into its autocorrelation one period of peak p away, across less along the ridges.

    Power that is the same in all directions (noise) or spread over all periods (an edge, a line) cancels out. The
    runtime fills this table as it loads, which keeps half a megabyte out of the file.
    """
    radius = np.maximum(abs(_BINS), 1 / _WINDOW)
    doubled = (_BINS / radius) ** 2
    directions = np.stack([doubled.real, doubled.imag])
    phases = constant(2 * np.pi * radius) / radius[:, None]
    return (constant(directions.T) @ (directions * _ONCE)) * phases.apply("Cos")
