"""The `virtual` reader: simulated captures for tests and for a first run without hardware.

They prove that the parts fit together. No accuracy claim can rest on them.
"""

import os
from pathlib import Path

import cv2
import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from fpad_sdk.capture.image import Grey
from fpad_sdk.errors import SettingError
from fpad_sdk.fingers.simulated_touch import simulate_touch as simulate_touch

WIDTH, HEIGHT, DPI = 288, 320, 500

Field = NDArray[np.float32]

# Separate random streams, so that finger 3, seed 3 and look 3 have nothing in common.
_FINGER, _IMPRESSION, _LOOK = range(3)


@frozen(kw_only=True)
class _Surface:
    """What touches the platen. Lengths are in pixels; the other figures are shares of a ridge's height."""

    swell: float
    edge: float
    pores: float
    grain: float
    grain_size: float
    bubbles: float


_SKIN = _Surface(swell=0.05, edge=2.6, pores=1.0, grain=0.10, grain_size=1.6, bubbles=0.0)
_MATERIALS = {
    "simulated-gel": _Surface(swell=0.35, edge=1.2, pores=0.0, grain=0.22, grain_size=1.2, bubbles=1.0),
    "simulated-glue": _Surface(swell=0.10, edge=2.2, pores=0.0, grain=0.50, grain_size=0.7, bubbles=0.3),
}
MATERIALS = tuple(_MATERIALS)


@frozen(kw_only=True)
class _Look:
    """A simulated reader's optics. `platen`, `contrast` and `noise` are in grey levels, `blur` in pixels."""

    platen: float = 235
    contrast: float = 190
    gamma: float = 1.0
    blur: float = 0.55
    noise: float = 2.0
    vignette: float = 0.05
    columns: float = 0.0


def simulate(seed: int, *, live: bool, finger: int = 0, look: int = 0, material: str | None = None) -> Grey:
    """A simulated capture, 288 wide and 320 high at 500 dpi, with dark ridges on a light ground.

    Args:
        seed: Fixes the impression.
        live: Whether it shows skin or a spoof.
        finger: Fixes the ridge pattern.
        look: Fixes the reader's optics. 0 is `virtual`.
        material: A spoof's, one of `MATERIALS`. By default they take turns with the seed.
    """
    if min(seed, finger, look) < 0:
        raise SettingError(f"`seed`, `finger` and `look` must be 0 or more, not {seed}, {finger} and {look}.")
    if material is not None and (live or material not in _MATERIALS):
        raise SettingError(f"`material` is for spoofs alone, and is one of {', '.join(MATERIALS)}; not {material!r}.")
    material = material or MATERIALS[seed % len(MATERIALS)]
    rng = np.random.default_rng([_IMPRESSION, seed, finger, look, 0 if live else 1 + MATERIALS.index(material)])
    x, y = _placed(rng)
    phase, pores = _pattern(x, y, finger)
    ink = _inked(phase, pores, _contact(x, y, rng), _SKIN if live else _MATERIALS[material], rng)
    return _imaged(ink, _look(look), rng)


