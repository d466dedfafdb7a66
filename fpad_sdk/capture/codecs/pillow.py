"""What the decoders that use Pillow share, and PIL images.

Each format's class is called directly: `Image.open` would try every plugin that the host has registered.
"""

import io
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fpad_sdk.capture.codecs.stored import as_damage
from fpad_sdk.capture.grey import SURELY_16_BIT, to_grey
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_pixels
from fpad_sdk.errors import ImageError

# Pillow has no error class of its own for a bad file. These are the ones that its plugins let out.
_ERRORS = (OSError, SyntaxError, ValueError, EOFError, LookupError, TypeError, OverflowError, struct.error)
_BITS_PER_SAMPLE, _PHOTOMETRIC, _ORIENTATION = 258, 262, 274
_WHITE_IS_ZERO = 0


class _Whole(io.BytesIO):
    """Refuses a read past its end, which Pillow forgives in a host that has set `LOAD_TRUNCATED_IMAGES`."""

    def read(self, size: int | None = -1, /) -> bytes:
        if self.tell() >= len(self.getvalue()):  # Whatever the size: there Pillow asks for 0 bytes.
            raise ValueError("it ends early")
        return super().read(size)


@contextmanager
def pillow_errors() -> Iterator[None]:
    """Put around calls of Pillow that read a file."""
    try:
        with as_damage(*_ERRORS):
            yield
    except Image.DecompressionBombError:
        raise ImageError("The image is past the limit of 32 megapixels, or Pillow's. Crop it.") from None


def opened(plugin: Callable[[io.BytesIO], Any], data: bytes) -> Any:
    """A file whose header has been read by one of Pillow's `ImageFile` classes."""
    with pillow_errors():
        return plugin(_Whole(data))


def from_pil(image: Image.Image, bits: int | None) -> Grey:
    """The image's current frame, as it is stored."""
    check_pixels(*image.size)
    return grey_by_tags(values_of(image), getattr(image, "tag_v2", {}), bits)


def values_of(image: Image.Image) -> NDArray[Any]:
    """The image's grey or colour values, at their own depth."""
    if image.mode == "1":
        raise ImageError(
            "The image has 1 bit a pixel, and so none of the texture that tells a spoof. Pass the grey capture."
        )
    with pillow_errors():
        # Never `convert("L")`, which clips deep images to white.
        if image.mode not in ("L", "LA", "RGB", "RGBA", "RGBX", "F") and not image.mode.startswith("I"):
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
        image.load()
    return np.asarray(image)


def grey_by_tags(values: NDArray[Any], tiff_tags: Any, bits: int | None) -> Grey:
    """The grey picture, at the depth and polarity that a TIFF's tags state, if there are any."""
    depth = tiff_tags.get(_BITS_PER_SAMPLE, (8,))[0]
    check_deep_colour(values, depth)
    pixels = to_grey(values, 12 if depth == 12 else bits)
    # Pillow turns white-is-zero round for 8 bits and fewer alone.
    return ~pixels if values.itemsize > 1 and tiff_tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO else pixels


def check_deep_colour(values: NDArray[Any], depth: int) -> None:
    """Pillow keeps only the high byte of 16-bit colour, which would turn a 12-bit capture nearly black."""
    if depth == 16 and values.ndim == 3 and 0 < values[..., :3].max() < SURELY_16_BIT >> 8:
        raise ImageError(
            "The image has several 16-bit channels with only low values, so its depth is ambiguous. Save it as "
            "grey with no alpha, and declare the reader's depth, as in Sensor(..., bits=12)."
        )


def upright(image: Image.Image) -> Image.Image:
    """The image as its EXIF orientation shows it."""
    with pillow_errors():
        if "exif" not in image.info or image.getexif().get(_ORIENTATION, 1) == 1:
            return image
        from PIL import ImageOps

        return ImageOps.exif_transpose(image)
