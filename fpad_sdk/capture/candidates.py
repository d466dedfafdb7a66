"""Which of a frame's regions may be skin or a spoof, and which are dirt or ink. Lengths are in cells of 0.8 mm."""

from functools import cached_property, reduce

import cv2
import numpy as np
from attrs import evolve, frozen

from fpad_sdk.capture.finger import FEWEST_CELLS, Finger, Texture, check_region
from fpad_sdk.capture.flow import CELL
from fpad_sdk.capture.foreground import (
    HAND,
    fits_one_finger,
    stains,
)
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.mask import ridge_mask
from fpad_sdk.capture.regions import FLAT_LENGTH, Cells, Region, bounds_of
from fpad_sdk.result import Reason

# A region counts if it is at least this large and firm. A fainter one must be of a finger's size.
_LEAST_WIDTH, _LEAST_AREA, _LEAST_CONTRAST = 4, 20, 5.5
FINGER_AREA = 100
# A latent print has less than this share of the frame's highest contrast. A platen for one finger is touched in
# the same place again and again, and keeps firmer ones.
_LATENT, _LATENT_ON_SMALL_PLATEN = 0.065, 0.11
# A fingertip has at least this solidity, and at most this length for its width.
COMPACT, SLENDER = 0.88, 2.4
LINE_WIDTH, _STRIP_WIDTH = 6, 8
# Of handwriting: the share of its bounds that is ink, the share of that in long strokes, and the grey levels'
# standard deviation over the fine detail's amplitude. A smudge has still less fine detail.
_STROKES_COVER, _INK_IN_STROKES, _STROKE_COARSENESS = 0.36, 0.85, (2.6, 6)
_ON_BORDER = 0.2
_ORDINARY_PRINT = (20, 29)
_FEW_MARKS = 2
NEAR = 5


@frozen(eq=False, slots=False)
class Candidate:
    """A region, its `cells` as a mask, what the finger check found in it, and the rectangle around its print."""

    region: Region
    cells: Grey
    finger: Finger
    tip: Cells

    @cached_property
    def moments(self) -> dict[str, float]:
        """The image moments of its cells."""
        return cv2.moments(self.cells, binaryImage=True)

    @cached_property
    def centre(self) -> complex:
        """Its centroid, as column + i row."""
        return complex(self.moments["m10"], self.moments["m01"]) / self.moments["m00"]

    @property
    def is_scrap(self) -> bool:
        """Has it neither usable ridges nor the shape of a fingertip?"""
        width, length = self.region.sides
        return self.finger.reason is not None and (self.region.solidity < COMPACT or length > SLENDER * width)

    @property
    def is_finger_shaped(self) -> bool:
        """Has it the size and the shape of a fingertip?"""
        return self.region.area >= FINGER_AREA and self.region.solidity > COMPACT and not self.is_strip

    @property
    def is_strip(self) -> bool:
        """Is it long, and narrower than a finger?"""
        width, length = self.region.sides
        return width <= _STRIP_WIDTH and length > SLENDER * width

    def extent(self, direction: complex) -> float:
        """Its length in one direction."""
        return float(np.ptp(self.region.points @ (direction.real, direction.imag))) + 1


def find_candidates(texture: Texture, grey: Grey, regions: list[Region]) -> tuple[list[Candidate], bool]:
    """The regions that have ridges or could still be a finger, the largest first, and whether to be strict.

    Where a hand lacks one finger on an otherwise clean platen, any trace at all may be that finger.
    """
    shape = texture.contrast.shape
    filled = [region.filled(shape) for region in regions]
    dark = stains(grey, reduce(np.bitwise_or, filled, np.zeros(shape, np.uint8)))
    if len(regions) + len(dark) <= 1:
        return [], False
    usable, stopped, traces = [], [], []
    for region, cells in zip(regions, filled, strict=True):
        if _is_dirt(texture, region, cells):
            traces.append(_unchecked(texture, region, cells))
        elif (finger := check_region(texture, texture.contrast & cells)).reason:
            stopped.append(Candidate(region, cells, finger, region.bounds))
        else:
            usable.append(Candidate(region, cells, finger, bounds_of(finger.mask.view(np.uint8))))
    strict = len(usable) == HAND - 1 and len(stopped) <= _FEW_MARKS
    if strict:
        # Right beside a finger, a trace is that finger's own.
        traces = [one for one in traces if not one.is_scrap]
        traces = [one for one in traces if one.is_finger_shaped or contrast_of(texture, one.cells) >= _LEAST_CONTRAST]
        traces = [one for one in traces if not any(one.region.is_near(tip.region, NEAR) for tip in usable)]
        stopped = [one for one in stopped if not one.is_scrap or _is_doubtful(texture, one)] or traces[:1]
    else:
        # Among many marks, as on a card, only one with a finger's size and shape stands out.
        cluttered = len(stopped) > 2 * _FEW_MARKS
        stopped = [one for one in stopped if _is_doubtful(texture, one) and (one.is_finger_shaped or not cluttered)]
    stopped += [_unchecked(texture, one, one.filled(shape)) for one in dark if one.solidity > COMPACT]
    found = sorted(usable + stopped, key=lambda one: -one.region.area)
    if stopped and max(shape) <= FLAT_LENGTH and is_patchy_print([one.region for one in found]):
        return [], False
    return _without_pieces(found, strict=strict), strict


