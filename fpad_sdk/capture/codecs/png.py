"""PNG: the common kinds decoded fast, and the checks without which a damaged file can decode to another picture."""

import struct
import zlib
from contextlib import suppress
from typing import NamedTuple

import deflate
import numpy as np
from PIL import Image

from fpad_sdk.capture.codecs.stored import Stored
from fpad_sdk.capture.grey import to_grey, with_palette
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_count

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">IIBB3s")  # Width, height, depth, colour type; compression, filter and interlace methods.
_PALETTE = 3
_CHANNELS = {0: 1, 2: 3, _PALETTE: 1, 4: 2, 6: 4}  # By colour type.
# Pillow's mode and raw mode, by colour type and depth.
_PLAIN_MODES = {
    (0, 8): ("L", "L"),
    (0, 16): ("I;16", "I;16B"),
    (2, 8): ("RGB", "RGB"),
    (_PALETTE, 8): ("L", "L"),
    (4, 8): ("LA", "LA"),
    (6, 8): ("RGBA", "RGBA"),
}
_ANIMATION = {b"acTL", b"fcTL", b"fdAT"}
_NOT_PLAIN = {b"eXIf", b"tRNS", *_ANIMATION}
_MAX_CHUNKS = 1_000_000
_CACHED_BYTES = 500_000  # Past this, two more buffers cost more than libdeflate saves.

Chunks = list[tuple[bytes, memoryview]]


class Frame(NamedTuple):
    """One picture's size, and its chunks of compressed pixels."""

    width: int
    height: int
    stream: list[memoryview]


def chunks_of(data: bytes) -> Chunks:
    """The named chunks of a file that is whole, and whose essential chunks pass their checksums."""
    view, position, chunks = memoryview(data), len(_SIGNATURE), Chunks()
    while (kind := data[position + 4 : position + 8]) != b"IEND":
        end = position + 8 + int.from_bytes(data[position : position + 4])
        if end + 4 > len(data):
            raise ValueError("it ends early")
        essential = kind[:1].isupper() or kind in _ANIMATION
        if essential and deflate.crc32(view[position + 4 : end]) != int.from_bytes(data[end : end + 4]):
            raise ValueError("a checksum is wrong")
        if not kind.isalpha() or len(chunks) >= _MAX_CHUNKS:
            raise ValueError("its chunks are broken")
        chunks.append((kind, view[position + 8 : end]))
        position = end + 4
    if not data.startswith(_SIGNATURE) or [at for at, (kind, _) in enumerate(chunks) if kind == b"IHDR"] != [0]:
        raise ValueError("its header is broken")
    return chunks


def frames_of(chunks: Chunks) -> list[Frame]:
    """The default picture, and then those of an animation."""
    width, height, *_ = _HEADER.unpack(chunks[0][1])
    frames = [Frame(width, height, [])]
    stated, controls = [], 0
    for kind, body in chunks:
        if kind == b"IDAT":
            frames[0].stream.append(body)
        elif kind == b"fdAT":
            frames[-1].stream.append(body[4:])
        elif kind == b"acTL":
            stated.append(0 if frames[0].stream else int.from_bytes(body[:4]))
        elif kind == b"fcTL":
            controls += 1
            if frames[0].stream:  # One that comes before the default picture is that picture's.
                width, height = struct.unpack_from(">II", body, 4)
                frames.append(Frame(width, height, []))
                check_count(len(frames))
    if stated != ([controls] if controls else []):
        raise ValueError("it holds other frames than it announces")
    return frames


def depth_of(chunks: Chunks) -> int:
    """The bits of one sample."""
    return int(_HEADER.unpack(chunks[0][1])[2])


def _row_bytes(chunks: Chunks, width: int) -> int:
    """With the byte that names the row's filter."""
    _, _, depth, colour, _ = _HEADER.unpack(chunks[0][1])
    return int(1 + -(-width * depth * _CHANNELS[colour] // 8))


def check_length(chunks: Chunks, frame: Frame) -> None:
    """Refuse a picture whose stream stops early, where Pillow would leave black rows."""
    expected = frame.height * _row_bytes(chunks, frame.width)
    if len(zlib.decompressobj().decompress(b"".join(frame.stream), expected)) < expected:
        raise ValueError("its last rows are missing")


def plain_image(data: bytes) -> Stored | None:
    """A file with one opaque or alpha picture that is not interlaced or turned, or None for any other."""
    chunks = chunks_of(data)
    width, height, depth, colour, methods = _HEADER.unpack(chunks[0][1])
    named = dict(chunks)
    if (colour, depth) not in _PLAIN_MODES or any(methods) or not _NOT_PLAIN.isdisjoint(named):
        return None
    if colour == _PALETTE and b"PLTE" not in named:
        raise ValueError("its palette is missing")

    def decode(bits: int | None) -> Grey:
        frame = frames_of(chunks)[0]
        stream = _quick_to_inflate(b"".join(frame.stream), height * _row_bytes(chunks, width))
        mode, layout = _PLAIN_MODES[colour, depth]
        values = np.asarray(Image.frombytes(mode, (width, height), stream, "zip", layout))
        if not values[-1].any():  # Only then can the stream have stopped early.
            check_length(chunks, frame)
        if colour == _PALETTE:
            return with_palette(values, np.frombuffer(named[b"PLTE"], np.uint8).reshape(-1, 3), bits)
        return to_grey(values, bits)

    return Stored(width, height, decode)


def _quick_to_inflate(stream: bytes, length: int) -> bytes | bytearray:
    """Pillow undoes the rows' filters only from a zlib stream. libdeflate inflates faster, and stores it again."""
    if length <= _CACHED_BYTES:
        with suppress(deflate.DeflateError):  # It takes only an exact stream, and some writers leave spare rows.
            return deflate.zlib_compress(deflate.zlib_decompress(stream, length), 0)
    return stream
