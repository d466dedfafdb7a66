"""Whatever a caller hands over, as a `Capture`. docs/captures.md lists what is taken."""

import numbers
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fpad_sdk.capture.codecs.formats import READABLE, WEAKLY_SIGNED, format_of, images_in, unreadable
from fpad_sdk.capture.codecs.stored import Stored
from fpad_sdk.capture.grey import to_grey
from fpad_sdk.capture.image import Capture, Grey
from fpad_sdk.capture.limits import check_bytes, check_total_pixels
from fpad_sdk.capture.source import Content, buffer_of, from_buffer, from_byte_values, from_text
from fpad_sdk.capture.text import certain_text, likely_text, without_data_url
from fpad_sdk.errors import ImageError
from fpad_sdk.sensor import MAX_DPI, MIN_DPI, Sensor

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer
    from PIL.Image import Image

type ImageLike = "NDArray[Any] | str | os.PathLike[str] | ReadableBuffer | Sequence[int] | Image | Content"

# What a folder scan takes. A file's content, never its suffix, tells its format.
IMAGE_SUFFIXES = frozenset(
    {".png", ".apng", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".jpg", ".jpeg", ".mpo"}
    | {".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx", ".wsq", ".fir", ".iso", ".an2", ".eft", ".nist", ".raw"}
)
_DPI_TOLERANCE = 0.25


def read_capture(image: ImageLike, sensor: Sensor, finger: int | None = None) -> Capture:
    """One capture at the sensor's dpi, with its polarity and flips undone: dark ridges on a light ground.

    The pixels may share memory with the caller's array. Any fault is an `ImageError`.

    Args:
        image: An array, a path, a data URL, a PIL image, or an encoded file or a raw frame as bytes, as any other
            buffer or as a list of byte values.
        sensor: The reader's specification.
        finger: Picks one image, counted from 0, of a file that holds several.
    """
    if finger is None and isinstance(image, np.ndarray) and image.ndim > 1:
        return _oriented(to_grey(image, sensor.bits), sensor)
    (decode,) = _open(image, sensor, lambda images: [images[_index(finger, len(images))]])
    return decode()


def read_all(image: ImageLike, sensor: Sensor) -> list[Capture]:
    """As `read_capture`, for every image of a record or of a file with several pictures.

    Args:
        image: Anything that `read_capture` takes. Most kinds give one capture.
        sensor: The reader's specification.
    """
    return [decode() for decode in open_all(image, sensor)]


def open_all(image: ImageLike, sensor: Sensor) -> list[Callable[[], Capture]]:
    """For each image of `read_all`, a function that decodes it, so that one bad image doesn't hide the others.

    Args:
        image: Anything that `read_capture` takes.
        sensor: The reader's specification.
    """
    return _open(image, sensor, _all)


def load(image: ImageLike, sensor: Sensor) -> Content | Grey:
    """A copy of the capture's bytes, or its grey pixels, which may be a view of the caller's memory.

    Args:
        image: Anything that `read_capture` takes.
        sensor: The reader's specification.
    """
    if isinstance(image, Content):
        return image
    if isinstance(image, bytes):
        check_bytes(len(image))
        return Content(image)
    if isinstance(image, str | os.PathLike):
        return from_text(image)
    if isinstance(image, np.ndarray):
        flat = type(image) is np.ndarray and image.ndim == 1 and image.dtype in (np.uint8, np.int8)
        return from_buffer(image.data) if flat else to_grey(image, sensor.bits)
    if isinstance(image, list | tuple):
        return from_byte_values(image)
    # Whoever has a PIL image has imported Pillow.
    if isinstance(image, getattr(sys.modules.get("PIL.Image"), "Image", ())):
        return _from_pil(image, sensor)
    if (view := buffer_of(image)) is not None:
        with view:
            if view.ndim == 1 or view.nbytes == sensor.frame_bytes:
                return from_buffer(view)
            check_bytes(view.nbytes)
            return to_grey(np.array(view), sensor.bits)
    cure = "Pass its read()" if hasattr(image, "read") else "Pass a NumPy array, a path, bytes or a PIL image"
    raise ImageError(f"An object of type {type(image).__name__} is not a capture. {cure}.")


def _from_pil(image: Any, sensor: Sensor) -> Grey:
    from fpad_sdk.capture.codecs.pillow import from_pil

    try:
        return from_pil(image, sensor.bits)
    except Exception as error:
        raise _named(getattr(image, "filename", None), unreadable("The PIL image", error)) from None


