"""Slap segmentation. Each print is judged by itself, however the prints are grouped into fingers."""

import cmath
from collections.abc import Callable
from functools import reduce
from operator import itemgetter

import cv2
import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from fpad_sdk.capture.image import Capture
from fpad_sdk.fingers import parameters as p
from fpad_sdk.fingers.foreground import CellMaps, is_writing, measure_cells, stains, textured_cells
from fpad_sdk.fingers.regions import Cells, Region, cut_at_necks, join_across_creases, regions_in
from fpad_sdk.result import Reason

Mask = NDArray[np.bool_]
RidgeCheck = Callable[[Mask], Reason | None]


@frozen(eq=False)
class Segmented:
    """One finger: the rectangle of `cells` around its tip, and its `segments`, each to be judged by itself.

    The first segment is the tip. The others are lower phalanges and pieces nearby, which are judged even if they
    have too few ridges for the finger check. A finger with a `reason` must not pass.
    """

    cells: Cells
    segments: tuple[Mask, ...]
    reason: Reason | None = None


@frozen(eq=False)
class _Print:
    region: Region
    contrast: float
    usable: bool
    residue: bool = False

    @property
    def weight(self) -> float:
        return self.region.area * self.contrast


def split_fingers(capture: Capture, has_ridges: RidgeCheck) -> list[Segmented]:
    """The fingers of a frame, in no set order. The list is empty if the frame is to be judged whole.

    `has_ridges` is the finger check on a mask of cells. It is called at most once for each region.
    """
    maps = measure_cells(capture)
    if maps is None:
        return []
    textured = textured_cells(maps)
    regions = cut_at_necks(regions_in(textured))
    if len(regions) > p.MOST_REGIONS:
        return _refused(regions, has_ridges)
    regions, smudges = join_across_creases(regions), stains(maps, textured)
    if len(regions) + len(smudges) <= 1:
        return []
    prints = _without_residue([found for region in regions if (found := _print_in(region, maps, has_ridges))])
    fingers = _group_by_finger(prints, maps) + [[_Print(region, 0, usable=False)] for region in smudges]
    if sum(map(len, fingers)) <= 1:
        return []
    if len(fingers) > p.MOST_FINGERS or not any(one.usable for one in prints):
        return _refused(regions + smudges, has_ridges)
    return [_segmented(finger, maps) for finger in fingers]


def _print_in(region: Region, maps: CellMaps, has_ridges: RidgeCheck) -> _Print | None:
    """What may be skin or a spoof, as against a speck, a line or handwriting."""
    if region.area < p.PIECE_AREA or region.sides[0] < p.PIECE_WIDTH:
        return None
    contrast, reason = maps.contrast_of(region), has_ridges(maps.mask_of(region))
    if reason is Reason.NO_FINGER and (region.area >= p.TIP_AREA or not region.is_compact) and is_writing(maps, region):
        return None
    return _Print(region, contrast, reason is None, _is_residue(region, contrast, reason, maps))


def _is_residue(region: Region, contrast: float, reason: Reason | None, maps: CellMaps) -> bool:
    """Is it the reader's noise, or as faint, pale and small as what earlier touches leave on a platen?"""
    ridgeless = reason is Reason.NO_FINGER
    if ridgeless and contrast < p.SENSOR_NOISE and not (region.is_compact and region.area >= p.TIP_AREA):
        return True
    if region.is_tip_sized or (reason is None and region.is_compact):
        return False
    faint = contrast < (p.RESIDUE_SHARE if ridgeless else p.LATENT_SHARE) * maps.contrast.max()
    return bool(faint) and maps.darkness_of(region) < min(p.RESIDUE_DARKNESS, p.RESIDUE_INK / region.area)


def _without_residue(prints: list[_Print]) -> list[_Print]:
    """The prints that count."""
    kept = [one for one in prints if not one.residue]
    if len(kept) == p.HAND - 1:
        # Where a hand lacks one finger, any trace that stands apart may be that finger.
        kept += [one for one in prints if not any(one.region.is_near(other.region, p.WIDEST_CREASE) for other in kept)]
    return kept


