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

from fpad_sdk.capture.codecs.formats import FORMATS, READABLE, damage_to, format_of, images_in
from fpad_sdk.capture.codecs.stored import Stored
from fpad_sdk.capture.grey import to_grey
from fpad_sdk.capture.image import Capture, Grey
from fpad_sdk.capture.limits import check_bytes, check_total_pixels
from fpad_sdk.capture.source import Content, buffer_of, from_buffer, from_byte_values, from_text
from fpad_sdk.capture.text import text_complaint, without_data_url
from fpad_sdk.errors import ImageError, SettingError
from fpad_sdk.sensor import MAX_DPI, MIN_DPI, Sensor

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer
    from PIL.Image import Image

type ImageLike = "NDArray[Any] | str | os.PathLike[str] | ReadableBuffer | Sequence[int] | Image | Content"

# What a folder scan takes. A file's content, never its suffix, tells its format.
IMAGE_SUFFIXES = frozenset({".raw", *(suffix for kind in FORMATS for suffix in kind.suffixes.split())})
_DPI_TOLERANCE = 0.25


def read_capture(image: ImageLike | Capture, sensor: Sensor, finger: int | None = None) -> Capture:
    """One capture at the sensor's dpi, with its polarity and flips undone: dark ridges on a light ground.

    The pixels may share memory with the caller's array. Any fault is an `ImageError`, and so is a record's image
    that is marked as inked or latent.

    Args:
        image: An array, a path, a data URL, a PIL image, or an encoded file or a raw frame as bytes, as any other
            buffer or as a list of byte values. A `Capture` comes back as it is.
        finger: Picks one image, counted from 0, of a file that holds several.
    """
    _check_sensor(sensor)
    if isinstance(image, Capture):
        _index(finger, 1)
        if image.dpi != sensor.dpi:
            raise ImageError(f"This capture was read at {image.dpi:g} dpi, so not for the reader '{sensor.id}'.")
        return image
    if finger is None and isinstance(image, np.ndarray) and image.ndim > 1:
        return _oriented(to_grey(image, sensor.bits), sensor)
    (decode,) = _open(image, sensor, lambda images: [images[_index(finger, len(images))]])
    return decode()


def read_all(image: ImageLike, sensor: Sensor) -> list[Capture]:
    """As `read_capture`, for every image of a record or of a file with several pictures.

    It gives inked and latent images too, and nothing marks them afterwards. To score a file, use `open_all`.
    """
    return [decode() for decode in _open(image, sensor, _all, live_scans_only=False)]


def open_all(image: ImageLike, sensor: Sensor) -> list[Callable[[], Capture]]:
    """For each image, a function that reads it as `read_capture` does, so that a bad one doesn't hide the others."""
    return _open(image, sensor, _all)


def load(image: ImageLike, sensor: Sensor) -> Content | Grey:
    """A copy of the capture's bytes, or its grey pixels, which may be a view of the caller's memory."""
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


def _check_sensor(sensor: object) -> None:
    if not isinstance(sensor, Sensor):
        raise SettingError("Reading a capture takes a `Sensor`. For a reader's id, pass `engine.look_up(id).sensor`.")


def _from_pil(image: Any, sensor: Sensor) -> Grey:
    from fpad_sdk.capture.codecs.pillow import from_pil

    try:
        with damage_to("The PIL image"):
            return from_pil(image, sensor.bits)
    except ImageError as error:
        raise _named(getattr(image, "filename", None), error) from None


def _open(
    image: ImageLike, sensor: Sensor, choose: Callable[[list[Stored]], list[Stored]], live_scans_only: bool = True
) -> list[Callable[[], Capture]]:
    _check_sensor(sensor)
    loaded = load(image, sensor)
    name = loaded.name if isinstance(loaded, Content) else None
    try:
        images = _images_in_bytes(loaded.data, sensor) if isinstance(loaded, Content) else [_decoded(loaded)]
        return [partial(_decode, one, sensor, name, live_scans_only) for one in choose(images)]
    except ImageError as error:
        if isinstance(image, np.ndarray) and image.ndim == 1:
            raise ImageError(f"{error} A 1-D array is read as bytes. Reshape it if it holds pixels.") from None
        raise _named(name, error) from error.__cause__


def _decode(image: Stored, sensor: Sensor, name: str | None, live_scans_only: bool) -> Capture:
    try:
        if image.non_live and live_scans_only:
            raise ImageError(
                f"The record says that this image is {image.non_live}, and only a live scan can show a presentation "
                "attack. Capture the finger on a reader, or correct the record if it is wrong."
            )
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
    as_file = None
    if kind:
        try:
            return images_in(data, kind)
        except ImageError as error:
            if not kind.weak:
                raise
            as_file = error
    if complaint := text_complaint(data, sensor.bits):
        # Netpbm may itself be text, while Base64 that starts with "BM" is no BMP.
        raise as_file if as_file and kind and kind.name == "PGM" else ImageError(complaint)
    try:
        return [_raw_frame(data, sensor)]
    except ImageError as as_frame:
        if as_file is None:
            message = f"Not an image file ({READABLE}), nor a usable raw frame. {as_frame}"
        else:
            message = f"{as_file} Nor is it a usable raw frame. {as_frame}" if sensor.width else str(as_file)
        raise ImageError(message) from as_frame.__cause__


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
