"""Regions of a frame's grid of cells: their shape, and where one that holds two fingers is to be cut."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from fpad_sdk.capture.image import Grey

Outline = NDArray[np.int32]
# A rectangle's first column and row, and its numbers of columns and rows.
Cells = tuple[int, int, int, int]

# Wider than a diagonal step of an outline, so that every band meets both of its sides.
_BAND = 1.5
_ANGLES = np.arange(12) * np.pi / 12
_ALONG = np.array([np.cos(_ANGLES), np.sin(_ANGLES)]).T
_ACROSS = np.array([-np.sin(_ANGLES), np.cos(_ANGLES)]).T
# A flat print is at most this wide across the frame, and this long in any direction within 45 degrees of upright.
FLAT_WIDTH, FLAT_LENGTH = 29, 41
_LEVEL = np.abs(_ALONG[:, 0]) > 0.8
_LONGEST_FLAT = np.where(_LEVEL, FLAT_WIDTH, FLAT_LENGTH)
_LONGEST_UNCUT = np.where(np.abs(_ALONG[:, 0]) > 0.95, FLAT_WIDTH, FLAT_LENGTH) + 3
_LONGEST_ROLLED, _NARROWEST_PAIR = 54, 18
# A print is seldom wider than it is long, and never by half.
_WIDEST_ASPECT, _LONGEST_ASPECT = 1.2, 1.5
_LEAST_BANDS, _THIN_SHARE = 3, 0.5
# Below this solidity, a valley is more than a crease however steep it is.
_LOBED = 0.87
# A neck is narrower than this share of what lies on both sides.
_NECK, _NECK_WHEN_CLOSED, _NECK_WHEN_LONG, _NECK_WHEN_SUSPECT = 0.8, 0.9, 0.92, 0.75


@frozen(eq=False, slots=False)
class Region:
    """One or more closed outlines, as rows of column and row, with all that they enclose. Lengths are in cells."""

    outlines: tuple[Outline, ...]

    @cached_property
    def points(self) -> Outline:
        """The cells of all the outlines."""
        return np.concatenate(self.outlines)

    @cached_property
    def area(self) -> float:
        """The number of cells, by Pick's theorem."""
        return sum(_cells_in(outline) for outline in self.outlines)

    @cached_property
    def hull_area(self) -> float:
        """The area of the convex hull of its cells' centres."""
        return cv2.contourArea(cv2.convexHull(self.points))

    @cached_property
    def solidity(self) -> float:
        """The share of its convex hull that the region fills."""
        inside = sum(cv2.contourArea(outline) for outline in self.outlines)
        return inside / max(self.hull_area, 1)

    @cached_property
    def sides(self) -> tuple[float, float]:
        """The width and the length of the smallest rectangle around it, at any angle."""
        one, other = cv2.minAreaRect(self.points)[1]
        return min(one, other) + 1, max(one, other) + 1

    @property
    def parts(self) -> list[Region]:
        """Each outline as a region of its own."""
        return [Region((outline,)) for outline in self.outlines] if len(self.outlines) > 1 else [self]

    def __or__(self, other: Region) -> Region:
        return Region(self.outlines + other.outlines)

    @cached_property
    def bounds(self) -> Cells:
        """The upright rectangle around it."""
        return bounds_of(self.points)

    def is_near(self, other: Region, gap: float) -> bool:
        """Do the two come within `gap` of each other?"""
        (x, y, width, height), (left, top, columns, rows) = self.bounds, other.bounds
        apart = max(left - x - width, x - left - columns, top - y - height, y - top - rows)
        return apart < gap and self.gap_to(other) <= gap

    def gap_to(self, other: Region) -> float:
        """The distance between the nearest cells of the two."""
        ours, theirs = (one.points.astype(np.float32).view(np.complex64) for one in (self, other))
        return float(np.abs(ours - theirs.T).min())

    def filled(self, shape: Sequence[int]) -> Grey:
        """255 inside the region, and 0 outside."""
        cells = np.zeros(shape, np.uint8)
        for outline in self.outlines:
            cv2.fillPoly(cells, [outline], (255,))
        return cells


@frozen
class Neck:
    """The line of the points p with `p . normal == offset`."""

    normal: tuple[float, float]
    offset: float


def _cells_in(outline: Outline) -> float:
    return cv2.contourArea(outline) + len(outline) / 2 + 1


