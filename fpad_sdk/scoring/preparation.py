"""From a capture to its patches. Scoring and training both go through here, so they can't drift apart."""

from functools import cached_property
from typing import cast

import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike, NDArray

from fpad_sdk.capture.image import Capture, Grey, Points, reduction
from fpad_sdk.errors import FpadError, ModelError, PluginError, SettingError
from fpad_sdk.fingers.frames import cell_size
from fpad_sdk.fingers.slaps import Segmented, split_fingers
from fpad_sdk.fingers.small import check_reader_size, is_whole_small_frame
from fpad_sdk.fingers.survey import Finger, FrameSummary, GraphExtractor, Survey, survey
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
    frame = _Frame(capture, dpi, extractor, None if minutiae is None else _minutiae_in(capture, minutiae), sensor)
    whole = frame.survey()
    if not whole.summary.is_single and (slap := _prepare_slap(frame, whole, even_if_stopped)):
        return slap
    patches = frame.cut(whole) if even_if_stopped or not whole.summary.reason else frame.nothing
    return one_finger(capture, whole.summary, patches)


def one_finger(capture: Capture, summary: FrameSummary, patches: Patches) -> Prepared:
    """A frame that is judged whole. The patches are centred in the capture's pixels."""
    count = len(patches.centres)
    reason = summary.reason or (None if count else Reason.POOR_CAPTURE)
    fingers = (
        ()
        if reason is Reason.NO_FINGER
        else (PreparedFinger(_box_of(summary.cells, capture), slice(0, count), reason),)
    )
    patches = Patches(patches.pixels, capture.to_caller(patches.centres))
    return Prepared(patches, reason, fingers, summary.hints, summary.quality)


class _Frame:
    """A capture with the means to cut it: in the survey's own graph if the extractor has that form."""

    def __init__(
        self, capture: Capture, dpi: float, extractor: PatchExtractor, minutiae: Points | None, sensor: Sensor | None
    ) -> None:
        self.capture, self._dpi, self._extractor = capture, dpi, extractor
        self._minutiae, self._sensor, self._factor = minutiae, sensor, reduction(capture.dpi, dpi)

    def survey(self, region: Grey | None = None) -> Survey:
        if hasattr(self._extractor, "trace") and min(self.capture.pixels.shape) >= self._extractor.size * self._factor:
            return survey(self.capture, self._sensor, cast(GraphExtractor, self._extractor), self._factor, region)
        return survey(self.capture, self._sensor, region=region)

    def cut(self, found: Survey) -> Patches:
        """The patches, centred in the capture's pixels."""
        if found.patches:
            return Patches(found.patches[0], found.patches[1].astype(np.float64))
        working, size, name = self._working, self._extractor.size, type(self._extractor).__name__
        (height, width), factor = working.pixels.shape, self.capture.dpi / working.dpi
        if min(height, width) < size and not found.finger.reason and is_whole_small_frame(working, self._sensor):
            # A small reader's frame is mirrored at its right and lower edge, to fill a patch.
            padding = (0, max(0, size - height)), (0, max(0, size - width))
            working = evolve(working, pixels=np.pad(working.pixels, padding, "symmetric"))
        minutiae = None if self._minutiae is None else self._minutiae / (factor, factor, 1)
        try:
            patches = self._extractor.extract(working, evolve(found.finger, cell=found.finger.cell / factor), minutiae)
        except FpadError:
            raise
        except Exception as error:
            raise PluginError(f"The extractor {name} failed: {error!r}") from error
        if patches.pixels.dtype != np.uint8 or patches.pixels.shape != (len(patches.centres), size, size):
            raise PluginError(f"The extractor {name} must give uint8 patches of {size, size}.")
        return Patches(patches.pixels, np.minimum(patches.centres, (width - 0.5, height - 0.5)) * factor)

    @property
    def nothing(self) -> Patches:
        return Patches(np.empty((0, self._extractor.size, self._extractor.size), np.uint8), np.empty((0, 2)))

    @cached_property
    def _working(self) -> Capture:
        return self.capture.near(self._dpi)


def _prepare_slap(frame: _Frame, whole: Survey, even_if_stopped: bool) -> Prepared | None:
    """Each finger that segmentation finds goes through the same graph. None if the frame is to be judged whole."""
    contrast, capture = cast(Grey, whole.finger.contrast), frame.capture
    surveys: dict[bytes, Survey] = {}

    def surveyed(region: NDArray[np.bool_]) -> Survey:
        if (key := region.tobytes()) not in surveys:
            # Segmentation rounds the frame's size, and may count one cell more.
            cells = region[: contrast.shape[0], : contrast.shape[1]]
            found = frame.survey(contrast * cells)
            # Ridges too scattered to leave a mask must still be judged, so the whole region stands in for it.
            surveys[key] = found if found.finger.mask.any() else frame.survey(cells * np.uint8(255))
        return surveys[key]

    def place(finger: Segmented) -> float:
        box = _box_of(finger.cells, capture)
        return box.x + box.width / 2

    fingers, parts, tips, count = [], [], [], 0
    for one in sorted(split_fingers(capture, lambda region: surveyed(region).summary.reason), key=place):
        first, rows, segments = count, [], list(map(surveyed, one.segments))
        for found in segments:
            parts.append(
                _within(found.finger, frame.cut(found)) if even_if_stopped or not one.reason else frame.nothing
            )
            rows.append(slice(count, count := count + len(parts[-1].centres)))
        # A phalanx without patches has no minutiae for the extractor that needs them, so none for a matcher. One that
        # a graph can't cut is unjudged.
        unjudged = any(span.stop == span.start for span in (rows if segments[0].patches else rows[:1]))
        reason = one.reason or (Reason.POOR_CAPTURE if unjudged else None)
        judged = tuple(span for span in rows if span.stop > span.start)
        box = _box_of(one.cells, capture)
        fingers.append(PreparedFinger(box, slice(first, count), reason, judged if len(judged) > 1 else ()))
        tips.append(segments[0].summary)
    if not fingers:
        return None
    centres = capture.to_caller(np.concatenate([part.centres for part in parts]))
    reasons = {finger.reason for finger in fingers}
    return Prepared(
        Patches(np.concatenate([part.pixels for part in parts]), centres),
        None if None in reasons else fingers[0].reason,
        () if reasons == {Reason.NO_FINGER} else tuple(fingers),
        tuple(hint for hint in Hint if any(hint in tip.hints for tip in tips)),
        tips[0].quality,
    )


def _within(finger: Finger, patches: Patches) -> Patches:
    """The patches on this finger. An extractor that ignores the mask must not judge it by its neighbours' skin."""
    cells = np.argwhere(finger.mask | (cast(Grey, finger.contrast) > 0))[:, ::-1]
    places = patches.centres / finger.cell
    own = ((places >= cells.min(0, initial=10**6) - 1) & (places <= cells.max(0, initial=0) + 2)).all(axis=1)
    return Patches(patches.pixels[own], patches.centres[own])


def _box_of(cells: tuple[float, ...], capture: Capture) -> Box:
    column, row, columns, rows = cells
    (step_x, step_y), (x, y), cell = capture.scale, capture.origin, cell_size(capture.dpi)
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