def _open(
    image: ImageLike, sensor: Sensor, choose: Callable[[list[Stored]], list[Stored]]
) -> list[Callable[[], Capture]]:
    loaded = load(image, sensor)
    name = loaded.name if isinstance(loaded, Content) else None
    try:
        images = _images_in_bytes(loaded.data, sensor) if isinstance(loaded, Content) else [_decoded(loaded)]
        return [partial(_decode, one, sensor, name) for one in choose(images)]
    except ImageError as error:
        if isinstance(image, np.ndarray) and image.ndim == 1:
            raise ImageError(f"{error} A 1-D array is read as bytes. Reshape it if it holds pixels.") from None
        raise _named(name, error) from error.__cause__


def _decode(image: Stored, sensor: Sensor, name: str | None) -> Capture:
    try:
        _check_resolution(image, sensor)
        return _oriented(image.pixels(sensor.bits), sensor)
    except ImageError as error:
        raise _named(name, error) from error.__cause__


def _named(name: str | None, error: ImageError) -> ImageError:
    return ImageError(f"{name}: {error}") if name else error


def _check_resolution(image: Stored, sensor: Sensor) -> None:
    for stated in image.dpi:
        # Writers put 0, 1, 72 or 65535 where they don't know.
        if MIN_DPI <= stated <= MAX_DPI and abs(stated - sensor.dpi) > _DPI_TOLERANCE * sensor.dpi:
            raise ImageError(
                f"The record states {stated:.0f} dpi, and the reader '{sensor.id}' has {sensor.dpi:g} dpi. Name the "
                "reader that made the record, or export the capture at the reader's own resolution."
            )


def _index(finger: int | None, count: int) -> int:
    if finger is None and count > 1:
        raise ImageError(f"The file holds {count} images. Say which one to score, with finger=0 to {count - 1}.")
    if finger is None:
        return 0
    if isinstance(finger, bool) or not isinstance(finger, numbers.Integral) or not 0 <= finger < count:
        raise ImageError(f"There is no finger={finger!r}: the capture holds {count} image(s), counted from 0.")
    return int(finger)


def _all(images: list[Stored]) -> list[Stored]:
    if len(images) > 1:
        check_total_pixels(sum(image.width * image.height for image in images))
    return images


def _decoded(pixels: Grey) -> Stored:
    return Stored(pixels.shape[1], pixels.shape[0], lambda _bits: pixels)


def _images_in_bytes(data: bytes, sensor: Sensor) -> list[Stored]:
    """A file with a sound header is never taken for a raw frame, whatever its length."""
    data = without_data_url(data)
    if not data:
        raise ImageError("The capture is empty (0 bytes). Copy or capture it again.")
    kind = format_of(data)
    if kind is None:
        if complaint := certain_text(data):
            raise ImageError(complaint)
        try:
            return [_raw_frame(data, sensor)]
        except ImageError as error:
            cause = " ".join(filter(None, [likely_text(data), str(error)]))
            raise ImageError(f"Not an image file ({READABLE}), nor a usable raw frame. {cause}") from error.__cause__
    try:
        return images_in(data, kind)
    except ImageError as as_file:
        if kind not in WEAKLY_SIGNED:
            raise
        try:
            return [_raw_frame(data, sensor)]
        except ImageError as as_frame:
            if sensor.width is None:
                raise as_file from None
            raise ImageError(f"{as_file} Nor is it a usable raw frame. {as_frame}") from None


def _raw_frame(data: bytes, sensor: Sensor) -> Stored:
    try:
        values = np.asarray(sensor.unpack(data))
    except ImageError:
        raise
    except Exception as error:
        # Its type alone, since a plugin's message may quote the frame.
        raise ImageError(
            f"The reader '{sensor.id}' failed to unpack these {len(data)} bytes ({type(error).__name__}). Check the "
            "frame's length, and the reader's plugin."
        ) from error
    return _decoded(to_grey(values, sensor.bits))


def _oriented(pixels: Grey, sensor: Sensor) -> Capture:
    height, width = pixels.shape
    x, y = -1 if sensor.flip_horizontal else 1, -1 if sensor.flip_vertical else 1
    if x < 0:  # Many times as fast as NumPy's copy of reversed rows.
        pixels = np.asarray(cv2.flip(np.ascontiguousarray(pixels), 1), np.uint8)
    if y < 0:
        pixels = pixels[::-1]
    pixels = np.ascontiguousarray(~pixels if sensor.inverted else pixels)
    return Capture(pixels, sensor.dpi, (float(x), float(y)), (float(width * (x < 0)), float(height * (y < 0))))
