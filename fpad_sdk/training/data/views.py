"""Other views of a capture: tiles of it, placed and processed at random before their patches are cut.

A usual view is what the same reader and host could give in the field, so it keeps its label. A degraded view is
not: the gates learn to stop it whatever it shows, since a filter can wipe out what gives a spoof away.
"""

from collections.abc import Callable, Collection, Mapping

import cv2
import numpy as np
from attrs import frozen
from numpy.random import Generator

from fpad_sdk.capture.image import Capture, Grey, Points
from fpad_sdk.evaluation.stress import processing as ops
from fpad_sdk.fingers.frames import CELL, DPI

Transform = Callable[[Grey, Generator], Grey]
# Each kind's weight in the draw, and its transform.
Table = Mapping[str, tuple[float, Transform]]

_TILE_CELLS = 10
_TURNED_SHARE = 0.35
_NEXT_STEP_SHARE, _MOST_STEPS = 0.35, 4
_INTERPOLATIONS = (cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_NEAREST)
_MORPHOLOGY = (cv2.MORPH_OPEN, cv2.MORPH_CLOSE, cv2.MORPH_ERODE, cv2.MORPH_DILATE)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _any(rng: Generator, *values: int) -> int:
    return values[rng.integers(len(values))]


def random_filter(pixels: Grey, rng: Generator) -> Grey:
    """Through one layer of a network with random weights, which stands for the filters that no list names."""
    grey = pixels.astype(np.float32)
    size = _any(rng, 2, 3, 3, 4, 5)
    weights = rng.random((size, size), np.float32) ** rng.uniform(1, 6)
    smooth = cv2.filter2D(grey, -1, weights / weights.sum())
    bent = np.zeros_like(grey)
    sign = rng.choice([-1, 1], 4) if rng.random() < 0.4 else np.full(4, _any(rng, -1, 1))
    for weight in (sign * rng.uniform(0.2, 1, 4)).tolist():
        kernel = rng.standard_normal((size, size), np.float32) ** 3
        bent += weight * np.abs(cv2.filter2D(grey, -1, kernel - kernel.mean())) ** rng.uniform(0.6, 1.2)
    # Measured against the print's own slopes, so that the change is always there to be seen.
    reach = float(np.abs(np.diff(grey)).mean()) * rng.uniform(0.5, 1.3) * size / 3
    mixed = grey + (smooth - grey) * rng.uniform(0.4, 1.1)
    return ops.as_grey(mixed + bent * (reach / (np.abs(bent).mean() + 1e-6)))


def _random_detail(pixels: Grey, rng: Generator) -> Grey:
    """The fine detail through a random curve that takes much of it away, as denoisers and codecs do."""
    smooth = ops.blurred(pixels.astype(np.float32), log_uniform(rng, 0.9, 2))
    detail = pixels - smooth
    knots = np.linspace(-3, 3, 9) * (detail.std() + 0.1)
    gains = rng.permutation([0, 0, 0, 0, 0, *rng.uniform(0, 1.3, 4)])
    if rng.random() < 0.6:  # Most keep the edges of one side, or of both.
        gains = (
            np.clip(rng.uniform(-1, 1) * knots + rng.uniform(-0.3, 1) * np.abs(knots), 0, knots[-1] / 2) / knots[-1] * 2
        )
    return ops.as_grey(smooth + detail * np.interp(detail, knots, gains))


