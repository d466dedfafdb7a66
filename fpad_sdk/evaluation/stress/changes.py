"""What the stress test does to a capture, by family. Sizes are in the capture's own pixels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fpad_sdk.capture.image import Capture, Grey
from fpad_sdk.evaluation.stress import processing as ops
from fpad_sdk.fingers.survey import find_finger

Change = Callable[[Grey], NDArray[Any]]


def _each(label: str, change: Callable[..., NDArray[Any]], *values: float) -> dict[str, Change]:
    return {label.format(value): partial(lambda v, pixels: change(pixels, v), value) for value in values}


def _middle(pixels: Grey) -> Grey:
    top, left = (round(side * 0.15) for side in pixels.shape)
    return pixels[top : len(pixels) - top, left : pixels.shape[1] - left]


# Hosts do these to honest captures, so a live finger should still pass.
HANDLING: dict[str, Change] = {
    **_each("gain {}", ops.linear, 0.85, 1.15),
    **_each("gamma {}", ops.gamma, 0.7, 1.4),
    "contrast stretch": ops.stretched,
    "unsharp mask, sigma 1, amount 1": lambda pixels: ops.sharpened(pixels, 1, 1),
    "JPEG 75": lambda pixels: ops.through_jpeg(pixels, 75),
    **(_each("WSQ {}:1", ops.through_wsq, 15) if ops.HAS_WSQ else {}),
    "4 bits": lambda pixels: ops.quantised(pixels, 4),
    "turned 90": np.rot90,
    "turned 15": lambda pixels: ops.turned(pixels, 15),
    "middle 70%": _middle,
}

# No spoof should get in after these. A live finger may be asked again.
PROCESSING: dict[str, dict[str, Change]] = {
    "median": _each("{0} x {0}", cv2.medianBlur, 3, 5),
    "bilateral": {
        "5, 25": lambda pixels: cv2.bilateralFilter(pixels, 5, 25, 25),
        "9, 50": lambda pixels: cv2.bilateralFilter(pixels, 9, 50, 50),
    },
    "non-local means": _each("strength {}", ops.denoised, 8),
    "blur": _each("sigma {}", ops.blurred, 0.5, 0.8, 1.6, 3),
    "morphology": {
        f"{name} {size}": partial(ops.morphed, operation=operation, size=size)
        for name, operation, size in (
            ("opening", cv2.MORPH_OPEN, 3),
            ("closing", cv2.MORPH_CLOSE, 3),
            ("erosion", cv2.MORPH_ERODE, 2),
            ("dilation", cv2.MORPH_DILATE, 2),
        )
    },
    "tone": {
        **_each("gamma {}", ops.gamma, 0.5, 2.2),
        **_each("brightness {:+}", lambda pixels, offset: ops.linear(pixels, 1, offset), -60, 60),
        "range 80 to 180": lambda pixels: ops.linear(pixels, 100 / 255, 80),
        "inverted": lambda pixels: 255 - pixels,
    },
    "resampling": _each("to {} and back", ops.resampled, 0.5, 0.75, 1.5),
    "wrong scale": _each("{} times", ops.scaled, 0.5, 0.7, 0.85, 1.2, 1.5),
    "sharpening": {"sigma 2, amount 2": lambda pixels: ops.sharpened(pixels, 2, 2)},
    "equalising": {"global": ops.equalised, "CLAHE": lambda pixels: ops.equalised(pixels, 2)},
    "compression": {
        "JPEG 30": lambda pixels: ops.through_jpeg(pixels, 30),
        "JPEG 2000 30:1": lambda pixels: ops.through_jpeg_2000(pixels, 30),
    },
    "noise": _each("sigma {}", lambda pixels, sigma: ops.noisy(pixels, sigma, np.random.default_rng(0)), 5, 12, 30),
}


def two_in_a_row(pixels: Grey, rng: np.random.Generator) -> Grey:
    """One change from each of two families of `PROCESSING`, drawn at random."""
    families = [list(family.values()) for family in PROCESSING.values()]
    for index in rng.choice(len(families), 2, replace=False):
        pixels = ops.as_grey(families[index][rng.integers(len(families[index]))](pixels))
    return pixels


def covered(under: Capture, over: Capture, share: float, contrast: float, side: int) -> Grey:
    """`over`, faded to `contrast` and centred on the finger in `under`, over that share of it from one of 4 sides."""
    below, above = _finger_points(under), _finger_points(over)
    down, right = np.rint(below.mean(0) - above.mean(0))
    shift = np.array([[1, 0, right], [0, 1, down]])
    size = under.pixels.shape[::-1]
    moved = cv2.warpAffine(ops.faded(over.pixels, contrast), shift, size, borderMode=cv2.BORDER_REPLICATE)
    axis, sign = side % 2, 1 if side % 4 < 2 else -1
    places = sign * np.indices(under.pixels.shape, sparse=True)[axis]
    return ops.as_grey(np.where(places < np.quantile(sign * below[:, axis], share), moved, under.pixels))


def _finger_points(capture: Capture) -> NDArray[np.float64]:
    """Rows of y and x, one for each cell of the finger, or of the frame if it shows none."""
    finger = find_finger(capture)
    return np.asarray((np.argwhere(finger.mask | (not finger.mask.any())) + 0.5) * finger.cell, np.float64)
