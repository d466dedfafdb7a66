"""Finger image records: ISO/IEC 19794-4 of 2005 and 2011, and ANSI INCITS 381, which the first is a form of."""

from collections.abc import Iterator, Sequence
from typing import Literal

from fpad_sdk.capture.codecs.record import NON_LIVE_IMPRESSIONS, Coding, FingerImage, in_dpi, stored
from fpad_sdk.capture.codecs.stored import Damage, Stored, fields_at, part
from fpad_sdk.capture.limits import check_count
from fpad_sdk.errors import ImageError

_CODINGS: dict[int, Coding] = {0: "plain", 1: "bit-packed"}
_ISO_HEADER, _ANSI_HEADER = 32, 36  # ANSI adds a product identifier after the record's length.
_FINGER_HEADER = 14
# Scale units, the image's two resolutions (the scanner's are skipped), depth and compression.
_SAMPLING, _SAMPLING_BYTES = ">B4xHHBB", 11


def images_in(record: bytes) -> list[Stored]:
    """Every view of every finger, in the record's order."""
    version = record[4:8]
    if version not in (b"010\0", b"020\0"):
        raise ImageError("The finger image record has an unknown version. Export it as version 010 or 020.")
    return stored(_views_2005(record) if version == b"010\0" else _views_2011(record))


def view(sampling: Sequence[int], impression: int, width: int, height: int, data: bytes) -> FingerImage:
    """One image. `sampling` is the scale units, two resolutions, the depth and the compression."""
    units, across, down, depth, compression = sampling
    coding, non_live = _CODINGS.get(compression, "compressed"), NON_LIVE_IMPRESSIONS.get(impression)
    return FingerImage(width, height, depth, coding, in_dpi(units, across, down), non_live, data)


def finger_blocks(record: bytes, position: int, order: Literal["big", "little"]) -> list[bytes] | None:
    """The blocks from here on, each led by its length, or None unless they end where the record does."""
    blocks: list[bytes] = []
    while position < len(record):
        length = int.from_bytes(record[position : position + 4], order)
        if length <= _FINGER_HEADER:
            return None
        blocks.append(record[position : position + length])
        check_count(len(blocks))
        position += length
    return blocks if position == len(record) else None


def _views_2005(record: bytes) -> Iterator[FingerImage]:
    record = part(record, 0, int.from_bytes(record[8:14]))
    # Both standards call themselves version 010. Under the right header, the blocks end where the record does.
    for header in (_ISO_HEADER, _ANSI_HEADER):
        if (blocks := finger_blocks(record, header, "big")) is not None:
            break
    else:
        raise Damage("its fingers' lengths don't add up to the record's")
    sampling = fields_at(record, header - 2 - _SAMPLING_BYTES, _SAMPLING)
    for block in blocks:
        impression, width, height = fields_at(block, 8, ">BHH")
        yield view(sampling, impression, width, height, block[_FINGER_HEADER:])


def _views_2011(record: bytes) -> Iterator[FingerImage]:
    length, count, certified = fields_at(record, 8, ">IHB")
    record = part(record, 0, length)
    position = 16
    for _ in range(count):
        block = part(record, position, int.from_bytes(part(record, position, 4)))
        position += len(block)
        at = 18  # Past the length, the time and the device.
        at += 1 + 5 * part(block, at, 1)[0]  # Quality blocks.
        if certified:
            at += 1 + 3 * part(block, at, 1)[0]
        at += 2  # The finger's position and the view's number.
        *sampling, impression, width, height, size = fields_at(block, at, _SAMPLING + "BHHI")
        yield view(sampling, impression, width, height, part(block, at + _SAMPLING_BYTES + 9, size))
