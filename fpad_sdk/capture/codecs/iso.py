"""Finger image records: ISO/IEC 19794-4 of 2005 and 2011, and ANSI INCITS 381, which the first is a form of."""

import struct
from collections.abc import Iterator

from fpad_sdk.capture.codecs.record import Coding, FingerImage, in_dpi, part
from fpad_sdk.capture.limits import check_count
from fpad_sdk.errors import ImageError

_CODINGS: dict[int, Coding] = {0: "plain", 1: "bit-packed"}
_ISO_HEADER, _ANSI_HEADER = 32, 36  # ANSI adds a product identifier after the record's length.
# Scale units, the image's two resolutions (the scanner's are skipped), depth and compression.
_SAMPLING = struct.Struct(">B4xHHBB")
_FINGER_HEADER = struct.Struct(">I5xHHx")  # Length, width, height.
_IMAGE_HEADER = struct.Struct(f">2x{_SAMPLING.size}sxHHI")  # Sampling, width, height, length.


def finger_images(record: bytes) -> Iterator[FingerImage]:
    """Every view of every finger, in the record's order."""
    version = record[4:8]
    if version not in (b"010\0", b"020\0"):
        raise ImageError("The finger image record has an unknown version. Export it as version 010 or 020.")
    return _views_2005(record) if version == b"010\0" else _views_2011(record)


def _view(sampling: bytes, width: int, height: int, data: bytes) -> FingerImage:
    units, across, down, depth, compression = _SAMPLING.unpack(sampling)
    return FingerImage(width, height, depth, _CODINGS.get(compression, "compressed"), in_dpi(units, across, down), data)


def _views_2005(record: bytes) -> Iterator[FingerImage]:
    record = part(record, 0, int.from_bytes(record[8:14]))
    # Both standards call themselves version 010. Under the right header, the blocks end where the record does.
    for header in (_ISO_HEADER, _ANSI_HEADER):
        if (starts := _block_starts(record, header)) is not None:
            break
    else:
        raise ValueError("its fingers' lengths don't add up to the record's")
    sampling = record[header - 2 - _SAMPLING.size : header - 2]
    for start in starts:
        length, width, height = _FINGER_HEADER.unpack_from(record, start)
        yield _view(sampling, width, height, record[start + _FINGER_HEADER.size : start + length])


def _block_starts(record: bytes, position: int) -> list[int] | None:
    starts: list[int] = []
    while position < len(record):
        length = int.from_bytes(record[position : position + 4])
        if length <= _FINGER_HEADER.size:
            return None
        starts.append(position)
        check_count(len(starts))
        position += length
    return starts if position == len(record) else None


def _views_2011(record: bytes) -> Iterator[FingerImage]:
    length, count, certified = struct.unpack_from(">IHB", record, 8)
    record = part(record, 0, length)
    position = 16
    for _ in range(count):
        block = part(record, position, int.from_bytes(part(record, position, 4)))
        position += len(block)
        at = 18  # Past the length, the time and the device.
        at += 1 + 5 * part(block, at, 1)[0]  # Quality blocks.
        if certified:
            at += 1 + 3 * part(block, at, 1)[0]
        sampling, width, height, size = _IMAGE_HEADER.unpack(part(block, at, _IMAGE_HEADER.size))
        yield _view(sampling, width, height, part(block, at + _IMAGE_HEADER.size, size))