def is_patchy_print(pieces: list[Region]) -> bool:
    """On a platen for one finger, do the pieces together lie within the outline of an ordinary print?"""
    width, length = reduce(Region.__or__, pieces).sides
    return width <= _ORDINARY_PRINT[0] and length <= _ORDINARY_PRINT[1]


def _unchecked(texture: Texture, region: Region, cells: Grey) -> Candidate:
    finger = Finger(cells > 0, texture.cell, Reason.NO_FINGER, texture.contrast & cells)
    return Candidate(region, cells, finger, region.bounds)


def _is_dirt(texture: Texture, region: Region, cells: Grey) -> bool:
    """Is it a speck, or a very faint trace such as an earlier finger leaves?"""
    if region.area < _LEAST_AREA or region.sides[0] < _LEAST_WIDTH:
        return True
    contrast = contrast_of(texture, cells)
    if max(cells.shape) <= FLAT_LENGTH and contrast < _LATENT_ON_SMALL_PLATEN * texture.contrast.max():
        return True
    return contrast < _LEAST_CONTRAST and (region.area < FINGER_AREA or contrast < _LATENT * texture.contrast.max())


def _is_doubtful(texture: Texture, candidate: Candidate) -> bool:
    """Could a region without usable ridges be a finger, as against handwriting, a line or the grain of a card?"""
    region, cells, reason = candidate.region, candidate.cells, candidate.finger.reason
    width, length = region.sides
    if reason is Reason.NO_FINGER and is_writing(texture, region, cells):
        return False
    if candidate.is_finger_shaped:
        return True
    if contrast_of(texture, cells) < _LEAST_CONTRAST or (width <= LINE_WIDTH and length > SLENDER * width):
        return False
    limits = np.array(cells.shape[::-1]) - 1
    if ((region.points == 0) | (region.points == limits)).any(axis=1).mean() > _ON_BORDER:
        return width > LINE_WIDTH and (reason is Reason.POOR_CAPTURE or region.solidity > COMPACT)
    return True


def contrast_of(texture: Texture, cells: Grey) -> float:
    """The mean contrast of some cells."""
    return float(cv2.mean(texture.contrast, cells)[0])


def is_writing(texture: Texture, region: Region, cells: Grey) -> bool:
    """Is the ink in a few long strokes, coarser than ridges? A dry print's is in specks, and a wet one's covers it."""
    column, row, columns, rows = region.bounds
    pixels = texture.reduced[row * CELL : (row + rows) * CELL, column * CELL : (column + columns) * CELL]
    _, ink = cv2.threshold(pixels, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    areas = cv2.connectedComponentsWithStats(ink)[2][1:, cv2.CC_STAT_AREA]
    return bool(
        areas.sum() < _STROKES_COVER * pixels.size
        and areas[areas >= CELL**2].sum() > _INK_IN_STROKES * areas.sum()
        and _STROKE_COARSENESS[0] < pixels.std() / contrast_of(texture, cells) < _STROKE_COARSENESS[1]
    )


def _without_pieces(candidates: list[Candidate], *, strict: bool) -> list[Candidate]:
    """The candidates, with each ragged scrap that has no usable ridges made part of the print that it lies by."""
    kept: list[Candidate] = []
    for piece in candidates:
        for index, whole in enumerate(kept if piece.finger.reason else ()):
            region = whole.region | piece.region
            small = not strict and piece.region.area < (0.5 * whole.region.area if piece.is_scrap else FEWEST_CELLS)
            if (small or whole.finger.reason) and fits_one_finger(region) and whole.region.is_near(piece.region, NEAR):
                kept[index] = evolve(
                    whole, region=region, cells=whole.cells | piece.cells, finger=extended(whole.finger, piece.finger)
                )
                break
        else:
            kept.append(piece)
    return kept


def extended(finger: Finger, piece: Finger) -> Finger:
    """The finger with a piece added, which then gets its share of the patches."""
    assert finger.contrast is not None and piece.contrast is not None
    contrast = finger.contrast | piece.contrast
    return evolve(finger, mask=finger.mask | ridge_mask(contrast).view(np.bool_), contrast=contrast)
