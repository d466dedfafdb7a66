"""An array of any depth and channels as 8-bit grey. What is ambiguous is refused, never stretched or clipped."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_bytes, check_pixels
from fpad_sdk.errors import ImageError

# Luma with red and blue weighed alike, because an array doesn't say whether it is RGB or BGR.
_COLOUR_WEIGHTS = np.array([[0.2065, 0.587, 0.2065]], np.float32)
_GREY_RAMP = np.arange(256, dtype=np.uint8).repeat(3).tobytes()
# Readers have up to 14 bits, so only a brighter value shows that all 16 are in use.
SURELY_16_BIT = 1 << 14
_FLOAT_SLACK = 1e-3
# Two grey levels at full opacity. A canvas stores premultiplied colours, which rounds its ink more where it is faint.
_INK_SLACK = 2 * 255


def to_grey(array: NDArray[Any], bits: int | None) -> Grey:
    """The picture in 0..255, perhaps as a view of `array`."""
    if type(array) is not np.ndarray:
        array = _plain(array)
    if array.ndim != 2:
        array = _channels_last(array)
    check_pixels(array.shape[1], array.shape[0])
    if array.dtype.kind not in "uif":
        raise ImageError(
            f"An array of dtype {array.dtype} holds no grey levels. Pass uint8, 16-bit integers or floats in 0..1."
        )
    check_bytes(array.nbytes)
    if array.ndim == 2:
        return _eight_bits(array, bits)
    channels = array.shape[2]
    if channels > 1 and array.dtype == np.uint8 and (bits or 8) >= 8:
        planes: Any = cv2.split(array)  # Many times as fast as NumPy's strided copies.
        colours, alpha = planes[: 3 if channels > 2 else 1], planes[-1]
    else:
        values = _eight_bits(array[..., : 3 if channels > 2 else 1], bits)
        colours, alpha = [values[..., plane] for plane in range(values.shape[2])], array[..., -1]
    pixels = _luma(colours)
    return _on_white(pixels, alpha, bits) if channels in (2, 4) else pixels


def with_palette(indices: Grey, palette: Grey, bits: int | None) -> Grey:
    """The grey picture of an 8-bit image with a palette. An index past the palette's end is black."""
    if palette.tobytes() == _GREY_RAMP:
        return to_grey(indices, bits)
    levels = np.zeros(256, np.uint8)
    levels[: len(palette)] = to_grey(palette[None], None)[0]
    return to_grey(np.asarray(cv2.LUT(indices, levels)), bits)


def _luma(colours: Sequence[Grey]) -> Grey:
    if all(np.array_equal(colours[0], other) for other in colours[1:]):  # Most colour captures are grey.
        return colours[0]
    return np.asarray(cv2.transform(cv2.merge(list(colours)), _COLOUR_WEIGHTS), np.uint8)


def _plain(array: NDArray[Any]) -> NDArray[Any]:
    if np.any(getattr(array, "mask", False)):
        raise ImageError("The array has masked pixels. Fill them with the ground's grey level: array.filled(255).")
    return np.asarray(array)


def _channels_last(array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim == 3 and 1 <= array.shape[2] <= 4:
        return array
    # Planes that differ may be a batch of captures as well as colours, so only equal ones are taken.
    if array.ndim == 3 and len(array) in (1, 3):
        check_pixels(array.shape[2], array.shape[1])
        if all(np.array_equal(array[0], plane) for plane in array[1:]):
            return array[0, :, :, None]
    cure = (
        "Reshape it, or pass a raw frame or an encoded file as bytes"
        if array.ndim < 2
        else "Move the channels last, or give several captures to `score_batch`"
    )
    raise ImageError(
        f"An array of shape {array.shape} is not one image: height x width, with 1 to 4 channels last if any. {cure}."
    )


def _on_white(pixels: Grey, alpha: NDArray[Any], bits: int | None) -> Grey:
    """The picture as it shows on white. An even alpha is padding, and clear white is the ground."""
    if alpha.min() == (top := alpha.max()) or pixels[alpha != top].min() == 255:
        return pixels
    opacity = _eight_bits(alpha, None if alpha.itemsize == 1 or top >= SURELY_16_BIT else bits)
    if _hides_a_picture(pixels, opacity):
        raise ImageError(
            "The image is partly transparent over a picture of its own, so its grey levels are ambiguous. Drop the "
            "alpha channel (the last one), or flatten it on white."
        )
    return ~np.asarray(cv2.multiply(~pixels, np.ascontiguousarray(opacity), scale=1 / 255), np.uint8)


def _hides_a_picture(pixels: Grey, opacity: Grey) -> bool:
    """Whether the colour varies where it is not opaque: a matcher that drops the alpha would see another print."""
    clear, partial = opacity == 0, (opacity > 0) & (opacity < 255)
    if clear.any() and np.ptp(pixels[clear]):
        return True
    ink, weights = pixels[partial].astype(np.int32), opacity[partial]
    return bool(ink.size and (abs(ink - ink[weights.argmax()]) * weights).max() > _INK_SLACK)


def _eight_bits(values: NDArray[Any], bits: int | None) -> Grey:
    if values.dtype == np.uint8 and (bits is None or bits >= 8):
        return values
    if values.dtype.kind == "f":
        return _from_floats(values)
    depth = _depth(values, bits)
    if depth >= 8:
        return np.asarray(values >> depth - 8, np.uint8)
    levels = np.linspace(0, 255, 1 << depth).round().astype(np.uint8)
    return np.asarray(levels[values], np.uint8)


def _from_floats(values: NDArray[Any]) -> Grey:
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise ImageError("The image holds NaN or infinite values. Pass the capture as the reader gave it.")
    if low < -_FLOAT_SLACK or high > 1 + _FLOAT_SLACK:
        raise ImageError(
            f"A float image must lie in 0..1, but this spans {low:g}..{high:g}. Divide it by its white level "
            "(255 for 8 bits), or pass it as uint8."
        )
    return np.asarray(np.rint(values.astype(np.float32) * 255), np.uint8)


def _depth(values: NDArray[Any], bits: int | None) -> int:
    low, high = int(values.min()), int(values.max())
    found = f"The {values.dtype.name} values span {low}..{high}"
    if low < 0 or high > 0xFFFF or values.dtype == np.int8:
        raise ImageError(f"{found}, but grey levels are unsigned and of at most 16 bits. Pass uint8 or uint16.")
    if bits is not None and high < 1 << bits:
        return bits
    if values.dtype == np.uint8:  # From a reader of fewer bits, and already spread over 0..255.
        return 8
    if bits is not None and bits > 8:
        raise ImageError(
            f"{found}, past the declared depth of {bits} bits. Correct `bits` in the Sensor (16 if the values "
            "were scaled up), or the byte order."
        )
    if high >= SURELY_16_BIT or not (values % np.uint16(257)).any():  # 257 times a byte: a dark picture, widened.
        return 16
    likely = max(8, high.bit_length() + high.bit_length() % 2)
    raise ImageError(
        f"{found}, so their depth is ambiguous: {likely} bits, or a dark picture in more. Declare the reader's "
        f"depth, as in Sensor(..., bits={likely}), or pass uint8."
    )
