"""Regions of a frame's cells, cut and joined until each is about convex, as one print is."""

from functools import cached_property

import cv2
import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from fpad_sdk.capture.image import Grey
from fpad_sdk.fingers import parameters as p

Outline = NDArray[np.int32]
# A rectangle's first column and row, and its numbers of columns and rows.
Cells = tuple[int, int, int, int]


@frozen(eq=False, slots=False)
class Region:
    """Closed outlines, as rows of column and row, with all that they enclose in a frame of `shape` cells."""

    outlines: tuple[Outline, ...]
    shape: tuple[int, ...]

    def __or__(self, other: Region) -> Region:
        return Region(self.outlines + other.outlines, self.shape)

    @cached_property
    def points(self) -> Outline:
        """The cells of all the outlines."""
        return np.concatenate(self.outlines)

    @cached_property
    def cells(self) -> Grey:
        """1 inside the region, and 0 outside."""
        cells = np.zeros(self.shape, np.uint8)
        for outline in self.outlines:
            cv2.fillPoly(cells, [outline], (1,))
        return cells

    @property
    def mask(self) -> NDArray[np.bool_]:
        """The same as booleans."""
        return self.cells.view(np.bool_)

    @cached_property
    def area(self) -> int:
        """The number of its cells."""
        return cv2.countNonZero(self.cells)

    @cached_property
    def hull_area(self) -> float:
        """The area of the convex hull of its cells' centres."""
        return cv2.contourArea(cv2.convexHull(self.points))

    @cached_property
    def sides(self) -> list[float]:
        """The width and the length of the smallest rectangle around it, at any angle."""
        return sorted(side + 1 for side in cv2.minAreaRect(self.points)[1])

    @cached_property
    def bounds(self) -> Cells:
        """The upright rectangle around it."""
        column, row, columns, rows = cv2.boundingRect(self.points)
        return column, row, columns, rows

    @cached_property
    def places(self) -> NDArray[np.complex64]:
        """The points as column + i row."""
        return self.points.astype(np.float32).view(np.complex64).ravel()

    @property
    def is_compact(self) -> bool:
        """Is it as plump and as convex as a fingertip?"""
        inside = sum(cv2.contourArea(outline) for outline in self.outlines)
        return inside > p.COMPACT * self.hull_area and self.sides[1] < p.SLENDER * self.sides[0]

    @property
    def is_tip_sized(self) -> bool:
        """Is it as large and as wide as a whole fingertip?"""
        return self.area >= p.TIP_AREA and self.sides[0] >= p.TIP_WIDTH

    @property
    def is_oversize(self) -> bool:
        """Is it too long for one print, flat or rolled?"""
        (width, length), (_, _, columns, rows) = self.sides, self.bounds
        flat = p.FLAT_WIDTH if columns > rows else p.FLAT_LENGTH
        return length > min(max(flat, p.ROLLED_ASPECT * width), p.ROLLED_LENGTH)

    def gap_to(self, other: Region) -> float:
        """The distance between the nearest cells of the two."""
        return float(np.abs(self.places - other.places[:, None]).min())

    def is_near(self, other: Region, gap: float) -> bool:
        """Do the two come within `gap` of each other?"""
        (x, y, width, height), (left, top, columns, rows) = self.bounds, other.bounds
        apart = max(left - x - width, x - left - columns, top - y - height, y - top - rows)
        return apart < gap and self.gap_to(other) <= gap


def regions_in(mask: Grey) -> list[Region]:
    """The connected parts of a mask, with their holes filled."""
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return [Region((np.asarray(outline, np.int32).reshape(-1, 2),), mask.shape) for outline in outlines]


def cut_at_necks(regions: list[Region]) -> list[Region]:
    """The regions, cut where prints touch. The work stops once there are too many for a hand."""
    pending, whole = list(regions), list[Region]()
    while pending and len(pending) + len(whole) <= p.MOST_REGIONS:
        region = pending.pop()
        if parts := _parts_at_neck(region):
            pending += parts
        else:
            whole.append(region)
    return whole + pending


def _parts_at_neck(region: Region) -> list[Region]:
    """Clump splitting: from each concave corner, try the chord that is shortest for the area that it cuts off."""
    outline = region.points
    if region.hull_area - cv2.contourArea(outline) < p.NOTCH_AREA and not region.is_oversize:
        return []
    places = region.places
    corners = cv2.approxPolyDP(outline, 1, closed=True).astype(np.float32).view(np.complex64).ravel()
    edges = corners - np.roll(corners, 1)
    concave = corners[(edges.conj() * np.roll(edges, -1)).imag > 0]
    if region.is_oversize:
        concave = np.append(concave, places[np.abs(places - places.mean()).argmin()])
    starts = (places == concave[:, None]).argmax(axis=1)
    # The shoelace formula, summed along the outline, gives the area on one side of every chord at once.
    swept = np.cumsum((places.conj() * np.roll(places, 1)).imag) / 2
    side = swept - swept[starts, None] + (concave[:, None].conj() * places).imag / 2
    side = np.where(np.arange(len(places)) < starts[:, None], -side, side)
    smaller = np.minimum(side, swept[-1] - side)
    costs = np.where(smaller >= p.PIECE_AREA / 2, np.abs(places - concave[:, None]) ** 2 / smaller.clip(1), np.inf)
    for corner in costs.min(axis=1).argsort():
        end = costs[corner].argmin()
        if np.isinf(costs[corner, end]):
            break
        first, last = sorted((starts[corner], end))
        halves = outline[first : last + 1], np.concatenate([outline[last:], outline[: first + 1]])
        one, other = (Region((half,), region.shape) for half in halves)
        if not _are_one_print(one, other, 0):
            return regions_in(one.cells & region.cells) + regions_in(region.cells & ~one.cells)
    return []


def join_across_creases(regions: list[Region]) -> list[Region]:
    """The regions, largest first, with the pieces of a dry or creased print put together again."""
    joined = sorted(regions, key=lambda region: -region.area)
    # The smallest first, since a piece may be all that links two larger ones.
    for index in reversed(range(1, len(joined))):
        piece = joined[index]
        near = [other for other in range(index) if piece.is_near(joined[other], p.WIDEST_CREASE)]
        for gap, other in sorted((piece.gap_to(joined[other]), other) for other in near):
            specks = piece.area < p.PIECE_AREA and joined[other].area < p.TIP_AREA
            if specks or _are_one_print(piece, joined[other], gap):
                joined[other] |= joined.pop(index)
                break
    return joined


def _are_one_print(one: Region, other: Region, gap: float) -> bool:
    """Do the two make a convex whole of a print's size? Two prints leave a notch on each side of where they meet."""
    both, smaller = one | other, min(one, other, key=lambda region: region.hull_area)
    notches = both.hull_area - one.hull_area - other.hull_area
    if gap:
        distances = np.abs(one.places - other.places[:, None]).min(axis=0)
        crease = distances <= gap + 2
        notches -= np.median(distances[crease]) * np.hypot(*np.ptp(one.points[crease], axis=0))
    # A print is seldom much wider than it is long, so there any notch will do.
    _, _, columns, rows = both.bounds
    share = 0 if columns > max(p.FLAT_ASPECT * rows, p.USUAL_WIDTH) else p.NOTCH_SHARE
    return notches < p.NOTCH_AREA + share * smaller.hull_area and not both.is_oversize
