"""Imitated casts: a live print with its ridge pattern kept, and its skin replaced by something else.

They stand for the materials that nobody collected. Each stays close to its source and keeps the reader's tones
and noise, so that the only way to tell them from live skin is to know live skin.
"""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from attrs import frozen
from numpy.random import Generator
from numpy.typing import NDArray

from fpad_sdk.capture.image import Capture, Grey
from fpad_sdk.evaluation.stress.processing import as_grey, blurred, faded, scaled
from fpad_sdk.training.data.views import chain, log_uniform, random_filter

Field = NDArray[Any]  # Grey levels as float32.
_ROUGH = ("ragged", "porous")
_COARSE = 4  # Smooth fields are computed at a quarter of the resolution.


@frozen(eq=False, slots=False)
class _Source:
    """The source of a cast. `unit` is the length of one pixel at 500 dpi, in this print's pixels."""

    grey: Field
    unit: float
    rng: Generator

    def between(self, low: float, high: float) -> float:
        return self.rng.uniform(low, high)

    def noise(self, size: float) -> Field:
        """Random relief of deviation 1, with features of about `size` pixels."""
        step = max(1.0, size / 1.2)
        height, width = self.grey.shape
        field: Field = self.rng.standard_normal((round(height / step) + 2, round(width / step) + 2), np.float32)
        field = blurred(field, size / step)
        field = field[:height, :width] if step == 1 else cv2.resize(field, (width, height))
        return np.asarray(field / field.std(), np.float32)

    def smooth(self, field: Field, sigma: float) -> Field:
        coarse = cv2.resize(field, None, fx=1 / _COARSE, fy=1 / _COARSE, interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.resize(blurred(coarse, sigma * self.unit / _COARSE), field.shape[::-1]), np.float32)

    def moved(self, field: Field, right: Field, down: Field) -> Field:
        y, x = _coordinates(field)
        return np.asarray(cv2.remap(field, x + right, y + down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT))

    def along_ridges(self, field: Field, length: float) -> Field:
        """Smoothed in the ridges' direction, which removes pores and edge detail and keeps the pattern."""
        cos, sin = self._direction
        step = length * self.unit
        pairs = ((0.6, 0.2), (1.2, 0.12), (1.9, 0.055))
        shifted = [w * self.moved(field, cos * (t * s), sin * (t * s)) for t, w in pairs for s in (step, -step)]
        return np.asarray(sum(shifted, 0.25 * field), np.float32)

    def relief(self, field: Field) -> Field:
        """About -1 on a ridge and 1 in a valley."""
        waves = field - self.smooth(field, 5)
        return np.asarray(waves / (self.smooth(np.abs(waves), 6) + 3))

    def shaded(self, relief: Field, steepness: float) -> Field:
        """A relief in the print's own tones. The platen stays as it is."""
        valleys = blurred(0.5 + 0.5 * np.tanh(relief * steepness), self.between(0.4, 1.0))
        dark = self.dark * self.between(0.6, 1.1) + (self.light - self.dark) * self.between(0, 0.25)
        light = self.light - (self.light - self.dark) * self.between(0, 0.25)
        return _mixed(self.grey, _mixed(dark, light, valleys), self.contact)

    @cached_property
    def light(self) -> Field:
        return self.smooth(np.asarray(cv2.dilate(self.grey, self._window)), 8)

    @cached_property
    def dark(self) -> Field:
        return self.smooth(np.asarray(cv2.erode(self.grey, self._window)), 8)

    @cached_property
    def contact(self) -> Field:
        depth = self.smooth(np.abs(self.grey - self.smooth(self.grey, 5)), 6)
        return np.asarray(np.clip((depth - 2) / 4, 0, 1))

    @property
    def _window(self) -> Grey:
        return np.ones((round(13 * self.unit),) * 2, np.uint8)

    @cached_property
    def _direction(self) -> tuple[Field, Field]:
        soft = blurred(self.grey, self.unit)
        gx, gy = (np.asarray(cv2.Sobel(soft, cv2.CV_32F, *order)) for order in ((1, 0), (0, 1)))
        across = np.arctan2(self.smooth(2 * gx * gy, 6), self.smooth(gx * gx - gy * gy, 6)) / 2
        return -np.sin(across), np.cos(across)


def _coordinates(field: Field) -> tuple[Field, Field]:
    height, width = field.shape
    return np.arange(height, dtype=np.float32)[:, None], np.arange(width, dtype=np.float32)[None]


def _mixed(field: Field, other: Field, share: Field | float) -> Field:
    return np.asarray(field + (other - field) * share, np.float32)


