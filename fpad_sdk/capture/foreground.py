"""The regions of a frame that may each be a finger or a phalanx. Lengths are in cells, of about 0.8 mm."""

import math

import cv2
import numpy as np

from fpad_sdk.capture.finger import Texture
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.regions import FLAT_LENGTH, FLAT_WIDTH, Region, cut, find_neck, regions_in

# A frame with more regions than this holds no hand, and is given up on before it takes long.
MOST_REGIONS = 64
HAND = 4
_SPECK_AREA, _SMALLEST_PAIR_AREA, _LARGEST_PRINT_AREA = 20, 60, 650
_SMALLEST_TIP_AREA, _OVAL, _SLENDER_TIP = 50, 0.85, 3
_WIDEST_CREASE = 5
_CONVEX, _ELLIPTIC, _SUSPECT = 0.93, 0.955, 0.95
# Ridges have at least this share of the highest contrast nearby. Far from firm ridges, only the noise floor counts.
_LOCAL_SHARE, _FIRM_SHARE = 0.25, 0.55
_LEAST_CONTRAST = 2
_LEAST_STEP, _STEP_RATIO = 30, 3
_STAIN_SHARE = 0.75
_SQUARES = {side: np.ones((side, side), np.uint8) for side in (3, 5, 7, 11, 31)}


def fits_one_finger(region: Region) -> bool:
    """Is the region no larger than a flat print can be?"""
    width, length = region.sides
    return width <= FLAT_WIDTH and length <= FLAT_LENGTH


def is_one_print(texture: Texture) -> bool:
    """A shortcut for most single-finger readers' frames: is all the texture in one oval of a print's size?"""
    if max(texture.contrast.shape) > FLAT_LENGTH:
        return False
    _, textured = cv2.threshold(texture.contrast, _LEAST_CONTRAST, 1, cv2.THRESH_BINARY)
    moments = cv2.moments(cv2.medianBlur(textured, 3))
    area, spread = moments["m00"], moments["mu20"] * moments["mu02"] - moments["mu11"] ** 2
    # No shape has more area for its second moments than an ellipse. Two that touch have 0.89 of that. A noisy
    # platen comes close as well, and may hide two fingers: hence the limit on the area.
    return area < _LARGEST_PRINT_AREA and area**2 > _ELLIPTIC * 4 * math.pi * math.sqrt(max(spread, 0))


def textured_regions(texture: Texture, grey: Grey) -> list[Region]:
    """The textured regions, faint ones beside firm ones too: cut where fingers touch, and joined across creases."""
    # A step in the ground, as at the platen's rim, has fine detail too, but little for its height.
    steps = cv2.subtract(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _SQUARES[3]), _LEAST_STEP)  # type: ignore[call-overload]
    ridged = cv2.compare(cv2.convertScaleAbs(texture.contrast, alpha=_STEP_RATIO), steps, cv2.CMP_GE)
    contrast = texture.contrast & np.asarray(ridged, np.uint8)
    smooth = np.asarray(cv2.medianBlur(contrast, 3), np.uint8)
    nearby = cv2.convertScaleAbs(cv2.dilate(smooth, _SQUARES[7]), alpha=_LOCAL_SHARE)
    textured = cv2.compare(smooth, np.maximum(nearby, _noise_floor(smooth)), cv2.CMP_GT)
    # Ruled lines, lines of text and the platen's edges are thinner than any print.
    opened = cv2.morphologyEx(textured, cv2.MORPH_OPEN, _SQUARES[3], borderValue=(0,))
    pending = regions_in(np.asarray(opened, np.uint8))
    regions: list[Region] = []
    while pending and len(regions) + len(pending) <= MOST_REGIONS:
        region = pending.pop()
        if parts := _cut_between_fingers(region):
            pending += parts
        else:
            regions.append(region)
    return regions + pending if pending else _with_fourth_finger(_joined(regions), contrast)


