"""What ISO/IEC 19794-4 and ANSI/NIST-ITL records share: an image's description, its units and uncompressed pixels."""

from typing import Literal, NamedTuple

import numpy as np

from fpad_sdk.capture.codecs.stored import Stored
from fpad_sdk.capture.grey import to_grey
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.packing import Packing, row_bytes, unpack_rows

Coding = Literal["plain", "bit-packed", "compressed"]
_DPI_PER_UNIT = {1: 1.0, 2: 2.54}  # Both standards' codes for pixels per inch and per centimetre.


class FingerImage(NamedTuple):
    """One image of a record, as the record describes it."""

    width: int
    height: int
    depth: int
    coding: Coding
    dpi: tuple[float, ...]
    data: bytes


def in_dpi(units: int, *figures: int) -> tuple[float, ...]:
    """A record's resolutions in pixels per inch, or none if it names no unit."""
    return tuple(figure * _DPI_PER_UNIT[units] for figure in figures) if units in _DPI_PER_UNIT else ()


def part(data: bytes, start: int, length: int) -> bytes:
    """A slice that must be whole."""
    if start + length > len(data):
        raise ValueError(f"a part of it should have {length} bytes, but {max(0, len(data) - start)} are left")
    return data[start : start + length]


def uncompressed(image: FingerImage) -> Stored:
    """Check that an image's length fits its size and depth."""
    width, height, depth, coding, _, data = image
    if not 2 <= depth <= 16:
        raise ValueError(f"its depth is {depth} bits, and 2 to 16 are read")
    packing: Packing = "msb-first" if coding == "bit-packed" else "uint16-be" if depth > 8 else "uint8"
    # Packed bits may run on from row to row, or each row may be padded to a byte. The length tells which.
    rows, run = (height, width) if len(data) > row_bytes(width * height, depth, packing) else (1, width * height)
    if len(data) != (expected := rows * row_bytes(run, depth, packing)):
        raise ValueError(f"{width} x {height} pixels of {depth} bits take {expected} bytes, but it has {len(data)}")

    def decode(bits: int | None) -> Grey:
        values = unpack_rows(np.frombuffer(data, np.uint8).reshape(rows, -1), run, depth, packing)
        return to_grey(values.reshape(height, width), bits if depth in (8, 16) else depth)

    return Stored(width, height, decode)
