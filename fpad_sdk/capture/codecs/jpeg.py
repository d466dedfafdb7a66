"""JPEG, lossy or lossless, and MPO: a run of JPEG files, the first of which has an index of them all."""

from functools import partial
from typing import Any

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from fpad_sdk.capture.codecs.pillow import from_pil, opened, pillow_errors, upright
from fpad_sdk.capture.codecs.stored import Damage, Stored, fields_at
from fpad_sdk.capture.grey import to_grey
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_count
from fpad_sdk.errors import ImageError

_LOSSLESS_FRAME, _HUFFMAN_TABLE, _SCAN = 0xFFC3, 0xFFC4, 0xFFDA
_NBIS_TABLE = 0x10
_MAX_SEGMENTS = 1000
_MP_ENTRIES = 0xB002


def images_in(data: bytes) -> list[Stored]:
    """Every picture of the file, but for thumbnails."""
    data = _as_standard(data)
    image = opened(JpegImageFile, data)
    if "mp" not in image.info:
        return [Stored(image.width, image.height, partial(_decode, data, image))]
    from PIL.MpoImagePlugin import MpoImageFile

    image = opened(MpoImageFile, data)
    check_count(image.n_frames)
    pictures = []
    for index, entry in enumerate(image.mpinfo[_MP_ENTRIES]):
        with pillow_errors():
            image.seek(index)
        if not index or "Thumbnail" not in entry["Attribute"]["MPType"]:
            pictures.append(Stored(image.width, image.height, partial(_decode_at, data, image.offset)))
    return pictures


def _as_standard(data: bytes) -> bytes:
    """NBIS numbers a lossless file's Huffman table 0x10, which T.81 keeps for AC coefficients. Give it the id 0."""
    segments, position = dict[int, int](), 2
    for _ in range(_MAX_SEGMENTS):
        marker, length = divmod(int.from_bytes(data[position : position + 4]), 1 << 16)
        segments.setdefault(marker, position + 4)
        if marker == _SCAN or not 0xFFC0 <= marker < 0xFFFF:
            break
        position += 2 + length
    if not {_LOSSLESS_FRAME, _HUFFMAN_TABLE, _SCAN} <= segments.keys():
        return data
    depth, channels = fields_at(data, segments[_LOSSLESS_FRAME], "B4xB")
    table, (predictor,) = segments[_HUFFMAN_TABLE], fields_at(data, segments[_SCAN], "3xB")
    from_nbis = data[table] == _NBIS_TABLE
    # NBIS rounds predictors 5 and 6 otherwise than T.81 does, so libjpeg would give other pixels.
    if depth != 8 or (from_nbis and (channels > 1 or predictor in (5, 6))):
        raise ImageError(
            "This kind of lossless JPEG is not read: it is not of 8 bits, or NBIS wrote it in colour or with "
            "predictor 5 or 6. Decode it with its writer's tool, such as NBIS's djpegl, and save it as a grey PNG."
        )
    return data[:table] + b"\0" + data[table + 1 :] if from_nbis else data


def _decode_at(data: bytes, start: int, bits: int | None) -> Grey:
    return _decode(data[start:], opened(JpegImageFile, data[start:]), bits)


def _decode(data: bytes, image: Any, bits: int | None) -> Grey:
    if data.find(b"\xff\xd9", image.fp.tell()) < 0:
        raise Damage("its end marker is missing")
    with pillow_errors():
        image.load()
    values = np.asarray(image)
    # Where the data stop short of an end marker, libjpeg paints the rest mid-grey and reports nothing.
    if (values[-1] == 128).all() and not (values[0] == 128).all():
        raise Damage("its last rows are missing")
    turned = upright(image)
    return to_grey(values, bits) if turned is image and image.mode != "CMYK" else from_pil(turned, bits)
