"""The distance from ridge to ridge, which shows whether a reader's declared resolution can be right."""

from functools import cache

import cv2
import numpy as np

from fpad_sdk.capture.image import Capture
from fpad_sdk.fingers.flow import measure_flow, pairs_in
from fpad_sdk.fingers.frames import CELL, DPI
from fpad_sdk.fingers.mask import area_of
from fpad_sdk.fingers.survey import Finger, any_frames, any_map
from fpad_sdk.graph.serialise import serialise
from fpad_sdk.graph.session import Session
from fpad_sdk.graph.tensor import where

# The declared resolution can't be trusted here, so the ridges are sought at each of these magnifications.
_ZOOMS = (0.5, 0.7, 1.0, 1.4, 2.0)
_FEWEST_PAIRS = 12
_WEAKEST = 0.05


def ridge_period(capture: Capture, finger: Finger) -> float | None:
    """The median ridge period in the capture's pixels, or None if no ridges can be measured.

    Args:
        capture: The frame. Its `dpi` may be wrong by a factor of 2 either way.
    """
    best, period = _WEAKEST, None
    for scale in (zoom * DPI / capture.dpi for zoom in _ZOOMS):
        if scale > 2 or min(capture.pixels.shape) * scale < 3 * CELL:
            continue
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        pixels = cv2.resize(capture.pixels, None, fx=scale, fy=scale, interpolation=method)
        rows, columns = (side // CELL for side in pixels.shape)
        mask = cv2.resize(finger.mask.view(np.uint8), (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
        pairs, waves, support = map(np.squeeze, _session()(pixels[None], mask[None, None]))
        if pairs >= _FEWEST_PAIRS and support.mean() > best:
            median = np.quantile(np.hypot(*waves.T), 0.5, weights=np.maximum(support, 0), method="inverted_cdf")
            best, period = support.mean(), 1 / float(median) / scale
    return period


@cache
def _session() -> Session:
    (pixels, frames), mask = any_frames(DPI, CELL), any_map(np.uint8)
    pairs = pairs_in(mask.float())
    # A mask made at the wrong resolution may be next to empty; then the whole frame is searched.
    pairs = where(area_of(pairs) >= _FEWEST_PAIRS, pairs, pairs_in(mask.float().at_least(1)))
    flow = measure_flow(frames, pairs, 128)
    outputs = {"pairs": area_of(pairs), "waves": flow.waves, "support": flow.support}
    return Session(serialise({"pixels": pixels, "mask": mask}, outputs), any_size=True)