def _smeared(p: _Source, field: Field) -> Field:
    """A soft material, which holds no pores."""
    cast = p.along_ridges(field, p.between(1.3, 3.5))
    mean = p.smooth(cast, 5)
    return np.asarray(np.minimum(mean + (cast - mean) * p.between(1, 1.5), p.light + 3))


def _filled(p: _Source, field: Field) -> Field:
    """A mould that closed the pores and the finest creases."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(p.between(2.2, 3.8) * p.unit) | 1,) * 2)
    return p.along_ridges(np.asarray(cv2.morphologyEx(field, cv2.MORPH_OPEN, disc)), p.between(0.5, 1.8))


def _stencil(p: _Source, field: Field, roughness: float = 0.0) -> Field:
    """A mould that was etched from a binarised picture."""
    relief = p.relief(blurred(p.along_ridges(field, p.between(0.8, 3.5)), p.between(0.3, 1) * p.unit))
    relief += p.noise(p.between(0.6, 1.6) * p.unit) * (roughness or p.between(0, 0.25))
    return p.shaded(relief + p.between(-0.7, 0.6) + 0.2 * p.noise(20 * p.unit), p.between(1.2, 4))


def _ragged(p: _Source, field: Field) -> Field:
    """The same from a lifted print, whose edges are torn."""
    return _stencil(p, field, p.between(0.35, 1.0))


def _rendered(p: _Source, field: Field) -> Field:
    """A drawing of the pattern, with pores of its own."""
    relief = p.relief(blurred(p.along_ridges(field, p.between(2, 4)), p.between(0.6, 1.3) * p.unit))
    pores = np.clip(p.noise(p.between(0.8, 1.8) * p.unit) - p.between(0.6, 1.6), 0, 1) * np.clip(-relief - 0.4, 0, 1)
    grain = p.noise(p.between(0.6, 2) * p.unit) * p.between(0, 0.3)
    return p.shaded(relief + pores * p.between(2, 5) + grain + p.between(-0.4, 0.4), p.between(0.7, 2.5))


def _negative(p: _Source, field: Field) -> Field:
    """The mould itself: ridges and valleys change places."""
    return _mixed(field, p.light + p.dark - field, p.contact)


def _wrinkled(p: _Source, field: Field) -> Field:
    """A material that shrank as it dried."""
    size = p.between(0.7, 2) * p.unit
    reach = size * p.between(0.45, 0.9)
    return p.moved(field, p.noise(size) * reach, p.noise(size) * reach)


def _porous(p: _Source, field: Field) -> Field:
    """A rough surface, which touches the platen in grains."""
    grains = np.tanh(p.noise(log_uniform(p.rng, 0.5, 1.4) * p.unit) * p.between(0.7, 2)) + p.between(0, 1)
    field = p.along_ridges(field, p.between(0.6, 2.5))
    return _mixed(field, p.light, grains * p.between(0.15, 0.45))


def _bubbled(p: _Source, field: Field) -> Field:
    """Trapped air, and crumbs in the valleys."""
    field = p.along_ridges(field, p.between(0.8, 2))
    spots = p.noise(p.between(1, 3) * p.unit)
    holes, crumbs = (np.clip((sign * spots - p.between(0.8, 1.7)) * 3, 0, 1) * p.contact for sign in (1, -1))
    return _mixed(_mixed(field, p.light, holes), p.dark, crumbs * p.between(0, 1))


def _swollen(p: _Source, field: Field) -> Field:
    """A wet or elastic material, whose ridges spread, or one that touches with its crests alone."""
    relief = p.relief(blurred(field, p.between(0.7, 1.2) * p.unit))
    return p.shaded(relief + p.between(0.4, 1) * p.rng.choice([-1, -1, 1]), p.between(1, 2.5))


def _translucent(p: _Source, field: Field) -> Field:
    """A clear material, which scatters light under its ridges."""
    soft = blurred(field, p.between(0.9, 1.6) * p.unit)
    mean = p.smooth(soft, 5)
    return np.asarray(np.minimum(mean + (soft - mean) * p.between(1, 1.7), p.light + 3))


def _printed(p: _Source, field: Field) -> Field:
    """A halftone of the print."""
    y, x = _coordinates(field)
    wave = np.exp(1j * p.between(0, np.pi)) * 2 * np.pi / (p.between(2.4, 4.5) * p.unit)
    a, b = float(wave.real), float(wave.imag)
    screen = np.cos(a * x + b * y) + np.cos(a * y - b * x)
    return p.shaded(p.relief(field) + screen * p.between(0.3, 0.9), p.between(1.5, 4))


def _textured(p: _Source, field: Field) -> Field:
    """Any surface: noise with a random spectrum, from a weave to a grain, that shades or bends the ridges."""
    down, right = (np.fft.fftfreq(side).astype(np.float32) * p.unit for side in field.shape)
    waves = right[: len(right) // 2 + 1] + 1j * down[:, None]
    spectrum, width = np.zeros(waves.shape, np.float32), log_uniform(p.rng, 0.005, 0.15)
    for _ in range(p.rng.integers(1, 4)):
        peak = log_uniform(p.rng, 0.1, 0.5) * np.exp(1j * p.between(-np.pi / 2, np.pi / 2))
        spectrum += 1 / (1 + np.square(np.square(np.abs(waves - complex(peak)) / width)))
    texture = np.fft.irfft2(spectrum * np.exp(2j * np.pi * p.rng.random(spectrum.shape, np.float32)), field.shape)
    texture = np.clip(texture / texture.std() + p.between(-1, 1), *p.rng.choice([(-3, 3), (0, 3), (-3, 0), (-1, 1)]))
    texture = np.asarray(texture / (texture.std() + 1e-3) * p.between(0.35, 1), np.float32)
    way = p.rng.integers(3)
    if way == 0:
        return p.shaded(p.relief(field) + texture, p.between(0.8, 4))
    if way == 1:
        return p.moved(field, texture * p.unit, texture[::-1] * p.unit)
    return _mixed(field, p.light, texture * 0.35)


def _reshaded(p: _Source, field: Field) -> Field:
    """Any way of touching the platen: the ridges' profile through a random curve."""
    relief = p.relief(blurred(p.along_ridges(field, p.between(0.5, 3)), p.between(0.4, 1.1) * p.unit))
    steps = np.cumsum(p.rng.random(7) ** 4 - p.between(0, 0.1))
    curve = np.interp(relief, np.linspace(-1.5, 1.5, 7), 4 * (steps - steps.min()) / np.ptp(steps) - 2)
    return p.shaded(curve.astype(np.float32), p.between(0.5, 2))


