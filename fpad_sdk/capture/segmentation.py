"""Slap segmentation: find the regions, set dirt aside, check each for ridges, and group them into fingers."""

from functools import reduce

import numpy as np
from attrs import evolve, frozen

from fpad_sdk.capture.candidates import Candidate, contrast_of, extended, find_candidates
from fpad_sdk.capture.finger import TURN, Finger, Texture, check_frame, measure_texture
from fpad_sdk.capture.foreground import (
    MOST_REGIONS,
    grey_levels,
    is_one_print,
    textured_regions,
)
from fpad_sdk.capture.hand import group_by_finger
from fpad_sdk.capture.image import Capture, Grey
from fpad_sdk.capture.leftovers import leftover_prints
from fpad_sdk.capture.regions import Cells, Region, bounds_of
from fpad_sdk.result import Reason
from fpad_sdk.sensor import Sensor

MOST_FINGERS = 16
# In cells of 0.8 mm. A frame no longer than this has no room for two fingers.
_ONE_FINGER_FRAME = 24


@frozen(eq=False)
class Segmented:
    """One finger: the rectangle of cells around its tip, and its `segments`, each to be judged by itself.

    The first segment is the tip. Any others are lower phalanges, or doubtful prints nearby.
    """

    cells: Cells
    segments: tuple[Finger, ...]


def find_fingers(capture: Capture, sensor: Sensor | None = None) -> list[Segmented]:
    """The fingers of a frame, in no set order.

    A frame with one finger, or with none, gives one segment: what `find_finger` gives.
    """
    with TURN:
        texture = measure_texture(capture)
        if max(texture.contrast.shape) <= _ONE_FINGER_FRAME or is_one_print(texture):
            return [_whole(check_frame(texture, sensor))]
        grey = grey_levels(texture)
        regions = textured_regions(texture, grey)
        crowded = len(regions) > MOST_REGIONS
        candidates, strict = ([], False) if crowded else find_candidates(texture, grey, regions)
        if len(candidates) > 1 and any(one.finger.reason is None for one in candidates):
            fingers = [_segmented(texture, group) for group in group_by_finger(texture, candidates, strict=strict)]
            if len(fingers) <= MOST_FINGERS:
                return _with_leftovers(texture, regions, fingers)
        whole = check_frame(texture, sensor)
        # Several regions must never pass on their pooled patches.
        if whole.reason is None and (crowded or len(candidates) > 1):
            whole = evolve(whole, reason=Reason.POOR_CAPTURE)
        only = Segmented(candidates[0].tip, (whole,)) if len(candidates) == 1 else _whole(whole)
        return _with_leftovers(texture, regions, [only])


def _with_leftovers(texture: Texture, regions: list[Region], fingers: list[Segmented]) -> list[Segmented]:
    """The fingers, with each print that was pooled or set aside as a further segment of the nearest."""
    segments = [segment for one in fingers for segment in one.segments]
    if any(segment.reason for segment in segments):
        return fingers  # The frame can't pass.
    for region, leftover in leftover_prints(texture, regions, segments):
        outside = ~region.filled(texture.contrast.shape)
        fingers = [evolve(one, segments=tuple(_cropped(part, outside) for part in one.segments)) for one in fingers]
        offsets = np.array([_middle(one.cells) for one in fingers]) - _middle(region.bounds)
        nearest = int(np.abs(offsets).argmin())
        fingers[nearest] = evolve(
            fingers[nearest], segments=(*fingers[nearest].segments, evolve(leftover, reason=None))
        )
    return fingers


def _cropped(finger: Finger, cells: Grey) -> Finger:
    assert finger.contrast is not None
    return evolve(finger, mask=finger.mask & (cells > 0), contrast=finger.contrast & cells)


def _middle(cells: Cells) -> complex:
    column, row, columns, rows = cells
    return complex(column + columns / 2, row + rows / 2)


def _whole(finger: Finger) -> Segmented:
    return Segmented(bounds_of(finger.mask.view(np.uint8)), (finger,))


def _segmented(texture: Texture, group: list[Candidate]) -> Segmented:
    """One finger. Its tip has the most ridge contrast in all, and takes in any phalanx without usable ridges."""
    if len(group) > 1:
        group.sort(key=lambda one: (one.finger.reason is not None, -one.region.area * contrast_of(texture, one.cells)))
    tip = group[0]
    if tip.finger.reason:
        return Segmented(tip.tip, (evolve(tip.finger, reason=Reason.POOR_CAPTURE),))
    whole = reduce(extended, [one.finger for one in group if one.finger.reason], tip.finger)
    return Segmented(tip.tip, (whole, *(one.finger for one in group[1:] if one.finger.reason is None)))
