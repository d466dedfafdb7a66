"""Netpbm. A binary file is a sequence of pictures, with nothing to announce them."""

import io
import re
from functools import partial
from typing import Any

import numpy as np
from PIL.PpmImagePlugin import PpmImageFile

from fpad_sdk.capture.codecs.pillow import from_pil, pillow_errors
from fpad_sdk.capture.codecs.stored import Damage, Stored, part
from fpad_sdk.capture.grey import to_grey
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_count

_NEXT = re.compile(rb"\s*(?=P[1-6]\s)")


def images_in(data: bytes) -> list[Stored]:
    """Every picture of the file."""
    pictures: list[Stored] = []
    stream = io.BytesIO(data)
    while True:
        with pillow_errors():
            image = PpmImageFile(stream)
        codec, _, start, arguments = image.tile[0]
        maximum: Any = arguments[-1] if isinstance(arguments, tuple) and codec != "raw" else None
        depth = 2 if image.mode == "I" or (maximum or 0) > 255 else 1
        length = image.width * image.height * len(image.getbands()) * depth
        pictures.append(Stored(image.width, image.height, partial(_decode, data, image, maximum, depth, length)))
        check_count(len(pictures))
        if not (following := _NEXT.match(data, min(start + length, len(data)))):
            return pictures
        stream.seek(following.end())


def _decode(data: bytes, image: PpmImageFile, maximum: int | None, depth: int, length: int, bits: int | None) -> Grey:
    """A maximum other than 255 or 65535 states the depth."""
    codec, _, start, _ = image.tile[0]
    if codec == "ppm_plain" or image.mode == "1":
        return from_pil(image, bits if maximum in (255, 0xFFFF) else 16)
    # Pillow would scale these pixel by pixel in Python, and it forgives a short file if the host says so.
    values = np.frombuffer(part(data, start, length), f">u{depth}").reshape(image.height, image.width, -1)
    if maximum is None or maximum == 0xFFFF:
        return to_grey(values, bits)
    if values.max() > maximum:
        raise Damage(f"it has values past its own maximum of {maximum}")
    if maximum & maximum + 1 == 0:
        return to_grey(values, maximum.bit_length())
    return to_grey(values / np.float32(maximum), None)
