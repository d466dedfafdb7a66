"""What biometric records share: an image's description, its units, its impression type and uncompressed pixels."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from attrs import evolve

from fpad_sdk.capture.codecs.formats import format_of, images_in
from fpad_sdk.capture.codecs.stored import Damage, Stored
from fpad_sdk.capture.grey import to_grey
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_count
from fpad_sdk.capture.packing import Packing, row_bytes, unpack_rows
from fpad_sdk.errors import ImageError

Coding = Literal["plain", "bit-packed", "compressed"]
INKED, LATENT = "an inked impression", "a latent impression"
_DPI_PER_UNIT = {1: 1.0, 2: 2.54}  # Every standard's codes for pixels per inch and per centimetre.
# Impression types, of fingers, palms and soles. ISO/IEC 19794-4 and ANSI INCITS 381 use a part of ANSI/NIST-ITL's.
NON_LIVE_IMPRESSIONS = dict.fromkeys((2, 3, 11, 31), INKED) | dict.fromkeys(
    (*range(4, 8), *range(12, 16), *range(32, 40)), LATENT
)


class FingerImage(NamedTuple):
    """One image of a record, as the record describes it."""

    width: int
    height: int
    depth: int
    coding: Coding
    dpi: tuple[float, ...]
    non_live: str | None
    data: bytes


def in_dpi(units: int, *figures: int) -> tuple[float, ...]:
    """A record's resolutions in pixels per inch, or none if it names no unit."""
    return tuple(figure * _DPI_PER_UNIT[units] for figure in figures) if units in _DPI_PER_UNIT else ()


def stored(fingers: Iterable[FingerImage]) -> list[Stored]:
    """A record's images, ready to decode."""
    images: list[Stored] = []
    for finger in fingers:
        check_count(len(images) + 1)
        image = _embedded(finger.data) if finger.coding == "compressed" else _uncompressed(finger)
        images.append(evolve(image, dpi=finger.dpi, non_live=finger.non_live))
    if not images:
        raise ImageError("The record holds no image of a finger. Capture it again, or export it with its images.")
    return images


def _embedded(data: bytes) -> Stored:
    """Its content names its format, as writers mix up the standards' codes."""
    kind = format_of(data)
    if kind is None or kind.record:
        raise Damage("it holds a compressed image in no known format")
    image, *others = images_in(data, kind)
    if others:
        raise Damage("one of its images holds several pictures")
    return image


def _uncompressed(image: FingerImage) -> Stored:
    width, height, depth, coding, _, _, data = image
    if not 2 <= depth <= 16:
        raise Damage(f"its depth is {depth} bits, and 2 to 16 are read")
    packing: Packing = "msb-first" if coding == "bit-packed" else "uint16-be" if depth > 8 else "uint8"
    # Packed bits may run on from row to row, or each row may be padded to a byte. The length tells which.
    rows, run = (height, width) if len(data) > row_bytes(width * height, depth, packing) else (1, width * height)
    if len(data) != (expected := rows * row_bytes(run, depth, packing)):
        raise Damage(f"{width} x {height} pixels of {depth} bits take {expected} bytes, but it has {len(data)}")

    def decode(bits: int | None) -> Grey:
        values = unpack_rows(np.frombuffer(data, np.uint8).reshape(rows, -1), run, depth, packing)
        return to_grey(values.reshape(height, width), bits if depth in (8, 16) else depth)

    return Stored(width, height, decode)
