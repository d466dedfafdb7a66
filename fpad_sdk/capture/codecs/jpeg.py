"""JPEG without metadata that changes its meaning, decoded by libjpeg-turbo straight into an array."""

import struct

import simplejpeg

from fpad_sdk.capture.codecs.stored import Stored
from fpad_sdk.capture.grey import to_grey
from fpad_sdk.capture.image import Grey

_SCAN = 0xFFDA
_MAX_SEGMENTS = 10_000
_COLOUR_SPACES = {"Gray": "GRAY", "YCbCr": "RGB"}
_EXIF, _PICTURE_INDEX = b"Exif", b"MPF\0"


def _metadata_in(data: bytes) -> set[bytes]:
    """Which of the EXIF segment and an MPO's index the file has."""
    found, position = set[bytes](), 2
    for _ in range(_MAX_SEGMENTS):
        marker, length, name = struct.unpack_from(">HH4s", data, position)
        if marker == _SCAN:
            return found & {_EXIF, _PICTURE_INDEX}
        if not 0xFFC0 <= marker < 0xFFFF:
            break
        found.add(name)
        position += 2 + length
    # Decoders skip padding and junk between segments.
    return {name for name in (_EXIF, _PICTURE_INDEX) if name in data}


def plain_image(data: bytes) -> Stored | None:
    """A grey or YCbCr file with one picture and no EXIF, or None for any other."""
    if _metadata_in(data):
        return None
    try:
        height, width, space, _ = simplejpeg.decode_jpeg_header(data)
    except ValueError, KeyError:  # KeyError is for a subsampling that it has no name for.
        return None
    if space not in _COLOUR_SPACES:
        return None

    def decode(bits: int | None) -> Grey:
        try:
            values = simplejpeg.decode_jpeg(data, _COLOUR_SPACES[space], strict=True)
        except ValueError:
            # libjpeg warns of harmless junk between segments as it does of missing rows. The full reader tells which.
            from fpad_sdk.capture.codecs import pillow

            return pillow.images_in(data, "JPEG")[0].pixels(bits)
        return to_grey(values, bits)

    return Stored(width, height, decode)