def _filtered(p: _Source, field: Field) -> Field:
    """Any copy that loses or bends the finest shapes, at the scale of the skin and not of the pixels."""
    scale = 1 / (p.unit * p.between(1, 1.5))
    small = random_filter(scaled(as_grey(field), scale), p.rng)
    return np.asarray(cv2.resize(small, field.shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


# Each kind's weight in the draw, and what it does to the print.
CASTS: Mapping[str, tuple[float, Callable[[_Source, Field], Field]]] = {
    "smeared": (1.5, _smeared),
    "filled": (1.5, _filled),
    "stencil": (1.2, _stencil),
    "ragged": (1.2, _ragged),
    "rendered": (1, _rendered),
    "negative": (0.4, _negative),
    "wrinkled": (1, _wrinkled),
    "porous": (1.2, _porous),
    "bubbled": (0.8, _bubbled),
    "swollen": (1, _swollen),
    "translucent": (0.8, _translucent),
    "printed": (0.3, _printed),
    "textured": (2.5, _textured),
    "reshaded": (1.5, _reshaded),
    "filtered": (0.5, _filtered),
}


def imitate(capture: Capture, kind: str, rng: Generator, leave_out: Collection[str] = ()) -> Grey:
    """A cast of this kind of `CASTS`, often with the flaws of others."""
    source = _Source(capture.pixels.astype(np.float32), capture.dpi / 500, rng)
    cast = source.grey
    for step in chain(CASTS, kind, rng, leave_out):
        cast = CASTS[step][1](source, cast.astype(np.float32))
    cast = _mixed(cast, source.grey, max(0, rng.uniform(-0.5, 0.35)))
    # The reader's own noise is put back, or the network would learn only that it is missing.
    fine = source.grey - blurred(source.grey, 0.8)
    level = np.abs(fine[source.grey > source.light - 12])
    grain = 1.85 * float(np.median(level)) if level.size else 0
    noise = source.noise(rng.uniform(0.3, 0.6)) * grain * rng.uniform(0.2, 1.0)
    if rng.random() < 0.4:  # The finest detail of the source, too, as if the cast had kept it.
        noise = noise * 0.7 + (fine - blurred(fine, 0.7)) * rng.uniform(0.3, 1)
    return as_grey(cast + noise)


def stand_in(capture: Capture, rng: Generator) -> Grey:
    """A cast that takes the place of real spoofs where a reader has none. Most real ones are rough, and many dark."""
    kind = _ROUGH[rng.integers(len(_ROUGH))]
    cast = imitate(capture, kind, rng, CASTS.keys() - set(_ROUGH))
    return faded(cast, rng.uniform(1, 2.3))
