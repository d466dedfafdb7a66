"""Pillow's decoders, for all that a format's own module has no shortcut for, and PIL images.

Each format's class is called directly: `Image.open` would try every plugin that the host has registered.
"""

import io
import math
import pkgutil
import re
import struct
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from fpad_sdk.capture.codecs import png
from fpad_sdk.capture.codecs.stored import Stored
from fpad_sdk.capture.grey import SURELY_16_BIT, to_grey
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_count, check_pixels, check_total_pixels
from fpad_sdk.errors import ImageError

_CLASSES = {
    "PNG": "PIL.PngImagePlugin:PngImageFile",
    "BMP": "PIL.BmpImagePlugin:BmpImageFile",
    "TIFF": "PIL.TiffImagePlugin:TiffImageFile",
    "PGM": "PIL.PpmImagePlugin:PpmImageFile",
    "JPEG": "PIL.JpegImagePlugin:JpegImageFile",
    "MPO": "PIL.MpoImagePlugin:MpoImageFile",
    "JPEG 2000": "PIL.Jpeg2KImagePlugin:Jpeg2KImageFile",
}
_SUBFILE_TYPE, _BITS_PER_SAMPLE, _PHOTOMETRIC, _ORIENTATION = 254, 258, 262, 274
_THUMBNAIL_OR_MASK = 0b101
_WHITE_IS_ZERO = 0
_MP_ENTRIES = 0xB002
_NEXT_PGM = re.compile(rb"\s*(?=P[1-6]\s)")
_CODESTREAM, _PRECISION_AT = b"\xff\x4f\xff\x51", 42


class _Whole(io.BytesIO):
    """Refuses a read past its end, which Pillow forgives in a host that has set `LOAD_TRUNCATED_IMAGES`."""

    def read(self, size: int | None = -1, /) -> bytes:
        if self.tell() >= len(self.getvalue()):  # Whatever the size: there Pillow 13 asks for 0 bytes.
            raise ValueError("it ends early")
        return super().read(size)


def _open(data: bytes, kind: str) -> ImageFile.ImageFile:
    # These two find their own end by reading up to it.
    stream = io.BytesIO(data) if kind in ("JPEG 2000", "PGM") else _Whole(data)
    image: ImageFile.ImageFile = pkgutil.resolve_name(_CLASSES[kind])(stream)
    return image


def images_in(data: bytes, kind: str) -> list[Stored]:
    """Every picture of a file, from its headers.

    Args:
        data: The file's bytes. A TIFF's directories must have been checked.
    """
    pictures = {"TIFF": _tiff_pages, "PNG": _png_frames, "JPEG": _jpeg_pictures, "PGM": _pgm_pictures}
    try:
        if kind in pictures:
            return pictures[kind](data)
        image = _open(data, kind)
    except Image.DecompressionBombError:
        raise ImageError("The image is past the limit of 32 megapixels, or Pillow's. Crop it.") from None
    return [Stored(*image.size, partial(from_pil, image) if kind == "BMP" else partial(_jpeg_2000, data, image))]


def from_pil(image: Image.Image, bits: int | None) -> Grey:
    """The image's current frame, as it is stored."""
    check_pixels(*image.size)
    return _grey(_values(image), getattr(image, "tag_v2", {}), bits)


