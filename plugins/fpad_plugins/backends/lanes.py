"""What the GPU back ends share: a lane for each concurrent caller, and batches of any length."""

import os
import threading
import weakref
from collections.abc import Callable, Sequence
from copy import copy
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from fpad_sdk.errors import BackendError, SettingError
from fpad_sdk.interfaces import BatchGraph, Grey
from fpad_sdk.toolkit import CAPTURE_BATCHES, Pipeline, whole_number

_TOLERANCES = {"fp16": 1e-2, "fp32": 1e-4}
AFTER_FORK = "CUDA does not survive fork: start worker processes with 'spawn', or fork before any engine is made."


class Lane(Protocol):
    """A stream with its pinned buffers. It serves one thread at a time."""

    pixels: Grey
    rows: NDArray[np.float32]

    def launch(self, count: int) -> None:
        """Fill the first `count` `rows` from as many pictures in `pixels`, and wait for the device."""

    def close(self) -> None: ...


# Freeing the parent's CUDA objects would crash a forked child, so they are kept for good.
_inherited: list[Lane] = []


def patch_graph(pipeline: Pipeline) -> BatchGraph:
    """The network alone. A launch takes a power of two, of at most 4 megapixels, which bounds the memory."""
    size = pipeline.patch_size
    largest = min(512, 1 << (max(1, 2**22 // size**2).bit_length() - 1))
    batches = (*(count for count in (*CAPTURE_BATCHES, 128, 256) if count < largest), largest)
    return BatchGraph(bytes, (size, size), len(pipeline.outputs), batches, min(32, largest))


def in_precision(pipeline: Pipeline, precision: str) -> bytes:
    from fpad_plugins.backends.onnx_half import to_half  # Importing onnx would slow a start from cached plans.

    return to_half(pipeline.graph) if precision == "fp16" else pipeline.graph


class LaneBackend:
    """A back end that runs one graph in lanes. A subclass makes them in `_load`."""

    def __init__(self, pipeline: Pipeline, precision: str, lanes: int) -> None:
        if precision not in _TOLERANCES:
            raise SettingError(f"`precision` must be 'fp16' or 'fp32', not {precision!r}.")
        self.precision, self.tolerance = precision, _TOLERANCES[precision]
        self._pipeline, self._most = pipeline, whole_number("lanes", lanes)
        self._lanes = self._load(patch_graph(pipeline))

    def _load(self, graph: BatchGraph) -> Lanes | None:
        raise NotImplementedError

    def for_frames(self, graph: BatchGraph) -> Self:
        other = copy(self)
        other._most = min(2, self._most)  # One is filled while the other runs, and each holds much memory.
        other._lanes = other._load(graph)
        return other

    def run(self, patches: Grey | Sequence[Grey]) -> NDArray[np.float32]:
        if self._lanes is None:
            raise BackendError("This back end was made with `compile_only`, so it can't score. Leave that out.")
        return self._lanes.run(patches)

    def close(self) -> None:
        if self._lanes is not None:
            self._lanes.close()


class Lanes:
    """`ready` lanes made now, and more as callers overlap, up to `most`. Further callers wait their turn."""

    def __init__(self, make: Callable[[], Lane], *, ready: int, most: int) -> None:
        self._make: Callable[[], Lane] | None = make
        self._most = most
        self._pid = os.getpid()
        self._changed = threading.Condition()
        self._busy = 0
        self._idle: list[Lane] = []
        self._release = weakref.finalize(self, _release, self._idle, self._pid)
        self._idle.extend(make() for _ in range(ready))

    def run(self, pictures: Grey | Sequence[Grey]) -> NDArray[np.float32]:
        if os.getpid() != self._pid:
            raise BackendError(f"This engine was made in the parent process. {AFTER_FORK}")
        try:
            lane = self._take()
            try:
                return _run_on(lane, pictures)
            finally:
                self._give_back(lane)
        except RuntimeError as error:
            raise BackendError(f"The device failed to run the network: {error}") from error

    def close(self) -> None:
        """Wait for the calls under way, then free every lane."""
        if os.getpid() == self._pid:  # In a child, the lock may belong to a thread that no longer exists.
            with self._changed:
                self._make = None
                self._changed.notify_all()
                self._changed.wait_for(lambda: not self._busy)
        self._release()

    def _take(self) -> Lane:
        with self._changed:
            while (make := self._make) and self._busy == self._most:
                self._changed.wait()
            if make is None:
                raise BackendError("This back end was closed. Make a new engine.")
            self._busy += 1
            if self._idle:
                return self._idle.pop()
        # Making a lane can take seconds, so only its place is reserved under the lock.
        try:
            return make()
        except BaseException:
            self._give_back()
            raise

    def _give_back(self, *lanes: Lane) -> None:
        with self._changed:
            self._idle.extend(lanes)
            self._busy -= 1
            self._changed.notify_all()


def _run_on(lane: Lane, pictures: Grey | Sequence[Grey]) -> NDArray[np.float32]:
    (limit, outputs), shape = lane.rows.shape, lane.pixels.shape[1:]
    joined = isinstance(pictures, np.ndarray)
    if any(one.dtype != np.uint8 or one.shape != shape for one in (pictures[:1] if joined else pictures)):
        raise BackendError(f"The graph takes uint8 pictures of {shape}, and these are not.")
    rows = np.empty((len(pictures), outputs), np.float32)
    for start in range(0, len(pictures), limit):
        count = len(part := pictures[start : start + limit])
        # Unlike NumPy, a memoryview keeps the GIL. Giving it up for each frame would let another caller stall this one.
        free = lane.pixels.data.cast("B")
        for one in [part] if joined else part:
            source = np.ascontiguousarray(one).data.cast("B")
            free[: len(source)], free = source, free[len(source) :]
        lane.rows[:count] = np.nan  # A launch that did nothing must not pass on the last person's answer.
        lane.launch(count)
        rows[start : start + count] = lane.rows[:count]
    return rows


def _release(lanes: list[Lane], pid: int) -> None:
    if os.getpid() != pid:
        _inherited.extend(lanes)
        return
    while lanes:
        lanes.pop().close()