_TONE: Table = {
    "none": (4.5, lambda p, rng: p),
    "fading": (1.6, lambda p, rng: ops.faded(p, rng.uniform(0.35, 0.85))),
    "lightening": (0.6, lambda p, rng: ops.linear(p, 1, rng.uniform(15, 50))),
    "gain": (2, lambda p, rng: ops.linear(p, rng.uniform(0.8, 1.2))),
    "stretch": (1, lambda p, rng: ops.stretched(p, rng.uniform(0, 0.02))),
    "unsharp": (2, lambda p, rng: ops.sharpened(p, rng.uniform(0.7, 1.4), rng.uniform(0.4, 1.3))),
}
_STORAGE: Table = {
    "none": (5, lambda p, rng: p),
    "jpeg": (1.2, lambda p, rng: ops.through_jpeg(p, int(rng.integers(65, 96)))),
    "jpeg-2000": (0.3, lambda p, rng: ops.through_jpeg_2000(p, rng.uniform(4, 10))),
    "4-bit": (1.2, lambda p, rng: ops.quantised(p, 4) if rng.random() < 0.7 else ops.as_grey(p & 0xF0)),
    "wsq": (2.6 * ops.HAS_WSQ, lambda p, rng: ops.through_wsq(p, int(rng.integers(9, 18)))),
}
DEGRADATIONS: Table = {
    "blur": (2.5, lambda p, rng: ops.blurred(p, 0.7 * 4.3 ** rng.random() ** 1.5)),
    "median": (1.5, lambda p, rng: ops.as_grey(cv2.medianBlur(p, _any(rng, 3, 3, 5, 7)))),
    "bilateral": (1, lambda p, rng: ops.as_grey(cv2.bilateralFilter(p, _any(rng, 5, 7), log_uniform(rng, 20, 90), 5))),
    "non-local-means": (0.5, lambda p, rng: ops.denoised(p, log_uniform(rng, 7, 25), 7)),
    "morphology": (1.5, lambda p, rng: ops.morphed(p, _any(rng, *_MORPHOLOGY), _any(rng, 2, 3, 3), _any(rng, 0, 0, 1))),
    # Thicker ridges hide a cast's grain, and change a print so little that the network needs many examples.
    "erosion": (1.8, lambda p, rng: ops.morphed(p, cv2.MORPH_ERODE, _any(rng, 2, 2, 3), _any(rng, 0, 0, 1))),
    "resampling": (1, lambda p, rng: ops.resampled(p, rng.uniform(0.35, 0.62), _any(rng, *_INTERPOLATIONS[1:]))),
    # Each interpolation leaves another grain, and the blocky ones can pass for skin's.
    "shrinking": (2, lambda p, rng: ops.scaled(p, rng.uniform(0.45, 0.8), _any(rng, *_INTERPOLATIONS))),
    "enlarging": (1.6, lambda p, rng: ops.scaled(p, log_uniform(rng, 1.3, 2.1), _any(rng, *_INTERPOLATIONS))),
    "random-filter": (4, random_filter),
    "random-detail": (2.5, _random_detail),
    "faintness": (1, lambda p, rng: ops.faded(p, log_uniform(rng, 0.06, 0.22))),
    "noise": (1.5, lambda p, rng: ops.noisy(p, log_uniform(rng, 9, 45), rng)),
    "inversion": (0.7, lambda p, rng: 255 - p),
    "sharpening": (0.6, lambda p, rng: ops.sharpened(p, rng.uniform(1, 3), rng.uniform(2.2, 4))),
    "equalising": (0.6, lambda p, rng: ops.equalised(p, None if rng.random() < 0.5 else rng.uniform(3, 8), 4)),
    "compression": (0.7, lambda p, rng: ops.through_jpeg(p, int(rng.integers(8, 30)))),
}


@frozen(eq=False)
class Tiles:
    """Squares of a capture that are centred near `centres`, its patches' own, and hold a few patches each way."""

    capture: Capture
    centres: Points
    patch_size: int

    def draw(self, rng: Generator, zoom: int = 1) -> Capture:
        """One tile, turned at random. `zoom` times as wide, it leaves room to be reduced."""
        pixels, cell = self.capture.pixels, CELL * self.capture.dpi / DPI
        side = zoom * max(round(_TILE_CELLS * cell), 3 * self.patch_size)
        size = np.minimum(side, pixels.shape[::-1])
        centre = self.centres[rng.integers(len(self.centres))] + rng.uniform(-2, 2, 2) * cell
        left, top = np.clip(np.rint(centre - size / 2), 0, pixels.shape[::-1] - size).astype(int)
        if rng.random() < _TURNED_SHARE:
            middle = (left + size[0] / 2, top + size[1] / 2)
            turn = cv2.getRotationMatrix2D(middle, rng.uniform(0, 360), rng.uniform(0.92, 1.08))
            turn[:, 2] -= (left, top)
            method = _any(rng, cv2.INTER_LINEAR, cv2.INTER_CUBIC)
            tile = cv2.warpAffine(pixels, turn, size.tolist(), flags=method, borderMode=cv2.BORDER_REFLECT)
        else:
            tile = np.rot90(pixels[top : top + size[1], left : left + size[0]], int(rng.integers(4)))
        return Capture(ops.as_grey(tile), self.capture.dpi)


def draw_kind(table: Mapping[str, tuple[float, object]], rng: Generator, leave_out: Collection[str] = ()) -> str:
    kinds = [kind for kind in table if kind not in leave_out]
    weights = np.array([table[kind][0] for kind in kinds])
    return kinds[rng.choice(len(kinds), p=weights / weights.sum())]


def handled(pixels: Grey, rng: Generator, *, altered: bool = False) -> Grey:
    """With the tone and the compression that a driver or a host might give.

    Compression hides much of what sets an `altered` view apart from skin, so those get it half as often. Otherwise
    the gates would doubt every compressed live capture.
    """
    for table in (_TONE,) if altered and rng.random() < 0.5 else (_TONE, _STORAGE):
        pixels = table[draw_kind(table, rng)][1](pixels, rng)
    return pixels


def chain(
    table: Mapping[str, tuple[float, object]], kind: str, rng: Generator, leave_out: Collection[str]
) -> list[str]:
    """This kind, and up to three others of the table, drawn at random."""
    kinds = [kind]
    while len(kinds) < _MOST_STEPS and len(table.keys() - {*kinds, *leave_out}) and rng.random() < _NEXT_STEP_SHARE:
        kinds.append(draw_kind(table, rng, {*kinds, *leave_out}))
    return kinds


def degraded(pixels: Grey, kind: str, rng: Generator, leave_out: Collection[str] = ()) -> Grey:
    """After this kind of `DEGRADATIONS`, and often after more."""
    kinds = chain(DEGRADATIONS, kind, rng, {*leave_out, "shrinking", "enlarging"})
    for step in kinds:
        pixels = DEGRADATIONS[step][1](pixels, rng)
    return pixels if kinds[1:] else handled(pixels, rng, altered=True)
