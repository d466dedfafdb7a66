"""TIFF: uncompressed grey read where it lies, and a check that the directories are whole.

Where they are not, Pillow warns and carries on with half of the tags.
"""

import struct
from itertools import accumulate

import numpy as np

from fpad_sdk.capture.codecs.stored import Stored
from fpad_sdk.capture.grey import to_grey
from fpad_sdk.capture.limits import check_count

_BIG_TIFF = 43
_TYPE_BYTES = {3: 2, 4: 4, 5: 8, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}  # Others take one.
_INTEGER_TYPES = {3: "H", 4: "I", 16: "Q"}
_WIDTH, _HEIGHT, _BITS_PER_SAMPLE, _PHOTOMETRIC = 256, 257, 258, 262
_STRIP_OFFSETS, _ROWS_PER_STRIP, _STRIP_LENGTHS = 273, 278, 279
_SAMPLES_PER_PIXEL, _MAX_SAMPLES = 277, 4
# Subfile type, compression, fill order, orientation, samples per pixel and sample format, each at its default.
_PLAIN = {254: 0, 259: 1, 266: 1, 274: 1, _SAMPLES_PER_PIXEL: 1, 339: 1}
_READ = {_WIDTH, _HEIGHT, _BITS_PER_SAMPLE, _PHOTOMETRIC, _STRIP_OFFSETS, _ROWS_PER_STRIP, _STRIP_LENGTHS, *_PLAIN}
_MAX_TAGS, _MAX_VALUES = 1000, 4096

Tags = dict[int, tuple[int, ...]]


def _directories(data: bytes) -> list[Tags]:
    """For each page, the tags that tell whether it is plain. One that is not a few integers has no values."""
    order = "<" if data.startswith(b"II") else ">"
    big = _BIG_TIFF in data[2:4]
    offset, count = struct.Struct(order + ("Q" if big else "I")), struct.Struct(order + ("Q" if big else "H"))
    entry = struct.Struct(order + ("HHQ8s" if big else "HHI4s"))
    pages: dict[int, Tags] = {}
    position = offset.size
    while (directory := offset.unpack_from(data, position)[0]) and directory not in pages:
        page = pages[directory] = {}
        check_count(len(pages))
        if directory + count.size > len(data):
            raise ValueError("it ends early")
        first, tags = directory + count.size, count.unpack_from(data, directory)[0]
        position = first + tags * entry.size
        if tags > _MAX_TAGS or position + offset.size > len(data):
            raise ValueError("its list of tags is broken")
        for tag, kind, values, field in entry.iter_unpack(data[first:position]):
            length = values * _TYPE_BYTES.get(kind, 1)
            holder, start = (data, offset.unpack(field)[0]) if length > offset.size else (field, 0)
            if start + length > len(holder):
                raise ValueError(f"its tag {tag} lies past its end")
            if tag == _SAMPLES_PER_PIXEL and (values != 1 or struct.unpack_from(order + "H", field)[0] > _MAX_SAMPLES):
                raise ValueError(f"it has more than {_MAX_SAMPLES} channels")
            if tag in _READ:
                usable = kind in _INTEGER_TYPES and values <= _MAX_VALUES and tag not in page
                page[tag] = (
                    struct.unpack_from(f"{order}{values}{_INTEGER_TYPES[kind]}", holder, start) if usable else ()
                )
    return list(pages.values())


def plain_image(data: bytes) -> Stored | None:
    """One page of 8-bit black-is-zero grey in consecutive strips, or None for any other file with whole directories."""
    pages = _directories(data)
    if len(pages) != 1 or any(pages[0].get(tag, (value,)) != (value,) for tag, value in _PLAIN.items()):
        return None
    tags = pages[0]
    size, starts = tags.get(_WIDTH, ()) + tags.get(_HEIGHT, ()), tags.get(_STRIP_OFFSETS)
    if (tags.get(_BITS_PER_SAMPLE), tags.get(_PHOTOMETRIC), len(size)) != ((8,), (1,), 2) or not starts:
        return None
    width, height = size
    *consecutive, end = accumulate(tags.get(_STRIP_LENGTHS, ()), initial=starts[0])
    strips = -(-height // (max(tags.get(_ROWS_PER_STRIP, ()), default=height) or 1))
    if tuple(consecutive) != starts or len(starts) != strips or not starts[0] + width * height == end <= len(data):
        return None
    return Stored(width, height, lambda bits: to_grey(np.ndarray((height, width), np.uint8, data, starts[0]), bits))
