"""From a capture to its patches. Scoring and training both go through here, so they can't drift apart."""

import cv2
import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike

from fpad_sdk.capture.finger import Finger
from fpad_sdk.capture.image import Capture, Points
from fpad_sdk.capture.quality import assess, ground_level
from fpad_sdk.capture.small import check_reader_size, is_whole_small_frame
from fpad_sdk.errors import FpadError, ModelError, PluginError, SettingError
from fpad_sdk.fingers.regions import Cells
from fpad_sdk.fingers.segmentation import Segmented, find_fingers
from fpad_sdk.interfaces import PatchExtractor
from fpad_sdk.model.schema import Pipeline
from fpad_sdk.patches import Patches
from fpad_sdk.registry import Registry
from fpad_sdk.result import Box, Hint, Quality, Reason
from fpad_sdk.sensor import Sensor

MAX_MINUTIAE = 1000


@frozen(eq=False)
class PreparedFinger:
    """One finger of a frame: its box, its `rows` among the frame's patches, and the reason if it can't be judged.

    A finger whose lower phalanges show has its rows divided into `segments`, and each of those must pass.
    """

    box: Box
    rows: slice
    reason: Reason | None
    segments: tuple[slice, ...] = ()


@frozen(eq=False)
class Prepared:
    """The patches of all fingers, centred in the caller's pixels, and the reason if no finger can be judged.

    `fingers` runs from left to right, and is empty for a frame without a finger.
    """

    patches: Patches
    reason: Reason | None
    fingers: tuple[PreparedFinger, ...] = ()
    hints: tuple[Hint, ...] = ()
    quality: Quality | None = None


def prepare(
    capture: Capture,
    dpi: float,
    extractor: PatchExtractor,
    minutiae: ArrayLike | None = None,
    *,
    sensor: Sensor | None = None,
    even_if_stopped: bool = False,
) -> Prepared:
    """Resample, find the fingers, and cut each one's patches.

    Args:
        extractor: Cuts the patches. It is called once for each finger, or for each of its segments.
        sensor: The reader, whose declared size says whether a small frame is whole. Without one, it is taken to be.
        even_if_stopped: Also cut patches from a finger that the check stopped. Otherwise that has none.
    """
    if sensor is not None:
        check_reader_size(sensor)
    working = capture.near(dpi)
    points = None if minutiae is None else _minutiae_in(working, minutiae)
    found = find_fingers(working, sensor)
    if len(found) > 1 or len(found[0].segments) > 1:
        return _prepare_slap(working, found, extractor, points, even_if_stopped)
    finger, cells = found[0].segments[0], found[0].cells
    if finger.reason is None and min(working.pixels.shape) < extractor.size and is_whole_small_frame(working, sensor):
        patches = _cut_mirrored(extractor, working, finger, points)
    else:
        patches = _cut(extractor, working, finger, points, even_if_stopped)
    count = len(patches.centres)
    reason = finger.reason or (None if count else Reason.POOR_CAPTURE)
    quality, hints = assess(working, finger, cells, ground_level(working))
    box = _box_of(cells, finger.cell, working)
    fingers = () if reason is Reason.NO_FINGER else (PreparedFinger(box, slice(0, count), reason),)
    return Prepared(Patches(patches.pixels, working.to_caller(patches.centres)), reason, fingers, tuple(hints), quality)


def _prepare_slap(
    capture: Capture, found: list[Segmented], extractor: PatchExtractor, points: Points | None, even_if_stopped: bool
) -> Prepared:
    boxes = [_box_of(one.cells, one.segments[0].cell, capture) for one in found]
    fingers, parts, assessed = [], [], []
    count, ground = 0, ground_level(capture)
    for box, one in sorted(zip(boxes, found, strict=True), key=lambda pair: pair[0].x + pair[0].width / 2):
        first, rows, segments = count, [], one.segments
        for segment in segments:
            parts.append(_within(segment, _cut(extractor, capture, segment, points, even_if_stopped)))
            rows.append(slice(count, count + len(parts[-1].centres)))
            count = rows[-1].stop
        reason = segments[0].reason or (None if rows[0].stop > first else Reason.POOR_CAPTURE)
        # A phalanx without patches has no minutiae for the extractor that needs them, so none for a matcher.
        judged = tuple(span for span in rows if span.stop > span.start)
        fingers.append(PreparedFinger(box, slice(first, count), reason, judged if len(judged) > 1 else ()))
        assessed.append(assess(capture, segments[0], one.cells, ground))
    centres = capture.to_caller(np.concatenate([part.centres for part in parts]))
    return Prepared(
        Patches(np.concatenate([part.pixels for part in parts]), centres),
        Reason.POOR_CAPTURE if all(finger.reason for finger in fingers) else None,
        tuple(fingers),
        tuple(hint for hint in Hint if any(hint in hints for _, hints in assessed)),
        assessed[0][0],
    )


