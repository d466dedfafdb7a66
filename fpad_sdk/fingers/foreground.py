"""Which cells of a frame show something on the platen, and whether that is ink."""

import cv2
import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from fpad_sdk.capture.image import Capture, Grey
from fpad_sdk.fingers import parameters as p
from fpad_sdk.fingers.frames import CELL, DPI
from fpad_sdk.fingers.regions import Region, regions_in


@frozen(eq=False)
class CellMaps:
    """A frame's `pixels` at about 250 dpi, and each cell's `contrast` and mean `grey` level."""

    pixels: Grey
    contrast: NDArray[np.float32]
    grey: Grey

    def contrast_of(self, region: Region) -> float:
        """The mean contrast of a region."""
        return float(cv2.mean(self.contrast, region.cells)[0])

    def darkness_of(self, region: Region) -> float:
        """How many grey levels a region lies below the platen around it."""
        ring = cv2.dilate(region.cells, _square(7)) > region.cells
        around = np.sort(self.grey[ring & (self.contrast < 2 * self.contrast_of(region))])
        # The lower quartile, as a platen may be lit unevenly.
        return float(around[around.size // 4] - self.grey[region.mask].mean()) if around.size else 0

    def mask_of(self, region: Region) -> NDArray[np.bool_]:
        """The cells to judge. A fingertip can spare those on a step in the ground, which would spoil a patch."""
        steps = cv2.morphologyEx(self.grey, cv2.MORPH_GRADIENT, _square(3)) > p.STEP + 3 * self.contrast
        return region.mask & ~(steps & region.is_tip_sized)

    def straightness_of(self, region: Region, axis: complex) -> float:
        """1 if all its ridges run across the axis, and about 0 around a core."""
        left, top, width, height = (CELL * side for side in region.bounds)
        across, down = cv2.spatialGradient(self.pixels[top : top + height, left : left + width])
        gradients = (across[::2, ::2] + 1j * down[::2, ::2]) / axis
        return float((gradients**2).real.sum() / max(np.square(abs(gradients)).sum(), 1))


def measure_cells(capture: Capture) -> CellMaps | None:
    """Measure a frame in whole cells from its top left, if it holds any."""
    pixels = capture.near(DPI).pixels
    rows, columns = (side // CELL for side in pixels.shape)
    if not rows or not columns:
        return None
    pixels = pixels[: rows * CELL, : columns * CELL]
    # Ridges fill the space between a closing and an opening. Shading and steps, as at the platen's rim, leave none.
    closed, opened = (cv2.morphologyEx(pixels, kind, _square(5)) for kind in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN))
    detail = cv2.subtract(closed, opened)
    contrast = _halved(_halved(_halved(detail)).astype(np.float32)) / 3
    return CellMaps(pixels, contrast, _halved(_halved(_halved(pixels))))


def _halved[T: np.generic](picture: NDArray[T]) -> NDArray[T]:
    # Halving has a fast path in OpenCV that a reduction by 8 lacks.
    return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)  # type: ignore


def textured_cells(maps: CellMaps) -> Grey:
    """1 for each cell with fine detail. The threshold is local, so a faint print beside a firm one counts."""
    contrast = cv2.medianBlur(maps.contrast, 3)
    # The lowest eighth is the platen's noise, unless fingers fill the frame: hence the cap.
    noise = np.partition(contrast, contrast.size // 8, axis=None)[contrast.size // 8]
    floor = max(p.LEAST_CONTRAST, min(p.NOISE_MARGIN * noise, contrast.max() / 6))
    return _opened(contrast > np.maximum(p.LOCAL_SHARE * cv2.dilate(contrast, _square(7)), floor), 3)


def stains(maps: CellMaps, textured: Grey) -> list[Region]:
    """Dark regions without texture: a smudged finger, or a spoof with no ridges."""
    ground = cv2.morphologyEx(cv2.medianBlur(maps.grey, 3), cv2.MORPH_CLOSE, _square(31))
    bare = _opened((maps.grey < p.STAIN_SHARE * ground) & (cv2.dilate(textured, _square(3)) == 0), 5)
    # Beside ridges, a narrow one is that finger's wet side or its shadow.
    beside, broad = cv2.dilate(textured, _square(5)), _opened(bare > 0, 11)
    found = regions_in(bare)[: p.MOST_REGIONS]
    return [one for one in found if one.is_compact and ((one.cells & broad).any() or not (one.cells & beside).any())]


def is_writing(maps: CellMaps, region: Region) -> bool:
    """Is the ink in a few long strokes, coarser than ridges? A dry print's is in specks, and a wet one's covers it."""
    left, top, width, height = (CELL * side for side in region.bounds)
    pixels = maps.pixels[top : top + height, left : left + width]
    _, ink = cv2.threshold(pixels, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    areas = cv2.connectedComponentsWithStats(ink)[2][1:, cv2.CC_STAT_AREA]
    return bool(
        areas.sum() < p.INK_COVER * pixels.size
        and areas[areas >= CELL**2].sum() > p.INK_IN_STROKES * areas.sum()
        and p.INK_COARSENESS[0] < pixels.std() / maps.contrast_of(region) < p.INK_COARSENESS[1]
    )


def _opened(mask: NDArray[np.bool_], side: int) -> Grey:
    """The mask without what is thinner than `side`, such as ruled lines and text."""
    return np.asarray(cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, _square(side), borderValue=(0,)), np.uint8)


def _square(side: int) -> Grey:
    return np.ones((side, side), np.uint8)
