"""Fingerprint Spoof Buster's patches: each is centred on a minutia and turned so that it points to the right."""

import functools
import math
from typing import Any

import cv2
import numpy as np
from attrs import field, frozen, validators

from fpad_sdk.interfaces import Capture, Finger, Patches, Points
from fpad_sdk.toolkit import extras

_MINDTCT_DPI = 500
# On a few pixels MINDTCT prints an error or crashes the process, and on this many it finds nothing yet.
_MINDTCT_MIN_SIDE = 32
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@frozen(kw_only=True)
class MinutiaeExtractor:
    """Cuts at the host's minutiae, or at MINDTCT's with a reliability (0..1) of at least `min_quality`.

    Minutiae that lie off the finger are dropped. Of the rest, the host's first `count` are used, or MINDTCT's
    `count` most reliable.
    """

    size: int = field(default=96, validator=[validators.instance_of(int), validators.ge(16), validators.le(512)])
    count: int = field(default=64, validator=[validators.instance_of(int), validators.ge(1), validators.le(1000)])
    min_quality: float = field(default=0.25, validator=[validators.ge(0), validators.le(1)])
    revision: int = field(default=1, init=False)

    def extract(self, capture: Capture, finger: Finger, minutiae: Points | None = None) -> Patches:
        if minutiae is None:
            minutiae = find_minutiae(capture, self.min_quality)
        minutiae = _on_finger(minutiae, capture, finger)[: self.count]
        patches = np.empty((len(minutiae), self.size, self.size), np.uint8)
        middle = (self.size - 1) / 2
        for index, (x, y, angle) in enumerate(minutiae):
            # From the patch to the capture. OpenCV puts a pixel's centre at a whole number, and its y runs down.
            turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
            shift = np.array([x - 0.5, y - 0.5]) - turn @ (middle, middle)
            patches[index] = cv2.warpAffine(
                capture.pixels,
                np.column_stack([turn, shift]),
                (self.size, self.size),
                flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REFLECT,
            )
        return Patches(patches, minutiae[:, :2])


def find_minutiae(capture: Capture, min_quality: float = 0.0) -> Points:
    """MINDTCT's minutiae, the most reliable first, in the form that `PatchExtractor.extract` takes.

    A ridge ending points back along its ridge, and a bifurcation between its two branches.
    """
    detector = _mindtct()
    working = Capture(capture.pixels, capture.dpi).near(_MINDTCT_DPI)
    if min(working.pixels.shape) < _MINDTCT_MIN_SIDE:
        return np.empty((0, 3))
    found = detector.extract_minutiae(cv2.imencode(".png", working.pixels)[1].tobytes()).get()
    rows = np.array([(one.x(), one.y(), one.angle(), one.reliability()) for one in found]).reshape(-1, 4)
    rows = rows[np.argsort(-rows[:, 3], kind="stable")]
    rows = rows[rows[:, 3] >= min_quality]
    # nbis-py counts whole pixels from the top left, and degrees counter-clockwise as displayed.
    return np.column_stack([working.to_caller(rows[:, :2] + 0.5), np.radians(rows[:, 2])])


@functools.cache
def _mindtct() -> Any:
    """One for all threads: it takes far longer to make than to use."""
    extras.require("minutiae")
    import nbis

    return nbis.new_nbis_extractor(
        nbis.NbisExtractorSettings(
            min_quality=0.0, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
        )
    )


def _on_finger(minutiae: Points, capture: Capture, finger: Finger) -> Points:
    """The minutiae on the finger or its rim. A patch of bare platen says nothing about what touched it."""
    if not finger.mask.any():
        return minutiae[:0]
    points = minutiae[:, :2]
    minutiae = minutiae[((points >= 0) & (points <= capture.pixels.shape[::-1])).all(1)]
    mask = cv2.dilate(finger.mask.astype(np.uint8), _NEIGHBOURS)
    columns, rows = np.minimum(minutiae[:, :2] // finger.cell, np.array(mask.shape[::-1]) - 1).astype(int).T
    return minutiae[mask[rows, columns] > 0]
