"""WSQ files. Their codec crashes on some damaged ones, so only the header is read in this process."""

from functools import cache
from importlib.util import find_spec

import numpy as np

from fpad_sdk._support.extras import pip_command
from fpad_sdk.capture.codecs.isolation import decode_in_worker
from fpad_sdk.capture.codecs.stored import Damage, Stored, as_damage, fields_at
from fpad_sdk.capture.image import Grey
from fpad_sdk.errors import ImageError

_END, _FRAME = b"\xff\xa1", 0xFFA2
_TABLES_AND_COMMENTS = range(0xFFA4, 0xFFA9)
_MAX_SEGMENTS = 1000


def images_in(data: bytes) -> list[Stored]:
    """The file's one picture."""
    frame = _frame_header(data)
    height, width = fields_at(data, frame + 6, ">HH")

    def decode(_bits: int | None) -> Grey:
        if not _has_codec():
            raise ImageError(
                "WSQ needs the 'wsq' package, which is not installed. Convert the file to PNG, or run this, which on "
                f"macOS and ARM takes a C compiler: {pip_command('install wsq')}"
            )
        if data.find(_END, frame) < 0:
            raise Damage("its end marker is missing")
        with as_damage(ValueError):
            size, pixels = decode_in_worker("WSQ", data, width * height)
        return np.frombuffer(pixels, np.uint8).reshape(size[::-1])

    return [Stored(width, height, decode)]


@cache
def _has_codec() -> bool:
    return find_spec("_wsq") is not None


def _frame_header(data: bytes) -> int:
    position = 2
    for _ in range(_MAX_SEGMENTS):
        marker, length = fields_at(data, position, ">HH")
        if marker == _FRAME and length == 17:
            return position
        if marker not in _TABLES_AND_COMMENTS:
            break
        position += 2 + length
    raise Damage("it has no frame header")
