"""Patches at another reader's scale. A generator changes texture, so its input needs the right ridge period."""

import math
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

from fpad_sdk.capture.image import Capture, Grey
from fpad_sdk.interfaces import PatchExtractor
from fpad_sdk.scoring.preparation import prepare
from fpad_sdk.toolkit.ridges import SCALE_TOLERANCE

# Stated resolutions don't settle the ridge period: at equal dpi, LivDet's FX2000 and HiScan sets differ by a third.
_ZOOMS = (1 / 1.3, 1.0, 1.3)


def rescaled_patches(
    views: Sequence[Capture], own_dpi: float, wanted: Iterable[float], extractor: PatchExtractor
) -> Iterator[tuple[float, Grey]]:
    """Resolutions at and around the wanted ones, each with a capture's patches at that resolution.

    `own_dpi`, at which the capture's usual patches are cut, is not cut again.
    """
    covered = [own_dpi]
    for dpi in (value * zoom for value in sorted(set(wanted)) for zoom in _ZOOMS):
        if all(abs(math.log(dpi / other)) > SCALE_TOLERANCE for other in covered):
            covered.append(dpi)
            cuts = [prepare(_resampled(view, dpi), dpi, extractor, even_if_stopped=True) for view in views]
            yield dpi, np.concatenate([cut.patches.pixels for cut in cuts])


def _resampled(capture: Capture, dpi: float) -> Capture:
    factor = dpi / capture.dpi
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    pixels = cv2.resize(capture.pixels, None, fx=factor, fy=factor, interpolation=method)
    return Capture(np.asarray(pixels, np.uint8), dpi)
