"""The fingers of a frame, each as the finger check sees it."""

import cv2
import numpy as np
from attrs import evolve, frozen

from fpad_sdk.capture.finger import Finger, check_frame, check_region, measure_texture
from fpad_sdk.capture.image import Capture
from fpad_sdk.fingers.regions import Cells
from fpad_sdk.fingers.slaps import Mask, split_fingers
from fpad_sdk.result import Reason
from fpad_sdk.sensor import Sensor


@frozen(eq=False)
class Segmented:
    """One finger: the rectangle of cells around its tip, and its `segments`, each to be judged by itself."""

    cells: Cells
    segments: tuple[Finger, ...]


def find_fingers(capture: Capture, sensor: Sensor | None = None) -> list[Segmented]:
    """The fingers of a frame, in no set order. A frame with one finger, or with none, gives what `find_finger` does."""
    texture = measure_texture(capture)
    checked: dict[bytes, Finger] = {}

    def check(region: Mask) -> Finger:
        if (key := region.tobytes()) not in checked:
            checked[key] = check_region(texture, texture.contrast * region)
        return checked[key]

    def segment(region: Mask, reason: Reason | None) -> Finger:
        finger = check(region)
        return evolve(finger, mask=region if finger.reason else finger.mask, reason=reason)

    if found := split_fingers(capture, lambda region: check(region).reason):
        return [Segmented(one.cells, tuple(segment(part, one.reason) for part in one.segments)) for one in found]
    whole = check_frame(texture, sensor)
    column, row, columns, rows = cv2.boundingRect(whole.mask.view(np.uint8))
    return [Segmented((column, row, columns, rows), (whole,))]
