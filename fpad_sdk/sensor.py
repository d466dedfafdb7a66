"""A fingerprint reader's specification."""

import numbers
from typing import Any, get_args

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray

from fpad_sdk._support.checks import whole_number
from fpad_sdk.capture.limits import MAX_BYTES, check_pixels
from fpad_sdk.capture.packing import Packing, row_bytes, unpack_rows
from fpad_sdk.errors import ImageError, SettingError

MIN_DPI, MAX_DPI = 100, 5000
_MAX_ID = 100
_COUNTS = {"width": (1, 65535), "height": (1, 65535), "bits": (2, 16), "stride": (1, MAX_BYTES)}
_SWITCHES = ("inverted", "flip_horizontal", "flip_vertical", "simulated", "custom_unpack")


@frozen
class Sensor:
    """The facts about a reader. `Sensor("my-reader", dpi=500)` is a complete one.

    These apply to every capture, whatever holds it: `dpi`, in pixels per inch; `inverted`, for light ridges on
    a dark ground; the two flips; and `bits`, the depth of a pixel, which a 16-bit array or file can't tell.

    These describe raw frames: `width` and `height` in pixels (without a height, the frame's length gives
    it); `packing`; `stride`, the bytes from one row's start to the next; and `header_bytes` before the first
    row. `packing` is "uint16-le" or "uint16-be" for two bytes a pixel, "msb-first" or "lsb-first" for `bits`
    bits a pixel with no gaps, or "uint8". Left out, it is "uint8" up to 8 bits and "uint16-le" above.

    A small reader, of about 7 x 7 mm or less, must declare `width` and `height`, at least 64 x 48. From any other
    reader, so small a frame is a poor capture.

    For any other layout, subclass this and override `unpack`.
    """

    id: str
    dpi: float
    name: str = field(default="", kw_only=True)
    technology: str = field(default="", kw_only=True)
    width: int | None = field(default=None, kw_only=True)
    height: int | None = field(default=None, kw_only=True)
    bits: int | None = field(default=None, kw_only=True)
    packing: Packing | None = field(default=None, kw_only=True)
    stride: int | None = field(default=None, kw_only=True)
    header_bytes: int = field(default=0, kw_only=True)
    inverted: bool = field(default=False, kw_only=True)
    flip_horizontal: bool = field(default=False, kw_only=True)
    flip_vertical: bool = field(default=False, kw_only=True)
    simulated: bool = field(default=False, kw_only=True)
    # Set by itself. A model file keeps a subclass's facts without its code, and must not guess at its frames.
    custom_unpack: bool = field(default=False, kw_only=True, repr=False)

    def __attrs_post_init__(self) -> None:
        if not (isinstance(self.id, str) and self.id.isprintable() and 0 < len(self.id) <= _MAX_ID) or (
            self.id != self.id.strip()
        ):
            raise SettingError(
                f"A reader's id must be 1 to {_MAX_ID} printable characters with no space at either end, "
                f"such as 'acme-x1', not {self.id!r}."
            )
        real = isinstance(self.dpi, numbers.Real) and MIN_DPI <= self.dpi <= MAX_DPI
        self._require("dpi", real, f"from {MIN_DPI} to {MAX_DPI} pixels per inch (pixels per mm times 25.4)")
        # Plain numbers, because NumPy's can't be written as JSON.
        object.__setattr__(self, "dpi", float(self.dpi))
        for name, limits in _COUNTS.items():
            if getattr(self, name) is not None:
                self._store_as_int(name, *limits)
        self._store_as_int("header_bytes", 0, MAX_BYTES)
        for name in ("name", "technology"):
            self._require(name, isinstance(getattr(self, name), str), "text")
        for name in _SWITCHES:
            self._require(name, isinstance(getattr(self, name), bool), "True or False")
        self._check_layout()
        if type(self).unpack is not Sensor.unpack:
            object.__setattr__(self, "custom_unpack", True)

    def _require(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise SettingError(f"The reader '{self.id}': `{name}` must be {expected}, not {getattr(self, name)!r}.")

    def _store_as_int(self, name: str, low: int, high: int) -> None:
        try:
            object.__setattr__(self, name, whole_number(name, getattr(self, name), low, high))
        except SettingError as error:
            raise SettingError(f"The reader '{self.id}': {error}") from None

    def _check_layout(self) -> None:
        self._require("packing", self.packing in (None, *get_args(Packing)), f"one of {get_args(Packing)}")
        if self.packing in ("msb-first", "lsb-first"):
            self._require("bits", self.bits is not None, f"declared for the packing '{self.packing}'")
        if self.packing == "uint8":
            self._require("bits", (self.bits or 8) <= 8, "at most 8 for the packing 'uint8'")
        if self.stride is not None:
            self._require("width", self.width is not None, "declared beside `stride`")
            least = row_bytes(self.width or 0, self.bits, self.packing)
            self._require("stride", self.stride >= least, f"at least the {least} bytes that a row's pixels take")

    @property
    def frame_bytes(self) -> int | None:
        """The length of a raw frame, or None without a declared width and height."""
        if self.width is None or self.height is None:
            return None
        return self.header_bytes + self.height * (self.stride or row_bytes(self.width, self.bits, self.packing))

    def unpack(self, frame: bytes) -> NDArray[Any]:
        """A raw frame as height x width values of `bits` bits, before polarity and flips are applied.

        Raises `ImageError` for a frame of the wrong length, as an override should.

        Args:
            frame: The bytes that the reader sent, with any header.
        """
        if self.custom_unpack and type(self) is Sensor:
            raise ImageError(f"Raw frames of the reader '{self.id}' need its plugin. Install it, or pass an array.")
        if self.width is None:
            raise ImageError(
                f"The reader '{self.id}' declares no size for a raw frame (this has {len(frame)} bytes). "
                "Declare `width` and `height` in its Sensor, or pass a 2-D array."
            )
        stride = self.stride or row_bytes(self.width, self.bits, self.packing)
        height = self.height or max(1, (len(frame) - self.header_bytes) // stride)
        if len(frame) != self.header_bytes + height * stride:
            header = f"{self.header_bytes} bytes of header and " if self.header_bytes else ""
            expected = f"{self.frame_bytes} bytes ({self.width} x {height} pixels, {header}{stride} bytes a row)"
            raise ImageError(
                f"A raw frame of the reader '{self.id}' has "
                f"{expected if self.height else f'{header}whole rows of {stride} bytes'}, but this has {len(frame)} "
                "bytes. Check the transfer, or declare the true `width`, `height` and `stride` in its Sensor."
            )
        check_pixels(self.width, height)
        rows = np.frombuffer(frame, np.uint8, offset=self.header_bytes).reshape(height, stride)
        return unpack_rows(rows, self.width, self.bits, self.packing)

    def differences(self, other: Sensor) -> list[str]:
        """Where two specifications would show the network different pictures, as "dpi 500 against 569".

        A depth counts only if both declare one: declaring it is the cure for an ambiguous 16-bit capture.

        Args:
            other: The specification to compare with, such as the one that a model was trained for.
        """
        found = [f"dpi {self.dpi:g} against {other.dpi:g}"] if self.dpi != other.dpi else []
        for name in ("inverted", "flip_horizontal", "flip_vertical", "bits"):
            ours, theirs = getattr(self, name), getattr(other, name)
            if ours != theirs and None not in (ours, theirs):
                found.append(f"{name} {ours} against {theirs}")
        return found
