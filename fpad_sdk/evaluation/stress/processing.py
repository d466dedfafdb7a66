"""Image processing that drivers, hosts and attackers apply. The stress test and training's views share it."""

from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fpad_sdk.capture.image import Grey

HAS_WSQ = find_spec("_wsq") is not None
_LEVELS = np.arange(256, dtype=np.float32)


def as_grey(values: NDArray[Any]) -> Grey:
    return np.ascontiguousarray(values if values.dtype == np.uint8 else np.clip(values + 0.5, 0, 255), np.uint8)


def linear(pixels: Grey, gain: float, offset: float = 0) -> Grey:
    return as_grey(cv2.LUT(pixels, as_grey(_LEVELS * gain + offset)))


def gamma(pixels: Grey, exponent: float) -> Grey:
    return as_grey(cv2.LUT(pixels, as_grey(255 * (_LEVELS / 255) ** exponent)))


def stretched(pixels: Grey, clipped: float = 0.01) -> Grey:
    """Contrast stretched to the full range, with the share `clipped` saturated at each end."""
    low, high = np.quantile(pixels[::3, ::3], [clipped, 1 - clipped]).tolist()
    gain = 255 / max(high - low, 1)
    return linear(pixels, gain, -low * gain)


def faded(pixels: Grey, contrast: float) -> Grey:
    """The ridges at a share of their depth below the platen's grey."""
    return linear(pixels, contrast, float(np.quantile(pixels[::3, ::3], 0.97)) * (1 - contrast))


def quantised(pixels: Grey, bits: int) -> Grey:
    return linear(as_grey(pixels >> (8 - bits)), 255 / (2**bits - 1))


def equalised(pixels: Grey, clip_limit: float | None = None, tiles: int = 8) -> Grey:
    """Histogram equalisation: global, or CLAHE with a `clip_limit`."""
    if clip_limit is None:
        return as_grey(cv2.equalizeHist(pixels))
    return as_grey(cv2.createCLAHE(clip_limit, (tiles, tiles)).apply(pixels))


def blurred(pixels: NDArray[Any], sigma: float) -> NDArray[Any]:
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def sharpened(pixels: Grey, sigma: float, amount: float) -> Grey:
    """An unsharp mask."""
    return as_grey(cv2.addWeighted(pixels, 1 + amount, blurred(pixels, sigma), -amount, 0))


def denoised(pixels: Grey, strength: float, search: int = 11) -> Grey:
    """Non-local means."""
    return as_grey(cv2.fastNlMeansDenoising(pixels, None, strength, 5, search))


def morphed(pixels: Grey, operation: int, size: int, shape: int = cv2.MORPH_RECT) -> Grey:
    return as_grey(cv2.morphologyEx(pixels, operation, cv2.getStructuringElement(shape, (size, size))))


def noisy(pixels: Grey, sigma: float, rng: np.random.Generator) -> Grey:
    return as_grey(pixels + rng.standard_normal(pixels.shape, np.float32) * sigma)


def scaled(pixels: Grey, factor: float, method: int | None = None) -> Grey:
    size = [max(1, round(side * factor)) for side in pixels.shape[::-1]]
    usual = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    return as_grey(cv2.resize(pixels, size, interpolation=usual if method is None else method))


def resampled(pixels: Grey, factor: float, back: int = cv2.INTER_LINEAR) -> Grey:
    """Scaled by `factor`, and back to its size."""
    return as_grey(cv2.resize(scaled(pixels, factor), pixels.shape[::-1], interpolation=back))


def turned(pixels: Grey, degrees: float) -> Grey:
    height, width = pixels.shape
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    return as_grey(cv2.warpAffine(pixels, turn, (width, height), borderMode=cv2.BORDER_REPLICATE))


def through_jpeg(pixels: Grey, quality: int) -> Grey:
    return _through(".jpg", pixels, cv2.IMWRITE_JPEG_QUALITY, quality)


def through_jpeg_2000(pixels: Grey, ratio: float) -> Grey:
    if min(pixels.shape) < 32:  # The codec refuses an image smaller than its wavelet.
        return pixels
    return _through(".jp2", pixels, cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, round(1000 / ratio))


def through_wsq(pixels: Grey, ratio: int) -> Grey:
    """Needs `HAS_WSQ`. The codec may run in this process, since it reads only what it has just written."""
    import _wsq

    height, width = pixels.shape
    # The codec refuses small images.
    padded = np.pad(pixels, [(0, max(0, 100 - side)) for side in pixels.shape], "symmetric")
    data, columns, rows, _ = _wsq.decompress(_wsq.compress(padded.tobytes(), *padded.shape, ratio))
    return as_grey(np.frombuffer(data, np.uint8).reshape(rows, columns)[:height, :width])


def _through(suffix: str, pixels: Grey, *parameters: int) -> Grey:
    return np.asarray(cv2.imdecode(cv2.imencode(suffix, pixels, parameters)[1], cv2.IMREAD_GRAYSCALE), np.uint8)
