"""The distance from ridge to ridge, which shows whether a reader's declared resolution can be right."""

import cv2
import numpy as np

from fpad_sdk.capture.finger import Finger
from fpad_sdk.capture.flow import CELL, DPI, Flow, measure_flow, pairs_in
from fpad_sdk.capture.image import Capture
from fpad_sdk.capture.spectra import detail_of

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
    for zoom in _ZOOMS:
        scale = zoom * DPI / capture.dpi
        flow = _flow_at(capture, finger, scale) if scale <= 2 else None
        if flow is not None and flow.strength() > best:
            weights = np.maximum(flow.support, 0)
            median = np.quantile(np.abs(flow.waves), 0.5, weights=weights, method="inverted_cdf")
            best, period = flow.strength(), 1 / float(median) / scale
    return period


def _flow_at(capture: Capture, finger: Finger, scale: float) -> Flow | None:
    if min(capture.pixels.shape) * scale < 3 * CELL:
        return None
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    pixels = np.asarray(cv2.resize(capture.pixels, None, fx=scale, fy=scale, interpolation=method), np.uint8)
    rows, columns = (side // CELL for side in pixels.shape)
    mask = cv2.resize(finger.mask.view(np.uint8), (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
    # A mask made at the wrong resolution may be next to empty; then the whole frame is searched.
    for area in (mask, np.ones_like(mask)):
        pairs = pairs_in(np.asarray(area, np.uint8))
        if pairs.shape[1] >= _FEWEST_PAIRS:
            return measure_flow(detail_of(pixels), pairs, 128)
    return None