def write_dataset(
    folder: str | os.PathLike[str], *, people: int, per_person: int, seed: int = 0, look: int = 0
) -> Path:
    """Write `per_person` simulated live captures of each person, and as many spoofs, with the materials in turn.

    The files are `live/<person>/` and `spoof/<material>/<person>/`, then `<person>_<finger>_<n>.png`. Each
    person has two fingers.

    Args:
        folder: Where to write. A file of the same name with other contents is never replaced.
        people: How many, up to 1,000.
        per_person: The captures of each class for each person.
        seed: Another seed gives other people, under other names.
        look: Fixes the reader's optics. 0 is `virtual`.
    """
    if not (1 <= people <= 1000 and per_person >= 1):
        raise SettingError(f"`people` must be 1 to 1000 and `per_person` 1 or more, not {people} and {per_person}.")
    root = Path(folder)
    for person in range(1000 * seed, 1000 * seed + people):
        name = f"{person:03}"
        for index in range(per_person):
            finger = index % 2
            for material in (None, MATERIALS[(person + index // 2) % len(MATERIALS)]):
                pixels = simulate(index, live=not material, finger=2 * person + finger, look=look, material=material)
                parent = root / "spoof" / material / name if material else root / "live" / name
                parent.mkdir(parents=True, exist_ok=True)
                path, data = parent / f"{name}_{finger}_{index // 2}.png", cv2.imencode(".png", pixels)[1].tobytes()
                if path.exists() and path.read_bytes() != data:
                    raise SettingError(f"{path} holds another capture, so it is left alone. Name another folder.")
                path.write_bytes(data)
    return root


def _noise(rng: np.random.Generator, size: float) -> Field:
    """Random relief of deviation 1, with features of about `size` pixels."""
    step = max(1.0, size)
    coarse = rng.standard_normal((round(HEIGHT / step), round(WIDTH / step)), np.float32)
    field = cv2.resize(cv2.GaussianBlur(coarse, (0, 0), size / step), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    return np.asarray(field / field.std(), np.float32)


def _placed(rng: np.random.Generator) -> tuple[Field, Field]:
    """For each pixel, the point of the skin that lies on it: the finger is shifted, turned and squeezed."""
    angle = rng.uniform(-0.2, 0.2)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    x = np.arange(WIDTH, dtype=np.float32)[None, :] - (WIDTH / 2 + rng.uniform(-12, 12))
    y = np.arange(HEIGHT, dtype=np.float32)[:, None] - (HEIGHT / 2 + rng.uniform(-12, 12))
    return (cos * x + sin * y) * rng.uniform(0.97, 1.03), (cos * y - sin * x) * rng.uniform(0.97, 1.03)


def _pattern(x: Field, y: Field, finger: int) -> tuple[Field, Field]:
    """The ridges' phase, and where a pore would lie (0..1), at these points of the skin."""
    rng = np.random.default_rng([_FINGER, finger])
    u, v = x - rng.uniform(-20, 20), y - rng.uniform(-35, 10)
    below = np.maximum(v, 0)
    # Ridges are the contours of a distance: from a bent ray (a loop), a point (a whorl) or a hill (an arch).
    if finger % 3 == 0:
        distance = cv2.magnitude(u - rng.uniform(-0.0025, 0.0025) * below**2, v - below)
    elif finger % 3 == 1:
        distance = cv2.magnitude(u + rng.uniform(-0.25, 0.25) * v, v * rng.uniform(0.75, 0.9))
    else:
        distance = 0.85 * (v - rng.uniform(0.6, 0.8) * np.sqrt(u**2 + 35**2) * (0.5 - 0.5 * np.tanh(v / 90 - 0.9)))
    phase = np.asarray(distance * (2 * np.pi / rng.uniform(8.4, 9.6)), np.float32)
    for _ in range(6):
        phase += _swell(x, y, rng.uniform(0.025, 0.06), rng)
    # A whole turn of phase around a point adds one ridge there, which is a minutia. Opposite turns come in
    # pairs, so that the flow further off stays as it was.
    for _ in range(12):
        first = complex(*rng.uniform(-110, 110, 2))
        second = first + complex(rng.uniform(20, 50) * np.exp(2j * np.pi * rng.random()))
        phase += np.asarray(cv2.phase(x - first.real, y - first.imag), np.float32)
        phase -= np.asarray(cv2.phase(x - second.real, y - second.imag), np.float32)
    along = _swell(x, y, 0.55, rng) + _swell(x, y, 0.6, rng) + _swell(x, y, 0.65, rng)
    return phase, np.clip(along, 0, 1)


def _swell(x: Field, y: Field, radians_per_pixel: float, rng: np.random.Generator) -> Field:
    """A plane wave of random direction and phase."""
    angle, shift = rng.uniform(0, 2 * np.pi, 2).tolist()
    kx, ky = radians_per_pixel * float(np.cos(angle)), radians_per_pixel * float(np.sin(angle))
    return np.asarray(np.sin(cv2.addWeighted(x, kx, y, ky, shift)), np.float32)


def _contact(x: Field, y: Field, rng: np.random.Generator) -> Field:
    """How firmly each pixel is touched, 0..1."""
    radius = cv2.magnitude(x / rng.uniform(108, 128), y / rng.uniform(135, 152)) + 0.02 * _noise(rng, 12)
    return np.asarray(np.clip((1 - radius) * 9, 0, 1), np.float32)


def _inked(phase: Field, pores: Field, contact: Field, surface: _Surface, rng: np.random.Generator) -> Field:
    """The darkness of each pixel, 0..1."""
    ridges = np.cos(phase)
    pressure = rng.uniform(-0.15, 0.15) + 0.12 * _noise(rng, 16)
    height = ridges + surface.swell + pressure + surface.grain * _noise(rng, surface.grain_size) - 1.5 * (1 - contact)
    ink = 0.5 + 0.5 * np.tanh(surface.edge * height)
    ink *= 1 - 0.9 * surface.pores * pores * np.clip((ridges - 0.6) * 3, 0, 1)
    if surface.bubbles:
        ink *= 1 - surface.bubbles * np.clip(2 * (_noise(rng, 2) - 1.9), 0, 1)
    return np.asarray(ink * np.minimum(4 * contact, 1) * (0.88 + 0.05 * _noise(rng, 8)), np.float32)


def _look(look: int) -> _Look:
    if look == 0:
        return _Look()
    rng = np.random.default_rng([_LOOK, look])
    platen = rng.uniform(140, 220)
    return _Look(
        platen=platen,
        contrast=platen * rng.uniform(0.45, 0.85),
        gamma=rng.uniform(0.6, 1.6),
        blur=rng.uniform(0.4, 0.95),
        noise=rng.uniform(2, 7),
        vignette=rng.uniform(0.05, 0.3),
        columns=rng.uniform(0, 3),
    )


def _imaged(ink: Field, look: _Look, rng: np.random.Generator) -> Grey:
    light = look.platen - look.contrast * cv2.GaussianBlur(np.clip(ink, 0, 1) ** look.gamma, (0, 0), look.blur)
    across, down = np.linspace(-1, 1, WIDTH, dtype=np.float32), np.linspace(-1, 1, HEIGHT, dtype=np.float32)
    light *= 1 - look.vignette * (across**2 + down[:, None] ** 2) / 2
    light += look.noise * rng.standard_normal(ink.shape, np.float32) + look.columns * rng.standard_normal(WIDTH)
    return np.asarray(np.clip(light, 0, 255).round(), np.uint8)
