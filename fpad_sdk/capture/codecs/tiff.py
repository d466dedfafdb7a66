"""TIFF. Compressed pages are decoded in another process, since libtiff prints its complaints."""

import struct
from functools import partial
from typing import Any, Literal

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import TiffImageFile

from fpad_sdk.capture.codecs.pillow import from_pil, grey_by_tags, opened, pillow_errors, values_of
from fpad_sdk.capture.codecs.stored import Damage, Stored, as_damage, fields_at, part
from fpad_sdk.capture.grey import to_grey
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_count

_BIG_TIFF = 43
_TYPE_BYTES = {3: 2, 4: 4, 5: 8, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}  # Others take one.
_SUBFILE_TYPE, _THUMBNAIL_OR_MASK = 254, 0b101
_SAMPLES_PER_PIXEL, _MAX_SAMPLES = 277, 4
_MAX_TAGS = 1000


def images_in(data: bytes) -> list[Stored]:
    """Every page of the file, but for thumbnails and masks."""
    count = _count_pages(data)
    image, pages = opened(TiffImageFile, data), []
    for page in range(count):
        with pillow_errors():
            image.seek(page)
            if image.tag_v2.get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
                continue
        pages.append(Stored(image.width, image.height, partial(_decode, data, image, page)))
    if not pages:
        raise Damage("it holds only thumbnails")
    return pages


def _count_pages(data: bytes) -> int:
    """Checks that each directory is whole. Where one is not, Pillow warns and carries on with half of the tags."""
    endian: Literal["little", "big"] = "little" if data.startswith(b"II") else "big"
    order = "<" if endian == "little" else ">"
    layouts = ("Q", "Q", "HHQ8s") if _BIG_TIFF in data[2:4] else ("I", "H", "HHI4s")
    offset, count, entry = (order + layout for layout in layouts)
    directories, position = set[int](), struct.calcsize(offset)
    while (directory := fields_at(data, position, offset)[0]) and directory not in directories:
        directories.add(directory)
        check_count(len(directories))
        first, (tags,) = directory + struct.calcsize(count), fields_at(data, directory, count)
        if tags > _MAX_TAGS:
            raise Damage("its list of tags is broken")
        entries = part(data, first, tags * struct.calcsize(entry))
        position = first + len(entries)
        for tag, kind, values, field in struct.iter_unpack(entry, entries):
            length = values * _TYPE_BYTES.get(kind, 1)
            if length > len(field) and struct.unpack(offset, field)[0] + length > len(data):
                raise Damage(f"its tag {tag} lies past its end")
            if tag == _SAMPLES_PER_PIXEL and (values != 1 or int.from_bytes(field[:length], endian) > _MAX_SAMPLES):
                raise Damage(f"it has more than {_MAX_SAMPLES} channels")
    return len(directories)


def _decode(data: bytes, image: Any, page: int, bits: int | None) -> Grey:
    if image.is_animated:  # A page that failed to load must not spoil the next.
        image = opened(TiffImageFile, data)
    with pillow_errors():
        image.seek(page)
    if not image.use_load_libtiff:
        # Pillow leaves black whatever no strip covers.
        if sum((x1 - x0) * (y1 - y0) for _, (x0, y0, x1, y1), *_ in image.tile) < image.width * image.height:
            raise Damage("some of its rows are missing")
        return from_pil(image, bits)
    from fpad_sdk.capture.codecs.isolation import decode_in_worker

    with as_damage(ValueError):
        size, pixels = decode_in_worker("TIFF", data, image.width * image.height, page)
    if image.mode == "L":
        return to_grey(np.frombuffer(pixels, np.uint8).reshape(size[::-1]), bits)
    with pillow_errors():
        decoded = Image.frombytes(image.mode, size, pixels)
        if image.mode in ("P", "PA"):
            decoded.putpalette(image.palette)
    return grey_by_tags(values_of(decoded), image.tag_v2, bits)
