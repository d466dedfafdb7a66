"""How pixels lie in the bytes of a row."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Packing = Literal["uint8", "uint16-le", "uint16-be", "msb-first", "lsb-first"]


def _bits_taken(bits: int | None, packing: Packing | None) -> int:
    if packing in ("msb-first", "lsb-first"):
        return bits or 8
    return 16 if packing in ("uint16-le", "uint16-be") or (bits or 8) > 8 else 8


def row_bytes(width: int, bits: int | None, packing: Packing | None) -> int:
    """The whole bytes that a row's pixels take."""
    return -(-width * _bits_taken(bits, packing) // 8)


def unpack_rows(rows: NDArray[np.uint8], width: int, bits: int | None, packing: Packing | None) -> NDArray[Any]:
    """Rows of bytes as rows of values."""
    rows = rows[:, : row_bytes(width, bits, packing)]
    taken, big = _bits_taken(bits, packing), packing in ("uint16-be", "msb-first")
    if taken == 8:
        return rows
    if taken == 16:
        return np.ascontiguousarray(rows).view(">u2" if big else "<u2")
    # Eight pixels fill `taken` bytes exactly, so each of the eight is one shift of the same bytes in every group.
    groups = np.zeros((len(rows), -(-width // 8), taken), np.uint8)
    groups.reshape(len(rows), -1)[:, : rows.shape[1]] = rows
    values = np.empty((*groups.shape[:2], 8), np.uint8 if taken < 8 else np.uint16)
    for pixel in range(8):
        start, end = pixel * taken, (pixel + 1) * taken
        spanned = range(start // 8, -(-end // 8))
        word = np.zeros(groups.shape[:2], np.uint32)
        for byte in spanned if big else reversed(spanned):
            word = word << 8 | groups[..., byte]
        values[..., pixel] = word >> (-end % 8 if big else start % 8) & (1 << taken) - 1
    return values.reshape(len(rows), -1)[:, :width]
