"""Which frames of a touch to judge. The choice rests on contact and steadiness alone: nothing here sees a score.

A touch is cut into poses, which are runs of frames with much the same map of contact. A landing is a series of short
poses, a press is a long one, and a finger that is swapped for another starts a new one.
"""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache

import cv2
import numpy as np
from attrs import define, evolve, frozen
from numpy.typing import NDArray

from fpad_sdk.capture.image import Capture, Grey

MAX_POSES = 8  # Each holds at most three frames.
_ROWS, _CELLS = 18, 6  # The pixel rows that are read of a frame, and the side of its map.
_HALF_RIDGE = 0.008  # Half a ridge period, in inches.
_EMPTY = 0.6  # The contact of a bare platen, in grey levels.
# The next frame is empty too if it differs about as little as neighbouring pixels do, and by few grey levels.
_NOISE_ROOM, _MOST_NOISE = 1.1, 4
# Shares of the touch's firmest contact. A pose must weigh as much as one frame at the second.
_FAINTEST, _BRIEFEST, _WELL_PRESSED = 0.03, 0.35, 0.9
_LASTING = 0.2  # Or it must last for this share of the touch's frames.
_NEW_POSE = 0.2  # The change in the map, as a share of its contact.
_JOLT = 0.4  # A sudden rise in motion.
_MOTION_COST = 0.2  # What a frame in full motion loses of its contact, when frames are ranked.
# Prints are compared by normalised cross-correlation, on a window and within a reach in pixels at about 250 dpi.
_MATCH_DPI, _WINDOW, _REACH, _SAME_PRINT = 250, 48, 8, 0.35


@frozen(eq=False)
class Frame:
    """`cells` maps the ridges' amplitude in grey levels, and `contact` is its mean: it grows with area and contrast.

    `motion` is the change from the frame before: 0 for none, and 1 for a shift of half a ridge period or more.
    """

    index: int
    capture: Capture
    cells: NDArray[np.float32]
    contact: float
    motion: float

    @property
    def merit(self) -> float:
        return self.contact * (1 - _MOTION_COST * self.motion)


@define(eq=False)
class Pose:
    """The first, the best and the last frame of a pose. `weight` grows with its length, and less so with contact."""

    first: Frame
    best: Frame
    last: Frame
    weight: float = 0

    @property
    def length(self) -> int:
        return self.last.index - self.first.index + 1

    def continues_in(self, frame: Frame) -> bool:
        first = self.first
        return (
            min(first.contact, frame.contact) >= _WELL_PRESSED * max(self.best.contact, frame.contact)
            and cv2.norm(frame.cells, first.cells, cv2.NORM_L1) <= _NEW_POSE * frame.cells.size * frame.contact
            and frame.motion <= self.last.motion + _JOLT
        )


def poses_of(captures: Iterable[Capture], *, copy: bool) -> list[Pose]:
    """The weightiest poses of a touch, in order. `copy` is for a source that may overwrite a frame with the next."""
    poses: list[Pose] = []
    pose, peak = None, -math.inf
    for frame in _measured(captures):
        # The firmest frame is kept however faint it is, so that the finger check has the last word.
        if frame.contact <= peak and frame.contact < max(_EMPTY, _FAINTEST * peak):
            pose = None
            continue
        peak = max(peak, frame.contact)
        if copy:
            frame = evolve(frame, capture=evolve(frame.capture, pixels=frame.capture.pixels.copy()))
        if not pose or not pose.continues_in(frame):
            if len(poses) == MAX_POSES:
                best = best_of(poses)
                poses.remove(min((one for one in poses if one is not best), key=lambda one: one.weight))
            poses.append(pose := Pose(frame, frame, frame))
        pose.last, pose.weight = frame, pose.weight + math.sqrt(frame.contact)
        if frame.merit > pose.best.merit:
            pose.best = frame
    return [one for one in poses if one.best.contact >= max(_EMPTY, _FAINTEST * peak) or one is best_of(poses)]


def best_of(poses: list[Pose]) -> Pose:
    """The pose with the firmest and steadiest frame, which is the one for the matcher."""
    return max(poses, key=lambda pose: pose.best.merit)


