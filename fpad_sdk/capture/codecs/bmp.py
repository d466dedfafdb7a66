"""Uncompressed BMP of 8 or 24 bits, as most readers' SDKs write it. The pixels are read where they lie."""

import struct

import numpy as np

from fpad_sdk.capture.codecs.stored import Stored
from fpad_sdk.capture.grey import to_grey, with_palette
from fpad_sdk.capture.image import Grey

_FILE_HEADER_BYTES = 14
# Offset of the pixels; length of the info header, width, height, planes, depth, compression, colours in the palette.
_HEADER = struct.Struct("<10xIIiiHHI12xI")
_INFO_HEADER_BYTES = (40, 108, 124)


def plain_image(data: bytes) -> Stored | None:
    """The picture, or None for any other kind of BMP."""
    if len(data) < _HEADER.size:
        return None
    offset, info, width, height, planes, depth, compression, colours = _HEADER.unpack_from(data)
    colours = (colours or 256) if depth == 8 else 0
    palette, stride = _FILE_HEADER_BYTES + info, -(-width * depth // 32) * 4
    plain = info in _INFO_HEADER_BYTES and planes == 1 and depth in (8, 24) and not compression
    if not plain or colours not in (0, 256) or not palette + 4 * colours <= offset <= len(data) - stride * abs(height):
        return None

    def decode(bits: int | None) -> Grey:
        shape, strides = (abs(height), width, depth // 8), (stride, depth // 8, 1)
        values = np.ndarray(shape, np.uint8, data, offset, strides)
        if colours:
            entries = np.ndarray((colours, 3), np.uint8, data, palette, (4, 1))
            pixels = with_palette(values[..., 0], entries, bits)
        else:
            pixels = to_grey(values, bits)
        return pixels[::-1] if height > 0 else pixels

    return Stored(width, abs(height), decode)
