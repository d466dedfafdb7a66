"""All that is found in a frame before the network runs: traced once, for `score`, training and the exported graph."""

import math
from collections.abc import Hashable
from functools import lru_cache
from typing import Protocol

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from fpad_sdk.capture.image import Capture, Grey
from fpad_sdk.fingers.check import REASONS, check_ridges
from fpad_sdk.fingers.frames import Frames, cell_size
from fpad_sdk.fingers.hints import extent, hints_of, measure_quality
from fpad_sdk.fingers.mask import cell_maps, centroid, ridge_mask
from fpad_sdk.fingers.single import is_single_print
from fpad_sdk.fingers.small import is_small_piece, is_small_print
from fpad_sdk.graph.serialise import serialise
from fpad_sdk.graph.session import Session
from fpad_sdk.graph.tensor import Tensor, concat, placeholder
from fpad_sdk.result import Hint, Quality, Reason
from fpad_sdk.sensor import Sensor

_MOST_SIZES, _MOST_PIXELS = 3, 2**22


class GraphExtractor(Hashable, Protocol):
    """A hashable `PatchExtractor` that also has a form as a graph, which makes it faster and lets it be exported."""

    @property
    def size(self) -> int:
        """The side of a patch, in pixels."""

    def trace(self, frames: Frames, mask: Tensor, contrast: Tensor, factor: float) -> tuple[Tensor, Tensor]:
        """The NP x size x size pixels of P patches a frame, and their N x 1 x P x 2 centres: x and y in the frames.

        Args:
            frames: N frames, each at least as large as a patch.
            mask: N x 1 x rows x columns floats, as in `Finger`.
            contrast: Likewise.
            factor: By how much the frames are to be reduced.
        """


@frozen(eq=False)
class Finger:
    """Where the finger lies. `mask[row, column]` covers a square of `cell` pixels from the top left.

    `reason` is None for a usable print, else `NO_FINGER` or `POOR_CAPTURE`. The mask is filled in either way.
    `contrast` is the ridges' mean amplitude in each cell, in grey levels, from which the mask was made.
    """

    mask: NDArray[np.bool_]
    cell: float
    reason: Reason | None
    contrast: Grey | None = None


@frozen
class FrameSummary:
    """The findings on a frame, or on a region of one. `cells` is the mask's column, row, width and height."""

    reason: Reason | None
    is_single: bool
    cells: tuple[float, ...]
    quality: Quality
    hints: tuple[Hint, ...]

    @classmethod
    def of(cls, values: list[float], dpi: float) -> FrameSummary:
        """From one frame's `summary` in the graph."""
        code, is_single, ground, contrast, sharpness, level, count, *lines = values
        widths, heights, quality = lines[: int(count)], lines[int(count) :], Quality(int(ground), contrast, sharpness)
        (row, rows), (column, columns) = extent(widths), extent(heights)
        hints = hints_of(quality, level, (widths, heights), dpi, stopped=code > 0)
        return cls(REASONS[int(code)], is_single > 0, (column, row, columns, rows), quality, hints)


@frozen(eq=False)
class Survey:
    """A summary with its maps, and the pixels and centres of the patches if the graph cut them."""

    summary: FrameSummary
    finger: Finger
    patches: tuple[Grey, NDArray[np.float32]] | None = None


def trace_survey(
    frames: Frames, cut: GraphExtractor | None, factor: float, contrast: Tensor | None = None
) -> dict[str, Tensor]:
    """Mask the ridges, check them, assess their quality, and cut patches from the frames reduced by `factor`.

    Args:
        contrast: A region's, with zero outside it, to survey that region in place of the whole frame.
    """
    is_single = None
    if contrast is None:
        contrast, grey = cell_maps(frames)
        is_single = is_single_print(frames, contrast, grey).float()
    mask = ridge_mask(contrast)
    middle = centroid(frames, mask)
    reason = check_ridges(frames, mask, middle)
    nothing, lines = reason * 0, [mask.sum(3).reshape(0, 1, 1, -1), mask.sum(2)]
    is_single = nothing if is_single is None else is_single
    summary = concat([reason, is_single, *measure_quality(frames, middle), nothing + frames.grid[0].float(), *lines], 3)
    found = {"reason": reason, "is_single": is_single, "summary": summary, "mask": mask, "contrast": contrast}
    if cut:
        found["patches"], found["centres"] = cut.trace(frames, mask, contrast, factor)
    return found