def _group_by_finger(prints: list[_Print], maps: CellMaps) -> list[list[_Print]]:
    """Each finger's prints, its tip first: the one with usable ridges and the most contrast in all."""
    prints = sorted(prints, key=lambda one: (not one.usable, -one.weight))
    usable = [one.region for one in prints if one.usable]
    axis, cluttered = _hand_axis(usable), len(prints) - len(usable) > p.HAND
    lone = sum(one.region.is_tip_sized for one in prints) <= 1
    fingers, scraps = [[one] for one in prints[:1]], []
    for one in prints[1:]:
        offset, finger = min(((_offset(one, finger, axis), finger) for finger in fingers), key=lambda pair: pair[0])
        straightness = maps.straightness_of(one.region, axis) if offset < p.ALIGNED else 0
        if straightness > p.STUB_STRAIGHT and _is_stub(one, finger[0]):
            finger[0] = evolve(finger[0], region=finger[0].region | one.region)
        elif offset < p.ALIGNED and (len(usable) > p.HAND or straightness > p.STRAIGHT or _is_lesser(one, finger[0])):
            finger.append(one)
        elif (one.usable or not cluttered) and _is_fingertip(one, [finger[0] for finger in fingers], lone=lone):
            fingers.append([one])
        else:
            scraps.append(one)
    for one in scraps:
        min(fingers, key=lambda finger: finger[0].region.gap_to(one.region)).append(one)
    return fingers


def _hand_axis(regions: list[Region]) -> complex:
    """The direction in which the prints are long, as x + iy. It is upright where they are round."""
    # In doubled-angle form, so that opposite directions agree.
    total = -1 + 0j
    for region in regions:
        xx, xy, yy = itemgetter("mu20", "mu11", "mu02")(cv2.moments(region.cells))
        total += region.is_compact * region.area * (complex(xx - yy, 2 * xy) / (xx + yy) - p.UPRIGHT_PRIOR)
    return cmath.rect(1, cmath.phase(total) / 2)


def _offset(one: _Print, finger: list[_Print], axis: complex) -> float:
    """How far a print lies from the finger's axis, in finger widths, if it is near enough to continue that finger."""
    if not any(one.region.is_near(other.region, p.LONGEST_JOINT) for other in finger):
        return np.inf
    ours, tip = ((other.region.places / axis).imag for other in (one, finger[0]))
    return float(abs(ours.mean() - tip.mean())) / max(float(np.ptp(ours)), float(np.ptp(tip)), 1)


def _is_stub(one: _Print, tip: _Print) -> bool:
    """Is it the light start of the next phalanx? That has too few ridges to be judged alone, and few minutiae."""
    light, below = one.contrast < p.STUB_SHARE * tip.contrast, one.region.bounds[1] > tip.region.places.imag.mean()
    return light and bool(below) and one.region.area < p.STUB_AREA and one.region.is_near(tip.region, p.TOUCHING)


def _is_lesser(one: _Print, tip: _Print) -> bool:
    """Is a print in line with a fingertip too poor, slight, close or short to be another?"""
    close = (one.region | tip.region).sides[1] < p.FLAT_WIDTH
    _, _, columns, rows = one.region.bounds
    is_slice = columns > p.ROLLED_ASPECT * rows
    return not one.usable or one.weight < p.PHALANX_SHARE * tip.weight or close or is_slice


def _is_fingertip(one: _Print, tips: list[_Print], *, lone: bool) -> bool:
    """Is it a finger of its own, as against a piece of a neighbour or what the frame's edge left of a print?"""
    region = one.region
    if len(tips) >= p.HAND:
        return one.usable and region.is_tip_sized and region.is_compact
    if lone and region.is_near(tips[0].region, p.LONGEST_JOINT):
        return False
    return one.usable or region.is_compact or len(tips) == p.HAND - 1


def _segmented(finger: list[_Print], maps: CellMaps) -> Segmented:
    segments = tuple(maps.mask_of(one.region) for one in finger)
    return Segmented(finger[0].region.bounds, segments, None if finger[0].usable else Reason.POOR_CAPTURE)


def _refused(regions: list[Region], has_ridges: RidgeCheck) -> list[Segmented]:
    """Several regions that make no hand. They must never pass on their pooled patches."""
    whole = reduce(Region.__or__, regions)
    everything = np.ones(whole.shape, np.bool_)
    return [Segmented(whole.bounds, (everything,), has_ridges(everything) or Reason.POOR_CAPTURE)]
