"""The foreground mask: which cells of a frame hold ridges."""

import cv2
import numpy as np

from fpad_sdk.capture.flow import CELL
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.spectra import Detail

# Raise it, with a migration, whenever the mask or the division into fingers would move a capture's patches.
MASK_REVISION = 3


def ridge_contrast(detail: Detail) -> Grey:
    """The mean amplitude of the fine detail in each cell."""
    contrast = cv2.convertScaleAbs(detail)
    # Halving has a fast path in OpenCV that a reduction by 8 lacks.
    for _ in range(CELL.bit_length() - 1):
        contrast = cv2.resize(contrast, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(contrast, np.uint8)


def ridge_mask(contrast: Grey) -> Grey:
    """1 for each cell with firm ridges, judged against the frame's own lowest and highest contrast."""
    low, high, _, _ = cv2.minMaxLoc(cv2.blur(contrast, (3, 3)))
    # The lowest is the platen's noise, unless the finger fills the frame: hence the cap.
    _, mask = cv2.threshold(contrast, max(1, min(0.25 * high + 0.75 * low, 0.45 * high)), 1, cv2.THRESH_BINARY)
    return np.asarray(cv2.medianBlur(mask, 3), np.uint8)
