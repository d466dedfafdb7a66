"""PNG: the common kinds decoded fast, and the checks without which a damaged file can decode to another picture."""

import struct
import zlib
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import deflate
import numpy as np
from PIL import Image

from fpad_sdk.capture.codecs.pillow import check_deep_colour, opened, pillow_errors, upright, values_of
from fpad_sdk.capture.codecs.stored import Damage, Stored, as_damage, fields_at
from fpad_sdk.capture.grey import to_grey, with_palette
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_count, check_pixels, check_total_pixels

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


class _Picture(NamedTuple):
    """One picture's size, and its chunks of compressed pixels."""

    width: int
    height: int
    stream: list[memoryview]


def images_in(data: bytes) -> list[Stored]:
    """The default picture, and then those of an animation."""
    chunks = _chunks_of(data)
    return _plain_image(chunks) or _by_pillow(data, chunks)


def _chunks_of(data: bytes) -> Chunks:
    """The named chunks of a file that is whole, and whose essential chunks pass their checksums."""
    view, position, chunks = memoryview(data), len(_SIGNATURE), Chunks()
    while (kind := data[position + 4 : position + 8]) != b"IEND":
        end = position + 8 + int.from_bytes(data[position : position + 4])
        if end + 4 > len(data):
            raise Damage("it ends early")
        essential = kind[:1].isupper() or kind in _ANIMATION
        if essential and deflate.crc32(view[position + 4 : end]) != int.from_bytes(data[end : end + 4]):
            raise Damage("a checksum is wrong")
        if not kind.isalpha() or len(chunks) >= _MAX_CHUNKS:
            raise Damage("its chunks are broken")
        chunks.append((kind, view[position + 8 : end]))
        position = end + 4
    if not data.startswith(_SIGNATURE) or [at for at, (kind, _) in enumerate(chunks) if kind == b"IHDR"] != [0]:
        raise Damage("its header is broken")
    if len(chunks[0][1]) != _HEADER.size:
        raise Damage("its header has the wrong length")
    return chunks


def _frames_of(chunks: Chunks) -> list[_Picture]:
    width, height, *_ = _HEADER.unpack(chunks[0][1])
    frames = [_Picture(width, height, [])]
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
                width, height = fields_at(bytes(body), 4, ">II")
                frames.append(_Picture(width, height, []))
                check_count(len(frames))
    if stated != ([controls] if controls else []):
        raise Damage("it holds other frames than it announces")
    return frames


def _row_bytes(chunks: Chunks, width: int) -> int:
    """With the byte that names the row's filter."""
    _, _, depth, colour, _ = _HEADER.unpack(chunks[0][1])
    return int(1 + -(-width * depth * _CHANNELS[colour] // 8))


def _check_length(chunks: Chunks, frame: _Picture) -> None:
    """Refuse a picture whose stream stops early, where Pillow would leave black rows."""
    expected = frame.height * _row_bytes(chunks, frame.width)
    with as_damage(zlib.error):
        rows = zlib.decompressobj().decompress(b"".join(frame.stream), expected)
    if len(rows) < expected:
        raise Damage("its last rows are missing")


def _plain_image(chunks: Chunks) -> list[Stored] | None:
    """The fast path, for one picture that is not interlaced or turned. Most captures are such files."""
    width, height, depth, colour, methods = _HEADER.unpack(chunks[0][1])
    named = dict(chunks)
    if (colour, depth) not in _PLAIN_MODES or any(methods) or not _NOT_PLAIN.isdisjoint(named):
        return None
    if colour == _PALETTE and len(named.get(b"PLTE", b"")) not in range(3, 769, 3):
        raise Damage("its palette is missing or broken")

    def decode(bits: int | None) -> Grey:
        frame = _frames_of(chunks)[0]
        stream = _quick_to_inflate(b"".join(frame.stream), height * _row_bytes(chunks, width))
        mode, layout = _PLAIN_MODES[colour, depth]
        with pillow_errors():
            values = np.asarray(Image.frombytes(mode, (width, height), stream, "zip", layout))
        if not values[-1].any():  # Only then can the stream have stopped early.
            _check_length(chunks, frame)
        if colour == _PALETTE:
            return with_palette(values, np.frombuffer(named[b"PLTE"], np.uint8).reshape(-1, 3), bits)
        return to_grey(values, bits)

    return [Stored(width, height, decode)]


def _by_pillow(data: bytes, chunks: Chunks) -> list[Stored]:
    from PIL.PngImagePlugin import PngImageFile

    frames = _frames_of(chunks)
    width, height, depth, *_ = _HEADER.unpack(chunks[0][1])
    check_pixels(width, height)
    image = opened(PngImageFile, data)
    if image.n_frames != len(frames):
        raise Damage("it holds other frames than it announces")
    check_total_pixels(width * height * len(frames))  # A frame is drawn over those before it.
    whole: set[int] = set()

    def decode(index: int, bits: int | None) -> Grey:
        for earlier in sorted(set(range(index + 1)) - whole):
            check_pixels(*frames[earlier][:2])
            _check_length(chunks, frames[earlier])
            whole.add(earlier)
        with pillow_errors():
            image.seek(index)
        values = values_of(upright(image))
        check_deep_colour(values, depth)
        return to_grey(values, bits)

    return [Stored(width, height, partial(decode, index)) for index in range(len(frames))]


def _quick_to_inflate(stream: bytes, length: int) -> bytes | bytearray:
    """Pillow undoes the rows' filters only from a zlib stream. libdeflate inflates faster, and stores it again."""
    if length <= _CACHED_BYTES:
        with suppress(deflate.DeflateError):  # It takes only an exact stream, and some writers leave spare rows.
            return deflate.zlib_compress(deflate.zlib_decompress(stream, length), 0)
    return stream
