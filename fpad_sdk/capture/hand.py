"""Which regions belong to one finger. Each that has usable ridges is judged by itself however they are grouped.

Lengths are in cells of 0.8 mm. Points and directions are complex numbers, x + iy.
"""

import cmath
from itertools import combinations, product

import numpy as np

from fpad_sdk.capture.candidates import FINGER_AREA, NEAR, SLENDER, Candidate, contrast_of
from fpad_sdk.capture.finger import Finger, Texture
from fpad_sdk.capture.flow import measure_flow, pairs_in
from fpad_sdk.capture.foreground import (
    HAND,
)
from fpad_sdk.capture.regions import Region

# Two phalanges of a finger lie within this share of its width across the axis, and this far apart along it.
_ALIGNED, _LONGEST_JOINT = 0.6, 15
# The centres of two regions in line are apart by at least this share of their summed lengths.
_BEYOND = 0.35
# A phalanx against its fingertip: in area, in contrast, and in its own width for its length.
_SMALLER, _MUCH_SMALLER, _FAINTER, _SLICE = 0.75, 0.45, 0.6, 1.3
_STRAIGHT = 0.75
_THIN, _ELONGATED, _UPRIGHT_PRIOR = 10, 0.25, 0.05


def group_by_finger(texture: Texture, candidates: list[Candidate], *, strict: bool) -> list[list[Candidate]]:
    """The candidates by finger.

    Args:
        strict: One finger of the hand is missing, so a region without ridges is not put down to another.
    """
    axis = _hand_axis(candidates)
    groups = {one: [one] for one in candidates}

    def link(one: Candidate, other: Candidate) -> None:
        if groups[one] is not groups[other]:
            joined = groups[one] + groups[other]
            groups.update(dict.fromkeys(joined, joined))

    def count(members: list[Candidate]) -> int:
        return len({groups[one][0] for one in members})

    # No fingertip is a strip that lies across the hand. Such a strip is what the frame's edge left of a print.
    across = [one for one in candidates if one.is_strip and one.extent(axis * 1j) > SLENDER * one.extent(axis)]
    usable = [one for one in candidates if one.finger.reason is None and one not in across]
    jointed = usable if strict and len(candidates) == HAND else [one for one in candidates if one not in across]
    for larger, smaller in _joints(texture, jointed, axis):
        # A phalanx that lies between two fingers must not make one of them.
        pairs = product(*([one for one in groups[end] if one in usable] for end in (larger, smaller)))
        if all(_follow(one, other, axis) for one, other in pairs):
            link(larger, smaller)
    for larger, smaller in combinations(candidates, 2):
        apart = len(groups[smaller]) > 1 or (strict and smaller not in usable)
        if not apart and _is_side_of(larger.region, smaller.region, spare=count(usable) > HAND):
            link(larger, smaller)
    # Once a whole hand is found, the scraps that are left go with the nearest finger, as the strips always do.
    whole_hand = count(usable) >= HAND
    for one in candidates if usable else ():
        scrap = one.is_scrap or one.region.area < FINGER_AREA / 2
        if (one in across or (whole_hand and scrap)) and not any(member in usable for member in groups[one]):
            link(usable[np.argmin([one.region.gap_to(other.region) for other in usable])], one)
    return [group for one, group in groups.items() if group[0] is one]


def _joints(texture: Texture, candidates: list[Candidate], axis: complex) -> list[tuple[Candidate, Candidate]]:
    """The pairs that are phalanges of one finger, the best aligned first, each with the larger one first."""
    offsets = {pair: _offset_in_line(*pair, axis) for pair in combinations(candidates, 2)}
    in_line = sorted((pair for pair in offsets if offsets[pair] < _ALIGNED), key=offsets.__getitem__)
    usable = sum(one.finger.reason is None for one in candidates)
    # No hand has more than four fingertips. Up to four regions in line may each be one.
    if len(candidates) > HAND or all(_has_phalanx(texture, *pair, axis, usable) for pair in in_line):
        return in_line
    return [(larger, smaller) for larger, smaller in in_line if smaller.is_scrap]


def _is_side_of(larger: Region, smaller: Region, *, spare: bool) -> bool:
    """Is the smaller region mostly within the larger one's bounds, or a sliver beside it that no hand has room for?"""
    (x, y, width, height), (left, top, columns, rows) = larger.bounds, smaller.bounds
    across, down = min(x + width, left + columns) - max(x, left), min(y + height, top + rows) - max(y, top)
    if across > 0 and across * down > 0.5 * columns * rows:
        return True
    return spare and smaller.area < _SMALLER * larger.area and larger.is_near(smaller, NEAR)


def _hand_axis(candidates: list[Candidate]) -> complex:
    """The direction in which the regions are long, as x + iy. It is upright where they are round."""
    # In doubled-angle form, so that opposite directions agree.
    total = -_UPRIGHT_PRIOR * sum(one.region.area for one in candidates) + 0j
    for one in candidates:
        xx, xy, yy = (one.moments[name] for name in ("mu20", "mu11", "mu02"))
        elongation = complex(xx - yy, 2 * xy) / (xx + yy)
        # Only whole fingertips are sure to be long in that direction.
        if one.finger.reason is None and one.region.sides[0] > _THIN and abs(elongation) > _ELONGATED:
            total += one.region.area * elongation
    return cmath.rect(1, cmath.phase(total) / 2)


def _follow(one: Candidate, other: Candidate, axis: complex) -> bool:
    """Does one lie beyond the other along the axis, and not beside it?"""
    return abs(((other.centre - one.centre) / axis).real) > _BEYOND * (one.extent(axis) + other.extent(axis))


def _offset_in_line(one: Candidate, other: Candidate, axis: complex) -> float:
    """How far apart two regions are across the axis, in finger widths. It is 1 or more unless one follows the other."""
    offset = abs(((other.centre - one.centre) / axis).imag) / max(one.extent(axis * 1j), other.extent(axis * 1j))
    if offset < _ALIGNED and _follow(one, other, axis) and one.region.is_near(other.region, _LONGEST_JOINT):
        return offset
    return max(offset, 1)


def _has_phalanx(texture: Texture, larger: Candidate, smaller: Candidate, axis: complex, count: int) -> bool:
    """Is one of two regions in line a phalanx: a slice, much the fainter, or with ridges that run straight across?"""
    share = smaller.region.area / larger.region.area
    is_slice = smaller.extent(axis * 1j) > _SLICE * smaller.extent(axis)
    straightness = max(_straightness(texture, one.finger, axis) for one in (larger, smaller))
    if straightness > _STRAIGHT or (is_slice and share < _MUCH_SMALLER):
        return True
    # Four regions with ridges are most likely four fingers, so there the ridges must bear out a weaker sign.
    if count == HAND and straightness < _STRAIGHT / 2:
        return False
    if share < _SMALLER and (is_slice or smaller.region.is_near(larger.region, NEAR)):
        return True
    upper, lower = sorted((larger, smaller), key=lambda one: one.centre.imag)
    return contrast_of(texture, lower.cells) < _FAINTER * contrast_of(texture, upper.cells)


def _straightness(texture: Texture, finger: Finger, axis: complex) -> float:
    """1 if all ridges run across the axis, and about 0 around a core."""
    pairs = pairs_in(finger.mask.view(np.uint8))
    return (measure_flow(texture.detail, pairs, 32).orientation() / axis**2).real if pairs.size else _STRAIGHT
