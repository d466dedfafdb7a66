"""Batches of whole frames on a back end's device, so that the CPU only copies them and reads the answers."""

import math
import threading
import warnings
from functools import cached_property
from typing import cast

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from fpad_sdk.capture.image import Capture, Grey
from fpad_sdk.errors import BackendError, ModelError
from fpad_sdk.fingers.survey import FrameSummary
from fpad_sdk.graph.serialise import serialise
from fpad_sdk.graph.session import Session
from fpad_sdk.graph.tensor import Tensor, concat
from fpad_sdk.interfaces import BatchGraph, FrameBackend, FrameRunner
from fpad_sdk.patches import Patches
from fpad_sdk.result import Result
from fpad_sdk.scoring.known_answers import check_frame_answers, reference_frames
from fpad_sdk.scoring.preparation import one_finger
from fpad_sdk.scoring.route import Route
from fpad_sdk.scoring.whole_frame import obstacle, trace_whole_frame

# A launch takes at most so many frames, pixels of frames, and pixels of patches. That bounds the device's memory.
_MOST_FRAMES, _MOST_PIXELS, _MOST_PATCH_PIXELS = 256, 2**25, 2**24
# The graph has many hundreds of kernels and takes seconds to load, which a few frames don't repay.
_FEWEST_FRAMES = 8


def frame_shape(route: Route) -> tuple[int, int] | None:
    """The height and width of the frames that this route's back end gains from taking whole, if there are any."""
    if not (route.backend.batch_size and hasattr(route.backend, "for_frames")):
        return None
    height, width = route.entry.sensor.height, route.entry.sensor.width
    if not (height and width) or obstacle(route, width, height):
        return None
    return (height, width) if height * width * _FEWEST_FRAMES <= _MOST_PIXELS else None


class FramePath:
    """One reader's whole-frame graph, which is loaded and checked when a batch first needs it. Thread-safe."""

    def __init__(self, route: Route, shape: tuple[int, int]) -> None:
        self._route, self.shape = route, shape
        self.chunk = _power_of_two(min(_MOST_FRAMES, _MOST_PIXELS // math.prod(shape)))
        self._lock, self._tried = threading.Lock(), False
        self._runner: FrameRunner | None = None

    def score(self, captures: dict[int, Capture]) -> dict[int, Result]:
        """What `score` gives, for those that are plainly one print and pass the check. The others need Python."""
        if len(captures) < _FEWEST_FRAMES or not (runner := self._loaded()):
            return {}
        rule, dpi, (summaries, centres, _) = self._route.rule, self._route.entry.sensor.dpi, self._columns
        rows = runner.run([capture.pixels for capture in captures.values()])
        points = rows[:, summaries:centres].reshape(len(rows), -1, 2).astype(np.float64)
        no_pixels, results = np.empty((0, 0, 0), np.uint8), {}
        parts = np.isfinite(rows).all(1).tolist(), rows[:, :summaries].tolist(), points, rows[:, centres:]
        for (index, capture), finite, values, places, verdict in zip(captures.items(), *parts, strict=True):
            if finite and (summary := FrameSummary.of(values, dpi)).is_single and not summary.reason:
                prepared = one_finger(capture, summary, Patches(no_pixels, places))
                results[index] = rule.result(prepared, verdict, rule.profile.threshold)
        return results

    def close(self) -> None:
        with self._lock:
            self._tried = True
            if self._runner:
                self._runner.close()

    @cached_property
    def graph(self) -> BatchGraph:
        """Each row holds a frame's summary, the centres of its patches, and its verdict."""
        summaries, centres, outputs = self._columns
        patch_pixels = (centres - summaries) // 2 * self._route.entry.pipeline.patch_size**2
        largest = _power_of_two(min(self.chunk, _MOST_PATCH_PIXELS // patch_pixels))
        batches = tuple(sorted({max(1, largest // share) for share in (16, 4, 1)}))
        return BatchGraph(self._around, self.shape, outputs, batches, largest)

    def _loaded(self) -> FrameRunner | None:
        with self._lock:
            if not self._tried:
                self._tried = True
                try:
                    self._runner = self._checked_runner()
                except (BackendError, ModelError) as error:
                    warnings.warn(
                        f"The back end can't take whole frames of the reader '{self._route.entry.sensor.id}', so the "
                        f"CPU cuts their patches, which is slower. {error}",
                        RuntimeWarning,
                        stacklevel=2,
                    )
            return self._runner

    def _checked_runner(self) -> FrameRunner:
        backend, (frames, parts) = cast(FrameBackend, self._route.backend), self._known
        runner = backend.for_frames(self.graph)
        scores = slice(self._columns[1] + 2 + len(self._route.rule.profile.gates), None)
        try:
            check_frame_answers(runner, frames, np.hstack(parts), self.graph.batches, scores, backend.tolerance)
        except BaseException:
            runner.close()
            raise
        return runner

    def _trace(self, network: bytes) -> tuple[Tensor, list[Tensor]]:
        entry, (height, width) = self._route.entry, self.shape
        route = evolve(self._route, entry=evolve(entry, pipeline=evolve(entry.pipeline, onnx=network)))
        whole = trace_whole_frame(route, width, height, None, widened=True)
        return whole.pixels, [
            one.reshape(0, -1) for one in (whole.found["summary"], whole.found["centres"], whole.verdict)
        ]

    def _around(self, network: bytes) -> bytes:
        pixels, parts = self._trace(network)
        return serialise({"pixels": pixels}, {"rows": concat(parts, 1)}, branches=False)

    @cached_property
    def _known(self) -> tuple[list[Grey], list[NDArray[np.float32]]]:
        """The reference frames, and the three parts of their rows from ONNX Runtime."""
        pixels, parts = self._trace(self._route.entry.pipeline.onnx)
        graph = serialise({"pixels": pixels}, dict(zip("abc", parts, strict=True)), branches=False)
        frames = reference_frames(self.shape, self._route.entry.sensor.dpi)
        return frames, Session(graph, any_size=True)(np.stack(frames))

    @cached_property
    def _columns(self) -> list[int]:
        """Where each part of a row ends."""
        return cast(list[int], np.cumsum([part.shape[1] for part in self._known[1]]).tolist())


def _power_of_two(most: int) -> int:
    return 1 << (max(1, most).bit_length() - 1)