def _values(image: Image.Image) -> NDArray[Any]:
    if image.mode == "1":
        raise ImageError(
            "The image has 1 bit a pixel, and so none of the texture that tells a spoof. Pass the grey capture."
        )
    # Never `convert("L")`, which clips deep images to white.
    if image.mode not in ("L", "LA", "RGB", "RGBA", "RGBX", "F") and not image.mode.startswith("I"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.asarray(image)


def _grey(values: NDArray[Any], tiff_tags: Any, bits: int | None) -> Grey:
    depth = tiff_tags.get(_BITS_PER_SAMPLE, (8,))[0]
    _check_deep_colour(values, depth)
    pixels = to_grey(values, 12 if depth == 12 else bits)
    # Pillow turns white-is-zero round for 8 bits and fewer alone.
    return ~pixels if values.itemsize > 1 and tiff_tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO else pixels


def _check_deep_colour(values: NDArray[Any], depth: int) -> None:
    """Pillow keeps only the high byte of 16-bit colour, which would turn a 12-bit capture nearly black."""
    if depth == 16 and values.ndim == 3 and 0 < values[..., :3].max() < SURELY_16_BIT >> 8:
        raise ImageError(
            "The image has several 16-bit channels with only low values, so its depth is ambiguous. Save it as "
            "grey with no alpha, and declare the reader's depth, as in Sensor(..., bits=12)."
        )


def _upright(image: Image.Image) -> Image.Image:
    if "exif" not in image.info or image.getexif().get(_ORIENTATION, 1) == 1:
        return image
    from PIL import ImageOps

    return ImageOps.exif_transpose(image) or image


def _png_frames(data: bytes) -> list[Stored]:
    chunks = png.chunks_of(data)
    frames = png.frames_of(chunks)
    width, height, _ = frames[0]
    check_pixels(width, height)
    image = _open(data, "PNG")
    if getattr(image, "n_frames", 1) != len(frames):
        raise ValueError("it holds other frames than it announces")
    check_total_pixels(width * height * len(frames))  # A frame is drawn over those before it.
    whole: set[int] = set()

    def decode(index: int, bits: int | None) -> Grey:
        for earlier in sorted(set(range(index + 1)) - whole):
            check_pixels(*frames[earlier][:2])
            png.check_length(chunks, frames[earlier])
            whole.add(earlier)
        image.seek(index)
        values = _values(_upright(image))
        _check_deep_colour(values, png.depth_of(chunks))
        return to_grey(values, bits)

    return [Stored(width, height, partial(decode, index)) for index in range(len(frames))]


def _pgm_pictures(data: bytes) -> list[Stored]:
    """A binary Netpbm file is a sequence of pictures, with nothing to announce them."""
    pictures: list[Stored] = []
    stream = io.BytesIO(data)
    while True:
        image = pkgutil.resolve_name(_CLASSES["PGM"])(stream)
        pictures.append(Stored(image.width, image.height, partial(_pgm, data, image)))
        check_count(len(pictures))
        end = image.tile[0][2] + image.width * image.height * len(image.getbands()) * (2 if _is_deep(image) else 1)
        if not (following := _NEXT_PGM.match(data, min(end, len(data)))):
            return pictures
        stream.seek(following.end())


def _pgm_maximum(image: ImageFile.ImageFile) -> Any:
    codec, _, _, arguments = image.tile[0]
    return arguments[-1] if isinstance(arguments, tuple) and codec != "raw" else None


def _is_deep(image: ImageFile.ImageFile) -> bool:
    return image.mode == "I" or (_pgm_maximum(image) or 0) > 255


def _pgm(data: bytes, image: ImageFile.ImageFile, bits: int | None) -> Grey:
    """A maximum other than 255 or 65535 states the depth."""
    (codec, _, offset, _), maximum = image.tile[0], _pgm_maximum(image)
    if codec == "ppm_plain" or image.mode == "1":
        return from_pil(image, bits if maximum in (255, 0xFFFF) else 16)
    # Pillow would scale these pixel by pixel in Python, and it forgives a short file if the host says so.
    shape = (image.height, image.width, len(image.getbands()))
    values = np.frombuffer(data, ">u2" if _is_deep(image) else np.uint8, math.prod(shape), offset).reshape(shape)
    if maximum in (None, 0xFFFF):
        return to_grey(values, bits)
    if values.max() > maximum:
        raise ValueError(f"it has values past its own maximum of {maximum}")
    if maximum & maximum + 1 == 0:
        return to_grey(values, maximum.bit_length())
    return to_grey(values / np.float32(maximum), None)


def _jpeg_pictures(data: bytes) -> list[Stored]:
    """An MPO is a run of JPEG files, the first of which has an index of them all."""
    image: Any = _open(data, "JPEG")
    if "mp" not in image.info:
        return [Stored(image.width, image.height, partial(_jpeg, data, image))]
    image = _open(data, "MPO")
    check_count(image.n_frames)
    pictures = []
    for index, entry in enumerate(image.mpinfo[_MP_ENTRIES]):
        image.seek(index)
        if not index or "Thumbnail" not in entry["Attribute"]["MPType"]:
            pictures.append(Stored(image.width, image.height, partial(_mpo_picture, data, image.offset)))
    return pictures


def _mpo_picture(data: bytes, start: int, bits: int | None) -> Grey:
    return _jpeg(data[start:], _open(data[start:], "JPEG"), bits)


def _jpeg(data: bytes, image: Any, bits: int | None) -> Grey:
    if data.find(b"\xff\xd9", image.fp.tell()) < 0:
        raise ValueError("its end marker is missing")
    # Where the data stop short of an end marker, libjpeg paints the rest mid-grey and reports nothing.
    values = np.asarray(image)
    if (values[-1] == 128).all() and not (values[0] == 128).all():
        raise ValueError("its last rows are missing")
    upright = _upright(image)
    return to_grey(values, bits) if upright is image and image.mode != "CMYK" else from_pil(upright, bits)


def _jpeg_2000(data: bytes, image: ImageFile.ImageFile, bits: int | None) -> Grey:
    start = data.index(_CODESTREAM)
    check_pixels(*struct.unpack_from(">II", data, start + 8))  # The container's header may understate it.
    if (end := data.find(b"\xff\xd9", start)) < 0:
        raise ValueError("its end marker is missing")
    if data.find(_CODESTREAM + b"\0", end) >= 0:
        raise ImageError("The JPEG 2000 file holds several pictures. Save each as a file of its own.")
    precision = (data[start + _PRECISION_AT] & 0x7F) + 1
    if precision > 8 and len(image.getbands()) > 1:  # Pillow rounds their white over to black.
        raise ImageError("JPEG 2000 with several channels of over 8 bits is not read. Save it as grey with no alpha.")
    return from_pil(image, 16 if 8 < precision < 16 else bits)  # Pillow shifts those depths up to 16 bits.


def _tiff_pages(data: bytes) -> list[Stored]:
    image: Any = _open(data, "TIFF")
    pages: list[Stored] = []
    while True:
        if not image.tag_v2.get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
            pages.append(Stored(image.width, image.height, partial(_tiff_page, data, image, image.tell())))
        try:
            image.seek(image.tell() + 1)
        except EOFError:
            break
    if not pages:
        raise ValueError("it holds only thumbnails")
    return pages


def _tiff_page(data: bytes, image: Any, page: int, bits: int | None) -> Grey:
    if image.is_animated:  # A page that failed to load must not spoil the next.
        image = _open(data, "TIFF")
    image.seek(page)
    if not image.use_load_libtiff:
        # Pillow leaves black whatever no strip covers.
        if sum((x1 - x0) * (y1 - y0) for _, (x0, y0, x1, y1), *_ in image.tile) < image.width * image.height:
            raise ValueError("some of its rows are missing")
        return from_pil(image, bits)
    from fpad_sdk.capture.codecs.isolation import decode_in_worker

    size, pixels = decode_in_worker("TIFF", data, image.width * image.height, page)
    if image.mode == "L":
        return to_grey(np.frombuffer(pixels, np.uint8).reshape(size[::-1]), bits)
    decoded = Image.frombytes(image.mode, size, bytes(pixels))
    if image.mode in ("P", "PA"):
        decoded.putpalette(image.palette)
    return _grey(_values(decoded), image.tag_v2, bits)