def _cut(
    extractor: PatchExtractor, capture: Capture, finger: Finger, points: Points | None, even_if_stopped: bool
) -> Patches:
    shape = (extractor.size, extractor.size)
    if finger.reason and not even_if_stopped:
        return Patches(np.empty((0, *shape), np.uint8), np.empty((0, 2)))
    try:
        patches = extractor.extract(capture, finger, points)
    except FpadError:
        raise
    except Exception as error:
        raise PluginError(f"The extractor {type(extractor).__name__} failed: {error!r}") from error
    if patches.pixels.dtype != np.uint8 or patches.pixels.shape != (len(patches.centres), *shape):
        raise PluginError(f"The extractor {type(extractor).__name__} must give uint8 patches of {shape}.")
    return patches


def _cut_mirrored(extractor: PatchExtractor, capture: Capture, finger: Finger, points: Points | None) -> Patches:
    """Patches of a small reader's frame that is smaller than a patch: it is mirrored at its right and lower edge."""
    height, width = capture.pixels.shape
    padding = (0, max(0, extractor.size - height)), (0, max(0, extractor.size - width))
    mirrored = evolve(capture, pixels=np.pad(capture.pixels, padding, "symmetric"))
    patches = _cut(extractor, mirrored, finger, points, even_if_stopped=False)
    return Patches(patches.pixels, np.minimum(patches.centres, (width - 0.5, height - 0.5)))


def _within(finger: Finger, patches: Patches) -> Patches:
    """The patches on this finger. An extractor that ignores the mask must not judge it by its neighbours' skin."""
    region = finger.mask if finger.contrast is None else finger.mask | (finger.contrast > 0)
    column, row, columns, rows = cv2.boundingRect(region.view(np.uint8))
    places = patches.centres / finger.cell
    own = ((places >= (column - 1, row - 1)) & (places <= (column + columns + 1, row + rows + 1))).all(axis=1)
    return Patches(patches.pixels[own], patches.centres[own])


def _box_of(cells: Cells, cell: float, capture: Capture) -> Box:
    column, row, columns, rows = cells
    (step_x, step_y), (x, y) = capture.scale, capture.origin
    step_x, step_y = cell * step_x, cell * step_y
    # A reader's flip makes a step negative.
    left = x + step_x * (column if step_x > 0 else column + columns)
    top = y + step_y * (row if step_y > 0 else row + rows)
    return Box(round(left), round(top), int(columns * abs(step_x)), int(rows * abs(step_y)))


def _minutiae_in(capture: Capture, minutiae: ArrayLike) -> Points:
    """The host's rows of x, y and degrees, as the capture's pixels and radians."""
    expected = f"`minutiae` must be at most {MAX_MINUTIAE} rows of x, y and an angle in degrees, all finite"
    try:
        rows = np.array(minutiae, np.float64)
    except (TypeError, ValueError) as error:
        raise SettingError(f"{expected}.") from error
    if rows.size == 0:
        return np.empty((0, 3))
    if rows.ndim != 2 or rows.shape[1] != 3 or len(rows) > MAX_MINUTIAE or not np.isfinite(rows).all():
        raise SettingError(f"{expected}; these have the shape {rows.shape}.")
    angles = np.radians(rows[:, 2])
    angles = np.arctan2(np.sin(angles) * np.sign(capture.scale[1]), np.cos(angles) * np.sign(capture.scale[0]))
    # The host counts whole pixels; a pixel's centre lies half a pixel further.
    return np.column_stack([capture.from_caller(rows[:, :2] + 0.5), angles])


def extractor_of(pipeline: Pipeline, registry: Registry) -> PatchExtractor:
    """The pipeline's extractor, which must still cut the patches that the network trained on."""
    extractor: PatchExtractor = registry.create("extractor", pipeline.extractor.id, **pipeline.extractor.settings)
    if (extractor.revision, extractor.size) != (pipeline.extractor_revision, pipeline.patch_size):
        raise ModelError(
            f"The extractor '{pipeline.extractor.id}' has changed since this model was trained (revision "
            f"{pipeline.extractor_revision} then, {extractor.revision} now; size {pipeline.patch_size} then, "
            f"{extractor.size} now). Train the model again, or install the extractor's earlier version."
        )
    return extractor
