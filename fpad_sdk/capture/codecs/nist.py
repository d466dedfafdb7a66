"""ANSI/NIST-ITL transactions in the traditional encoding: the fingerprints of Type-4 and Type-14 records.

Other records are stepped over by their lengths and never parsed, since they hold names, faces and the like.
"""

import re
from collections.abc import Iterator

from fpad_sdk.capture.codecs.record import INKED, LATENT, NON_LIVE_IMPRESSIONS, Coding, FingerImage, in_dpi, stored
from fpad_sdk.capture.codecs.stored import Damage, Stored, fields_at, part
from fpad_sdk.errors import ImageError

_RECORD_END, _FIELD_END, _SUBFIELD_END, _ITEM_END = b"\x1c", b"\x1d", b"\x1e", b"\x1f"
_BINARY_TYPES = range(3, 9)
_MAX_RECORDS = _MAX_FIELDS = 1000  # The standard's own bounds.
_TAG = re.compile(rb"\d{1,2}\.(\d{1,9}):")
_LENGTH_FIELD = re.compile(rb"(\d{1,2})\.0{0,8}1:(\d{1,12})[\x1c\x1d]")
_DECIMAL = re.compile(rb"\d{1,6}(\.\d{1,6})?")
_TYPE_4_HEADER = 18
_MM_PER_INCH = 25.4
# Since 2015, ink counts as a plain or rolled impression, and only the capture technology tells it from a live scan.
_NON_LIVE_TECHNOLOGIES = {2: INKED, 17: "an impression on tape"} | dict.fromkeys(range(18, 23), LATENT)
_NOT_SCORED = {
    3: "a grey image at 250 ppi, too coarse to show a spoof's texture",
    5: "a black-and-white image, which has lost a spoof's texture",
    6: "a black-and-white image, which has lost a spoof's texture",
    13: "a latent image, which is no live scan",
    15: "a palm, which is no finger",
}

# Field numbers, under the standard's mnemonics: of Type-1, then of Type-14.
_CNT, _NTR = 3, 12
_IMP, _HLL, _VLL, _SLC, _THPS, _TVPS, _CGA, _BPX, _FCT, _DATA = 3, 6, 7, 8, 9, 10, 11, 12, 901, 999


def images_in(transaction: bytes) -> list[Stored]:
    """The Type-4 and Type-14 images, in the transaction's order."""
    return stored(_finger_images(transaction))


def _finger_images(transaction: bytes) -> Iterator[FingerImage]:
    first = _record(transaction, 0, 1)
    header, position = _fields(first), len(first)
    kinds, found = _listed_types(header.get(_CNT, b"")), False
    for kind in kinds:
        record = _record(transaction, position, kind)
        position += len(record)
        if kind == 4:
            found = True
            yield _type_4(record, header.get(_NTR, b""))
        elif kind == 14 and (fields := _fields(record)).get(_DATA):  # An amputated finger's record has no image.
            found = True
            yield _type_14(fields)
    # An unlisted record could hold a finger that a matcher reads and that was never judged.
    if transaction[position:].strip(b"\0\r\n\x1a "):
        raise Damage("it goes on past the records that it lists")
    if not found and (others := [f"Type-{kind} is {why}" for kind, why in _NOT_SCORED.items() if kind in kinds]):
        raise ImageError(
            f"The transaction holds no image that can be scored: {'; '.join(others)}. Export the live-scan capture "
            "as a Type-4 or Type-14 record."
        )


def _listed_types(content: bytes) -> list[int]:
    if content.count(_SUBFIELD_END) >= _MAX_RECORDS:
        raise ImageError(f"The transaction holds more than the limit of {_MAX_RECORDS:,} records. Split it.")
    return [_number(entry.partition(_ITEM_END)[0]) for entry in content.split(_SUBFIELD_END)[1:] if entry]


def _record(transaction: bytes, start: int, kind: int) -> bytes:
    if kind in _BINARY_TYPES:
        return part(transaction, start, int.from_bytes(part(transaction, start, 4)))
    match = _LENGTH_FIELD.match(transaction, start)
    if not match or int(match[1]) != kind:
        raise Damage(f"a Type-{kind} record is not where its list of contents puts it")
    record = part(transaction, start, int(match[2]))
    if not record.endswith(_RECORD_END):
        raise Damage(f"a Type-{kind} record doesn't end where its length says")
    return record


def _fields(record: bytes) -> dict[int, bytes]:
    fields: dict[int, bytes] = {}
    position, last = 0, len(record) - 1
    while position < last:
        tag = _TAG.match(record, position)
        if not tag or (number := int(tag[1])) in fields or len(fields) >= _MAX_FIELDS:
            raise Damage("a record's fields are broken")
        # The image comes last, and may hold any byte.
        end = -1 if number == _DATA else record.find(_FIELD_END, position)
        end = last if end < 0 else end
        fields[number], position = record[tag.end() : end], end + 1
    return fields


def _number(text: bytes) -> int:
    """0 for a field that is missing or not a number."""
    return int(text) if len(text) < 10 and text.strip().isdigit() else 0


def _type_4(record: bytes, pixels_per_mm: bytes) -> FingerImage:
    impression, width, height, compression = fields_at(record, 0, ">5xB7xHHB")
    dpi = (float(pixels_per_mm) * _MM_PER_INCH,) if _DECIMAL.fullmatch(pixels_per_mm) else ()
    coding: Coding = "compressed" if compression else "plain"
    return FingerImage(width, height, 8, coding, dpi, NON_LIVE_IMPRESSIONS.get(impression), record[_TYPE_4_HEADER:])


def _type_14(fields: dict[int, bytes]) -> FingerImage:
    width, height, depth, units, across, down, impression, technology = (
        _number(fields.get(number, b"")) for number in (_HLL, _VLL, _BPX, _SLC, _THPS, _TVPS, _IMP, _FCT)
    )
    coding: Coding = "plain" if fields.get(_CGA, b"").strip().upper() in (b"NONE", b"0") else "compressed"
    non_live = NON_LIVE_IMPRESSIONS.get(impression) or _NON_LIVE_TECHNOLOGIES.get(technology)
    return FingerImage(width, height, depth, coding, in_dpi(units, across, down), non_live, fields[_DATA])