def survey(
    capture: Capture,
    sensor: Sensor | None,
    cut: GraphExtractor | None = None,
    factor: float = 1,
    region: Grey | None = None,
) -> Survey:
    """Run `trace_survey` on one capture, with the rule for small readers where ridges are too few to flow.

    Args:
        sensor: Its reader. Without one, a small frame is taken to be all that the reader gives.
        region: The contrast of a region's cells, with zero outside it.
    """
    pixels, cell = capture.pixels, cell_size(capture.dpi)
    too_small = min(pixels.shape) < 3 * cell
    if too_small:
        pixels = np.pad(pixels, [(0, max(0, math.ceil(3 * cell) - side)) for side in pixels.shape], "symmetric")
    given = () if region is None else (region[None, None],)
    graph = capture.dpi, cut, factor, bool(given)
    session = _session(*graph, pixels.shape if _is_usual(graph, pixels.shape) else None)
    values, mask, contrast, *patches = session(pixels[None], *given)
    summary, mask = FrameSummary.of(values.ravel().tolist(), capture.dpi), mask[0, 0]
    if too_small:
        summary = evolve(summary, reason=Reason.NO_FINGER, is_single=True)
    if summary.reason and not given:
        if is_small_print(capture, sensor):
            hints = tuple(hint for hint in summary.hints if hint not in (Hint.TOO_LITTLE_AREA, Hint.OFF_THE_EDGE))
            summary = FrameSummary(None, True, (0, 0, *mask.shape[::-1]), summary.quality, hints)
            mask, patches = np.ones_like(mask), []
        elif summary.reason is Reason.NO_FINGER and is_small_piece(capture, [side * cell for side in summary.cells]):
            summary = evolve(summary, reason=Reason.POOR_CAPTURE)
    finger = Finger(mask, cell, summary.reason, contrast[0, 0])
    return Survey(summary, finger, (patches[0], patches[1][0, 0]) if patches else None)


def find_finger(capture: Capture, sensor: Sensor | None = None) -> Finger:
    """Find the textured area of a frame, and check that its texture is ridges that flow as a finger's do.

    The frame is taken as one finger.

    Args:
        capture: The frame.
        sensor: Its reader. A small frame can be usable only if the reader declares that size. Without a
            reader, the frame is taken to be all that it gives.
    """
    return survey(capture, sensor).finger


def unchecked_finger(capture: Capture) -> Finger:
    """The mask of a picture that is known to show a finger, which saves the check."""
    mask, contrast = _mask_session(capture.dpi)(capture.pixels[None])
    return Finger(mask[0, 0], cell_size(capture.dpi), None, contrast[0, 0])


def cut_patches(cut: GraphExtractor, capture: Capture, finger: Finger) -> tuple[Grey, NDArray[np.float32]]:
    """The pixels and the centres that an extractor's `trace` gives for one finger."""
    contrast = np.zeros(finger.mask.shape, np.uint8) if finger.contrast is None else finger.contrast
    session = _cut_session(capture.dpi, finger.cell, cut)
    pixels, centres = session(capture.pixels[None], finger.mask[None, None], contrast[None, None])
    return pixels, centres[0, 0]


def any_frames(dpi: float, cell: float, size: tuple[int, ...] | None = None) -> tuple[Tensor, Frames]:
    """The input of a graph for one capture's pixels, of any size or of one, and those as frames."""
    pixels = placeholder(np.uint8, 1, *(size or ("height", "width")))
    return pixels, Frames.of(pixels, dpi, cell)


def any_map(dtype: type) -> Tensor:
    return placeholder(dtype, 1, 1, "rows", "columns")


def _is_usual(graph: Hashable, size: tuple[int, ...]) -> bool:
    """A graph for one size is twice as fast, but takes many scores' time to make. A reader seldom has many sizes."""
    sizes = _sizes_of(graph)
    if len(sizes) < _MOST_SIZES and math.prod(size) <= _MOST_PIXELS:
        sizes.add(size)
    return size in sizes


@lru_cache(maxsize=16)
def _sizes_of(graph: Hashable) -> set[tuple[int, ...]]:
    return set()


@lru_cache(maxsize=64)
def _session(
    dpi: float, cut: GraphExtractor | None, factor: float, of_region: bool, size: tuple[int, ...] | None
) -> Session:
    (pixels, frames), region = any_frames(dpi, cell_size(dpi), size), any_map(np.uint8)
    found = trace_survey(frames, cut, factor, region.float() if of_region else None)
    inputs = {"pixels": pixels, "region": region} if of_region else {"pixels": pixels}
    outputs = {"summary": found["summary"], **_maps(found["mask"], found["contrast"])}
    outputs |= {name: found[name] for name in ("patches", "centres") if cut}
    return Session(serialise(inputs, outputs), any_size=size is None, traced=True)


@lru_cache(maxsize=16)
def _mask_session(dpi: float) -> Session:
    pixels, frames = any_frames(dpi, cell_size(dpi))
    contrast, _ = cell_maps(frames)
    return Session(serialise({"pixels": pixels}, _maps(ridge_mask(contrast), contrast)), any_size=True)


@lru_cache(maxsize=64)
def _cut_session(dpi: float, cell: float, cut: GraphExtractor) -> Session:
    (pixels, frames), mask, contrast = any_frames(dpi, cell), any_map(bool), any_map(np.uint8)
    patches, centres = cut.trace(frames, mask.float(), contrast.float(), 1)
    inputs = {"pixels": pixels, "mask": mask, "contrast": contrast}
    return Session(serialise(inputs, {"patches": patches, "centres": centres}), any_size=True)


def _maps(mask: Tensor, contrast: Tensor) -> dict[str, Tensor]:
    return {"mask": mask > 0, "contrast": contrast.astype(np.uint8)}
