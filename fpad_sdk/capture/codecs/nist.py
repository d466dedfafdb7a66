"""ANSI/NIST-ITL transactions in the traditional encoding: the fingerprints of Type-4 and Type-14 records.

Other records are stepped over by their lengths and never parsed, since they hold names, faces and the like.
"""

import re
import struct
from collections.abc import Iterator

from fpad_sdk.capture.codecs.record import Coding, FingerImage, in_dpi, part
from fpad_sdk.errors import ImageError

_RECORD_END, _FIELD_END, _SUBFIELD_END, _ITEM_END = b"\x1c", b"\x1d", b"\x1e", b"\x1f"
_BINARY_TYPES = range(3, 9)
_MAX_RECORDS = _MAX_FIELDS = 1000  # The standard's own bounds.
_TAG = re.compile(rb"\d{1,2}\.(\d{1,9}):")
_LENGTH_FIELD = re.compile(rb"(\d{1,2})\.0{0,8}1:(\d{1,12})[\x1c\x1d]")
_DECIMAL = re.compile(rb"\d{1,6}(\.\d{1,6})?")
_TYPE_4_HEADER = struct.Struct(">13xHHB")  # Width, height, compression.
_MM_PER_INCH = 25.4

# Field numbers, under the standard's mnemonics: of Type-1, then of Type-14.
_CNT, _NTR = 3, 12
_HLL, _VLL, _SLC, _THPS, _TVPS, _CGA, _BPX, _DATA = 6, 7, 8, 9, 10, 11, 12, 999


def finger_images(transaction: bytes) -> Iterator[FingerImage]:
    """The Type-4 and Type-14 images, in the transaction's order."""
    first = _record(transaction, 0, 1)
    header, position = _fields(first), len(first)
    for kind in _listed_types(header.get(_CNT, b"")):
        record = _record(transaction, position, kind)
        position += len(record)
        if kind == 4:
            yield _type_4(record, header.get(_NTR, b""))
        elif kind == 14 and (fields := _fields(record)).get(_DATA):  # An amputated finger's record has no image.
            yield _type_14(fields)
    # An unlisted record could hold a finger that a matcher reads and that was never judged.
    if transaction[position:].strip(b"\0\r\n\x1a "):
        raise ValueError("it goes on past the records that it lists")


def _listed_types(content: bytes) -> list[int]:
    if content.count(_SUBFIELD_END) >= _MAX_RECORDS:
        raise ImageError(f"The transaction holds more than the limit of {_MAX_RECORDS:,} records. Split it.")
    return [_number(entry.partition(_ITEM_END)[0]) for entry in content.split(_SUBFIELD_END)[1:] if entry]


def _record(transaction: bytes, start: int, kind: int) -> bytes:
    if kind in _BINARY_TYPES:
        return part(transaction, start, int.from_bytes(part(transaction, start, 4)))
    match = _LENGTH_FIELD.match(transaction, start)
    if not match or int(match[1]) != kind:
        raise ValueError(f"a Type-{kind} record is not where its list of contents puts it")
    record = part(transaction, start, int(match[2]))
    if not record.endswith(_RECORD_END):
        raise ValueError(f"a Type-{kind} record doesn't end where its length says")
    return record


def _fields(record: bytes) -> dict[int, bytes]:
    fields: dict[int, bytes] = {}
    position, last = 0, len(record) - 1
    while position < last:
        tag = _TAG.match(record, position)
        if not tag or (number := int(tag[1])) in fields or len(fields) >= _MAX_FIELDS:
            raise ValueError("a record's fields are broken")
        # The image comes last, and may hold any byte.
        end = -1 if number == _DATA else record.find(_FIELD_END, position)
        end = last if end < 0 else end
        fields[number], position = record[tag.end() : end], end + 1
    return fields


def _number(text: bytes) -> int:
    """0 for a field that is missing or not a number."""
    return int(text) if len(text) < 10 and text.strip().isdigit() else 0


def _type_4(record: bytes, pixels_per_mm: bytes) -> FingerImage:
    width, height, compression = _TYPE_4_HEADER.unpack(part(record, 0, _TYPE_4_HEADER.size))
    dpi = (float(pixels_per_mm) * _MM_PER_INCH,) if _DECIMAL.fullmatch(pixels_per_mm) else ()
    return FingerImage(width, height, 8, "compressed" if compression else "plain", dpi, record[_TYPE_4_HEADER.size :])


def _type_14(fields: dict[int, bytes]) -> FingerImage:
    width, height, depth, units, across, down = (
        _number(fields.get(number, b"")) for number in (_HLL, _VLL, _BPX, _SLC, _THPS, _TVPS)
    )
    coding: Coding = "plain" if fields.get(_CGA, b"").strip().upper() in (b"NONE", b"0") else "compressed"
    return FingerImage(width, height, depth, coding, in_dpi(units, across, down), fields[_DATA])