def bounds_of(cells: Grey | Outline) -> Cells:
    """The upright rectangle around some cells, or zeros if there are none."""
    column, row, columns, rows = cv2.boundingRect(cells)
    return column, row, columns, rows


def regions_in(mask: Grey) -> list[Region]:
    """The connected parts of a mask, with their holes filled."""
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return [Region((np.asarray(outline, np.int32).reshape(-1, 2),)) for outline in outlines]


def find_neck(region: Region, gap: float = 0, *, suspect: bool = False) -> Neck | None:
    """Where two fingers meet: the deepest valley in the region's projection profiles. A convex region has none.

    A crease makes a valley too, but one with steep sides, which a closing of the profile fills. That between two
    fingers' round sides remains. The longer the region is for one finger, the shallower a valley will do.

    Args:
        suspect: There is other evidence of two fingers side by side, so a steep valley between them will do.
    """
    breadth, starts, lasts = _profiles(region)
    broadest = breadth.max(axis=1)
    # A line or a word that hangs on to a print doesn't make it longer.
    lengths = ((breadth > _THIN_SHARE * broadest[:, None]).sum(axis=1) + 1) * _BAND
    closed = cv2.morphologyEx(breadth, cv2.MORPH_CLOSE, np.ones((1, 3 if gap <= 2.5 * _BAND else 5), np.uint8))
    raw_share, closed_share = _share_of_peaks(breadth), _share_of_peaks(closed)
    long = (lengths > _LONGEST_FLAT) | (
        _LEVEL & (lasts * _BAND > np.maximum(_WIDEST_ASPECT * broadest, _NARROWEST_PAIR))
    )
    costs = np.where(
        long[:, None],
        raw_share / _NECK_WHEN_LONG,
        np.maximum(raw_share / _NECK, closed_share / _NECK_WHEN_CLOSED if gap or region.solidity > _LOBED else 0),
    )
    if suspect:
        costs = np.where(_LEVEL[:, None], raw_share / _NECK_WHEN_SUSPECT, np.inf)
    # What is too long even for a rolled print is cut without a valley, in the middle.
    index = np.arange(breadth.shape[1])
    too_long = lengths > np.clip(_LONGEST_ASPECT * broadest, _LONGEST_UNCUT, _LONGEST_ROLLED)
    costs[too_long] = costs[too_long] * 0.9 + 1e-3 * np.abs(index - lasts[too_long, None] / 2)
    costs[(index < _LEAST_BANDS) | (index > lasts[:, None] - _LEAST_BANDS)] = np.inf
    angle, band = divmod(int(costs.argmin()), len(index))
    if costs[angle, band] >= 1:
        return None
    x, y = _ALONG[angle].tolist()
    return Neck((x, y), float(starts[angle]) + (band + 0.5) * _BAND)


def _profiles(region: Region) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.intp]]:
    """For each direction: the region's breadth in each band, where its first band starts, and its last band."""
    along, across = _ALONG @ region.points.T, (_ACROSS @ region.points.T).ravel()
    starts = along.min(axis=1)
    bands = ((along - starts[:, None]) / _BAND).astype(np.intp)
    lasts = bands.max(axis=1)
    count = int(lasts.max()) + 1
    flat = (bands + count * np.arange(len(_ANGLES))[:, None]).ravel()
    highest, lowest = np.full(len(_ANGLES) * count, -np.inf), np.full(len(_ANGLES) * count, np.inf)
    np.maximum.at(highest, flat, across)
    np.minimum.at(lowest, flat, across)
    return np.maximum(highest - lowest + 1, 0).reshape(-1, count), starts, lasts


def _share_of_peaks(breadth: NDArray[Any]) -> NDArray[Any]:
    """Each band's breadth, as a share of the lesser of the greatest breadths before and after it."""
    before = np.maximum.accumulate(breadth, axis=1)
    after = np.maximum.accumulate(breadth[:, ::-1], axis=1)[:, ::-1]
    return np.asarray((breadth + 1e-3) / (np.minimum(before, after) + 1e-3))


def cut(region: Region, neck: Neck) -> list[Region]:
    """The parts of a region on the two sides of a neck. No cell is lost."""
    columns, rows = region.points.max(axis=0) + 1
    cells = region.filled((rows, columns))
    beyond = np.arange(columns) * neck.normal[0] > (neck.offset - np.arange(rows) * neck.normal[1])[:, None]
    return regions_in(cells * ~beyond) + regions_in(cells * beyond)