def witnesses(poses: list[Pose]) -> Iterator[Frame]:
    """The other frames that may show an attack, the most telling first. A frame may come twice.

    They are the first and the last well-pressed frame, and then the best frame of each other print, however lightly it
    was pressed. A pose that shows the print of a firmer one beside it is that finger on its way in or out.
    """
    chosen = best_of(poses).best
    held = (frame for pose in poses for frame in (pose.first, pose.best, pose.last))
    firm = [frame for frame in held if frame.contact >= _WELL_PRESSED * chosen.contact]
    yield min(firm, key=lambda frame: frame.index)
    yield max(firm, key=lambda frame: frame.index)
    total = sum(pose.length for pose in poses)
    for pose in sorted(poses, key=lambda pose: -pose.weight):
        firmer, own = [one.best for one in poses if one.best.merit > pose.best.merit], pose.best
        beside = [one for one in firmer if one.index < own.index][-1:] + [
            one for one in firmer if one.index > own.index
        ][:1]
        beside.sort(key=lambda one: abs(one.index - own.index))
        # In a touch of a few frames, one frame is no passing moment.
        lasts = pose.weight**2 >= _BRIEFEST * chosen.contact or pose.length >= _LASTING * total
        if beside and lasts and not any(same_print(own, one) for one in beside):
            yield own


def same_print(frame: Frame, other: Frame) -> bool:
    """Do the ridges in the middle of this frame's contact lie in the other frame too, about where they lie here?"""
    step = max(1, round(frame.capture.dpi / _MATCH_DPI))
    one, two = frame.capture.pixels[::step, ::step], other.capture.pixels[::step, ::step]
    reach, mass = min(_REACH, min(one.shape) // 8), cv2.moments(frame.cells**2)
    spans = []
    for size, moment in zip(one.shape, (mass["m01"], mass["m10"]), strict=True):
        side, centre = min(size, _WINDOW + 2 * reach), (moment / (mass["m00"] or 1) + 0.5) * size / _CELLS
        start = min(max(round(centre - side / 2), 0), size - side)
        spans.append(slice(start, start + side))
    window, area = _ridges(one[*spans]), _ridges(two[*spans])
    window = window[reach : -reach or None, reach : -reach or None]
    return bool(cv2.matchTemplate(area, window, cv2.TM_CCORR_NORMED).max() > _SAME_PRINT)


def _ridges(pixels: Grey) -> NDArray[np.float32]:
    """High-passed, because the dark blobs of any two prints correlate."""
    levels = pixels.astype(np.float32)
    return np.asarray(levels - cv2.blur(levels, (5, 5)), np.float32)


def _measured(captures: Iterable[Capture]) -> Iterator[Frame]:
    """The frames, less those that differ from an empty one before them by its noise alone."""
    before, noise = None, -1.0
    for index, capture in enumerate(captures):
        pixels, lag = capture.pixels, max(2, round(_HALF_RIDGE * capture.dpi))
        if min(pixels.shape) <= lag:
            pixels = np.pad(pixels, (0, lag), "edge")
        height, width = pixels.shape[0] - lag, pixels.shape[1] - lag
        step = math.ceil(height / _ROWS)
        rows = pixels[step // 2 : height : step, :width].copy()
        change = math.inf if before is None else cv2.norm(rows, before, cv2.NORM_L1)
        if change <= noise:
            continue
        ridges, grain = (
            cv2.addWeighted(
                cv2.absdiff(rows, pixels[step // 2 + by : height + by : step, :width]),
                0.5,
                cv2.absdiff(rows, pixels[step // 2 : height : step, by : width + by]),
                0.5,
                0,
            )
            for by in (lag, 1)
        )
        # White noise differs as much between neighbours as across half a ridge, so it cancels.
        amplitude = cv2.subtract(ridges, grain, dtype=cv2.CV_32F)
        cells = np.maximum(_pooling(len(rows)) @ amplitude @ _pooling(width).T, 0)
        contact, before = cv2.mean(cells)[0], rows
        noise = min(_NOISE_ROOM * cv2.mean(grain)[0], _MOST_NOISE) * rows.size if contact < _EMPTY else -1
        yield Frame(index, capture, cells, contact, min(change / (cv2.norm(ridges, cv2.NORM_L1) or 1), 1))


@lru_cache(maxsize=16)
def _pooling(size: int) -> NDArray[np.float32]:
    """The matrix that averages `size` values into the map's cells."""
    members = np.arange(size) * _CELLS // size == np.arange(_CELLS)[:, None]
    return np.asarray(members * _CELLS / size, np.float32)
