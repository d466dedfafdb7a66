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
from fpad_sdk.scoring.fusion import judge
from fpad_sdk.scoring.route import Route
from fpad_sdk.sensor import Sensor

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


def default_threads(route: Route) -> int:
    """The threads that add speed: preparing a capture holds the GIL, and only a network on the CPU overlaps it."""
    return 1 if route.backend.batch_size else min(2, core_count())


def score_chunk(route: Route, threshold: float | None, chunk: list[Item]) -> list[Result]:
    """Score a few captures, in one run of the network if the back end gains from that."""
    prepared = []
    for index, image in chunk:
        try:
            if isinstance(image, ImageError):
                raise image
            prepared.append(route.prepare(image))
        except ImageError as cause:
            error = ImageError(f"Image at index {index}: {cause}")
            error.index = index
            raise error from cause
    if route.backend.batch_size is None:
        return [route.finish(one, threshold) for one in prepared]
    pixels = [one.patches.pixels for one in prepared]
    logits = np.split(route.backend.run(np.concatenate(pixels)), np.cumsum([len(part) for part in pixels])[:-1])
    return [judge(route.rule, one, rows, threshold) for one, rows in zip(prepared, logits, strict=True)]