def _with_fourth_finger(regions: list[Region], contrast: Grey) -> list[Region]:
    """Three prints may be four, of which two touch closely. Their firmest ridges still show the neck."""
    prints = [region for region in regions if region.area >= _SMALLEST_PAIR_AREA]
    if len(prints) != HAND - 1:
        return regions
    nearby = cv2.convertScaleAbs(cv2.dilate(contrast, _SQUARES[3]), alpha=_FIRM_SHARE)
    firm = np.asarray(cv2.compare(contrast, nearby, cv2.CMP_GT), np.uint8)
    for region in sorted((one for one in prints if one.solidity < _SUSPECT), key=lambda one: one.solidity):
        cells = cv2.morphologyEx(firm & region.filled(firm.shape), cv2.MORPH_OPEN, _SQUARES[3], borderValue=(0,))
        outlines = tuple(outline for part in regions_in(np.asarray(cells, np.uint8)) for outline in part.outlines)
        neck = find_neck(Region(outlines), suspect=True) if outlines else None
        parts = cut(region, neck) if neck else []
        if sum(_is_fingertip(part) for part in parts) == 2:
            return [other for other in regions if other is not region] + parts
    return regions


def _is_fingertip(region: Region) -> bool:
    """Is it a plump oval, which the half of one is not?"""
    width, length = region.sides
    return region.area >= _SMALLEST_TIP_AREA and region.solidity > _OVAL and length < _SLENDER_TIP * width


def _noise_floor(contrast: Grey) -> int:
    ordered = np.sort(contrast, axis=None, kind="stable")
    # The lowest eighth is the platen's noise, unless fingers fill the frame: hence the cap.
    return max(_LEAST_CONTRAST, min(2 * int(ordered[len(ordered) // 8]) + 1, int(ordered[-1]) // 6))


def _cut_between_fingers(region: Region) -> list[Region]:
    if region.area < _SMALLEST_PAIR_AREA or (region.sides[1] <= FLAT_WIDTH and region.solidity > _CONVEX):
        return []
    neck = find_neck(region)
    return cut(region, neck) if neck else []


def _joined(regions: list[Region]) -> list[Region]:
    """The regions, with the pieces of a dry or creased print put together again."""
    joined = sorted(regions, key=lambda region: -region.area)
    # The smallest first, since a piece may be all that links two larger ones.
    for index in range(len(joined) - 1, 0, -1):
        piece = joined[index]
        near = [other for other in range(index) if piece.is_near(joined[other], _WIDEST_CREASE)]
        for gap, other in sorted((piece.gap_to(joined[other]), other) for other in near):
            if piece.area < _SPECK_AREA or _are_one_print(piece, joined[other], gap):
                joined[other] |= joined.pop(index)
                break
    return joined


def _are_one_print(smaller: Region, larger: Region, gap: float) -> bool:
    """Do two regions and the crease between them make one convex print?"""
    both = smaller | larger
    covered = smaller.hull_area + larger.hull_area + gap * smaller.sides[1]
    return fits_one_finger(both) and covered > _CONVEX * both.hull_area and find_neck(both, gap) is None


def stains(grey: Grey, textured: Grey) -> list[Region]:
    """Dark regions without texture that are large enough to be a smudged finger, or a spoof with no ridges."""
    ground = cv2.morphologyEx(cv2.medianBlur(grey, 3), cv2.MORPH_CLOSE, _SQUARES[31])
    dark = cv2.compare(grey, cv2.convertScaleAbs(ground, alpha=_STAIN_SHARE), cv2.CMP_LT)
    bare = np.asarray(cv2.subtract(dark, cv2.dilate(textured, _SQUARES[3])), np.uint8)
    found = []
    opened = np.asarray(cv2.morphologyEx(bare, cv2.MORPH_OPEN, _SQUARES[5], borderValue=(0,)), np.uint8)
    for stain in regions_in(opened)[:MOST_REGIONS]:
        cells = stain.filled(grey.shape)
        # Beside ridges, a narrow one is that finger's wet side or its shadow.
        alone = not cv2.countNonZero(cv2.bitwise_and(cv2.dilate(cells, _SQUARES[5]), textured))
        if alone or cv2.countNonZero(cv2.erode(cells & bare, _SQUARES[11], borderValue=(0,))):
            found.append(stain)
    return found


def grey_levels(texture: Texture) -> Grey:
    """The grey level of each cell, from 16 of its pixels."""
    rows, columns = texture.contrast.shape
    grey = cv2.resize(texture.reduced, (4 * columns, 4 * rows), interpolation=cv2.INTER_NEAREST)
    for _ in range(2):
        grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(grey, np.uint8)
