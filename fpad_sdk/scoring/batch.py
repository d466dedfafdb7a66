"""Scoring many captures in one call."""

import numbers
from collections.abc import Iterable, Iterator

import numpy as np
from attrs import evolve

from fpad_sdk._support.threads import core_count
from fpad_sdk.capture.image import Capture
from fpad_sdk.capture.read import ImageLike, load, read_capture
from fpad_sdk.capture.source import Content, buffer_of
from fpad_sdk.errors import ImageError
from fpad_sdk.result import Result
from fpad_sdk.scoring.frame_path import FramePath
from fpad_sdk.scoring.fusion import judge
from fpad_sdk.scoring.preparation import Prepared
from fpad_sdk.scoring.route import Route
from fpad_sdk.sensor import Sensor

_CPU_CHUNK, _GPU_CHUNK = 4, 32
# A capture with its index, or the error that it raises in its turn.
type Item = "tuple[int, ImageLike | Capture | ImageError]"


def is_batch(images: object) -> bool:
    """Whether an argument holds several captures, and is not one capture that happens to be iterable."""
    if isinstance(images, np.ndarray):
        # The rows of one colour picture would each pass for a thin capture.
        return images.dtype.kind in "OU" or images.ndim > 3 or (images.ndim == 3 and images.shape[2] > 4)
    if isinstance(images, list | tuple):
        return not (images and isinstance(images[0], numbers.Integral))
    return isinstance(images, Iterable) and not isinstance(images, str) and buffer_of(images) is None


def items_of(images: Iterable[ImageLike | Capture], sensor: Sensor) -> Iterator[Item]:
    """Each capture as it is when it is yielded, in a form that another thread or process can score later.

    An iterator may refill a buffer, seek in a PIL image, or close, overwrite or delete a file as soon as it moves on.
    A list has no such moment, so its arrays are not copied and its files are read by whoever scores them.
    """
    settled = type(images) in (list, tuple, np.ndarray)
    sequences: set[int] = set()
    for index, image in enumerate(images):
        try:
            if settled and (isinstance(image, np.ndarray | str | bytes | Capture) or hasattr(image, "__fspath__")):
                yield index, image
                continue
            if settled and getattr(image, "is_animated", False):
                if id(image) in sequences:
                    raise ImageError(
                        "The list holds one PIL image with several frames more than once, so all its entries show the "
                        "same frame. Pass ImageSequence.Iterator(image) itself, or a copy() of each frame."
                    )
                sequences.add(id(image))
            yield index, _snapshot(image, sensor)
        except ImageError as error:
            yield index, error
            return


def _snapshot(image: ImageLike | Capture, sensor: Sensor) -> Content | Capture:
    if not isinstance(image, Capture):
        loaded = load(image, sensor)
        if isinstance(loaded, Content):
            return loaded
        image = read_capture(loaded, sensor)
    return evolve(image, pixels=image.pixels.copy())


def batch_plan(route: Route, frames: FramePath | None) -> tuple[int, int]:
    """The captures in a chunk, and the threads that add speed.

    Python's share of the work holds the GIL, so a second thread helps only while the first waits for a long run: of a
    network on the CPU, or of many whole frames.
    """
    if frames:
        return frames.chunk, 2
    return (_GPU_CHUNK, 1) if route.backend.batch_size else (_CPU_CHUNK, min(2, core_count()))


def score_chunk(route: Route, threshold: float | None, frames: FramePath | None, chunk: list[Item]) -> list[Result]:
    """Score some captures: as whole frames where `frames` can, and otherwise from their patches."""
    sensor, shape = route.entry.sensor, frames and frames.shape
    whole: dict[int, Capture] = {}
    prepared: dict[int, Prepared] = {}
    for index, image in chunk:
        try:
            if isinstance(image, ImageError):
                raise image
            capture = read_capture(image, sensor)
            if capture.pixels.shape == shape:
                whole[index] = capture
            else:
                prepared[index] = route.prepare(capture)
        except ImageError as cause:
            error = ImageError(f"Image at index {index}: {cause}")
            error.index = index
            raise error from cause
    results = frames.score(whole) if frames else {}
    prepared |= {index: route.prepare(capture) for index, capture in whole.items() if index not in results}
    results.update(zip(prepared, _finish(route, threshold, list(prepared.values())), strict=True))
    return [results[index] for index, _ in chunk]


def _finish(route: Route, threshold: float | None, prepared: list[Prepared]) -> list[Result]:
    """In one run of the network, if the back end gains from that."""
    if route.backend.batch_size is None or not prepared:
        return [route.finish(one, threshold) for one in prepared]
    pixels = [one.patches.pixels for one in prepared]
    logits = np.split(route.backend.run(np.concatenate(pixels)), np.cumsum([len(part) for part in pixels])[:-1])
    return [judge(route.rule, one, rows, threshold) for one, rows in zip(prepared, logits, strict=True)]
