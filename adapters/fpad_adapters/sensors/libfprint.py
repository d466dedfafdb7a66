"""Images from libfprint, each of which brings its own size and resolution."""

from enum import IntFlag
from numbers import Integral

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from fpad_sdk.errors import ImageError, SettingError
from fpad_sdk.sensor import Sensor

LIBFPRINT = Sensor("libfprint", 500, name="Any reader driven by libfprint")
_MM_PER_INCH = 25.4


class Flags(IntFlag):
    """What a driver tells libfprint about its frames."""

    V_FLIPPED = 1
    H_FLIPPED = 2
    COLORS_INVERTED = 4
    PARTIAL = 8


def from_libfprint(
    data: bytes | bytearray | memoryview,
    width: int,
    height: int,
    ppmm: float = 0.0,
    flags: int = 0,
    sensor: Sensor = LIBFPRINT,
) -> tuple[NDArray[np.uint8], Sensor]:
    """An `FpImage`'s fields as the two arguments of `PadEngine.score`.

    Args:
        flags: The driver's `Flags`. They change no pixel: libfprint has flipped and inverted the image by them before
            a host sees it (fp-image.c), and doing so again would give light ridges on a dark ground.
    """
    if not isinstance(flags, Integral) or not 0 <= flags <= sum(Flags):
        raise SettingError(f"libfprint's `flags` must be a sum of 1, 2, 4 and 8, not {flags!r}.")
    if not isinstance(data, bytes | bytearray | memoryview):
        raise ImageError(f"A libfprint image's `data` must be bytes, not {type(data).__name__}.")
    frame = Sensor(sensor.id, round(ppmm * _MM_PER_INCH, 0) if ppmm else sensor.dpi, width=width, height=height)
    return frame.unpack(bytes(data)), evolve(sensor, dpi=frame.dpi)
