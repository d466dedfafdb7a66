"""WSQ files. Their codec crashes on some damaged ones, so only the header is read in this process."""

import struct
from functools import cache
from importlib.util import find_spec

import numpy as np

from fpad_sdk.capture.codecs.isolation import decode_in_worker
from fpad_sdk.capture.codecs.stored import Stored
from fpad_sdk.capture.image import Grey
from fpad_sdk.errors import ImageError

_END, _FRAME = b"\xff\xa1", 0xFFA2
_TABLES_AND_COMMENTS = range(0xFFA4, 0xFFA9)
_MAX_SEGMENTS = 1000


def image_in(data: bytes) -> Stored:
    """The file's one picture."""
    frame = _frame_header(data)
    height, width = struct.unpack_from(">HH", data, frame + 6)

    def decode(_bits: int | None) -> Grey:
        if not _has_codec():
            raise ImageError(
                "WSQ needs the 'wsq' package, which is not installed. Run: pip install wsq (on macOS and ARM "
                "that takes a C compiler), or convert the file to PNG."
            )
        if data.find(_END, frame) < 0:
            raise ValueError("its end marker is missing")
        _, pixels = decode_in_worker("WSQ", data, width * height)
        return np.frombuffer(pixels, np.uint8).reshape(height, width)

    return Stored(width, height, decode)


@cache
def _has_codec() -> bool:
    return find_spec("_wsq") is not None


def _frame_header(data: bytes) -> int:
    position = 2
    for _ in range(_MAX_SEGMENTS):
        marker, length = struct.unpack_from(">HH", data, position)
        if marker == _FRAME and length == 17:
            return position
        if marker not in _TABLES_AND_COMMENTS:
            break
        position += 2 + length
    raise ValueError("it has no frame header")
