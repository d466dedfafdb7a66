"""The ridge check for small readers, whose frames show too few ridges to follow their flow."""

import cv2
import numpy as np
from attrs import frozen

from fpad_sdk.capture.image import Capture
from fpad_sdk.errors import SettingError
from fpad_sdk.sensor import Sensor

_DPI = 500
_SMALLEST_READER = (48, 64)
# Above this resolution, the smallest reader needs more pixels to show as many ridges.
_FINEST_DPI = 600
# In pixels at 500 dpi: a frame is small up to this area, or if it is a strip narrower than this.
_SMALL_AREA = 144 * 144
_NARROW = 80
_LEAST_SIDE = 32
_MOST_PIXELS = 1 << 17
_RIDGE_PERIOD, _BANDWIDTH = 9, 0.45
_MARGIN, _RIM = 12, 5


def is_small(width: float, height: float, dpi: float) -> bool:
    """Is a frame of this size at most about 7 x 7 mm, or under 4 mm one way?"""
    scale = _DPI / dpi
    return width * height * scale**2 <= _SMALL_AREA or min(width, height) * scale < _NARROW


def is_small_reader(sensor: Sensor) -> bool:
    """Does the reader declare a `width` and `height` that make its frames small?"""
    return sensor.width is not None and sensor.height is not None and is_small(sensor.width, sensor.height, sensor.dpi)


def check_reader_size(sensor: Sensor) -> None:
    """Raise `SettingError` for a reader whose declared frame is too small ever to be judged."""
    if sensor.width is None or sensor.height is None:
        return
    scale = max(1, sensor.dpi / _FINEST_DPI)
    short, long = round(_SMALLEST_READER[0] * scale), round(_SMALLEST_READER[1] * scale)
    if min(sensor.width, sensor.height) < short or max(sensor.width, sensor.height) < long:
        raise SettingError(
            f"The reader '{sensor.id}' is too small: it declares {sensor.width} x {sensor.height} pixels, and "
            f"{long} x {short} is the least that can be judged at {sensor.dpi:g} dpi. If it is a swipe reader, pass "
            "the assembled image and declare no `height`."
        )


def is_whole_small_frame(capture: Capture, sensor: Sensor | None) -> bool:
    """Is this all that a small reader gives, as against a small piece from a larger one?

    Args:
        sensor: Its reader. Without one, a frame of at least 64 x 48 pixels is taken to be whole.
    """
    short, long = sorted(capture.pixels.shape)
    if not is_small(long, short, capture.dpi):
        return False
    if sensor is None:
        return bool(short >= _SMALLEST_READER[0] and long >= _SMALLEST_READER[1])
    declared = (sensor.width or 0) * (sensor.height or 0) * (capture.dpi / sensor.dpi) ** 2
    return is_small_reader(sensor) and short * long >= 0.9 * declared


def is_small_print(capture: Capture, sensor: Sensor | None) -> bool:
    """Is this a small reader's whole frame, and does it show skin?"""
    ridges = ridge_texture(capture) if is_whole_small_frame(capture, sensor) else None
    return ridges is not None and ridges.is_skin()


def is_small_piece(capture: Capture, box: list[float]) -> bool:
    """Does the rectangle of this left, top, width and height hold ridges, too few for their flow to be followed?"""
    left, top, width, height = map(round, box)
    if not is_small(width, height, capture.dpi):
        return False
    ridges = ridge_texture(Capture(capture.pixels[top : top + height, left : left + width], capture.dpi))
    return ridges is not None and ridges.has_ridges()


@frozen(kw_only=True)
class RidgeTexture:
    """Statistics of a small frame's ridge band. Variations are median deviations, as shares of the median."""

    amplitude: float  # in grey levels
    band_share: float  # of the power, at periods of 0.25 to 0.85 mm
    noise: float  # the sensor noise's share of the amplitude
    frequency: float  # in cycles a pixel at 500 dpi
    coherence: float  # of the orientation within 0.85 mm
    rectilinearity: float  # 1 where all edges keep to one direction and its perpendicular
    frequency_variation: float
    amplitude_variation: float
    faintest: float  # the amplitude's lowest twentieth, as a share of its median

    def has_ridges(self) -> bool:
        """Is there an oriented wave of about a ridge's period, however poor?"""
        return self.amplitude > 3 and self.band_share > 0.4 and self.band_share + self.coherence > 0.85

    def is_skin(self) -> bool:
        """Are the ridges clear, and as irregular as a finger's? Stripes and rings are too even, noise too uneven."""
        return (
            self.amplitude > 11
            and self.noise < 0.19
            and 0.095 < self.frequency < 0.165
            and self.coherence > 0.35
            and self.rectilinearity < 0.84
            # Text and masonry keep to two directions without being coherent.
            and (self.rectilinearity < self.coherence - 0.15 or self.coherence > 0.88)
            and self.band_share - self.amplitude_variation / 2 > 0.42
            and self.band_share + self.faintest > 0.95
            and self.amplitude_variation > 0.042
            # Noise alone makes the period of a grating seem to wander.
            and max(0.026, 0.014 + self.noise / 8) < self.frequency_variation < 0.135
        )


def ridge_texture(capture: Capture) -> RidgeTexture | None:
    """Measure local amplitude, frequency and orientation by the monogenic signal (Felsberg and Sommer, 2001).

    Args:
        capture: A small frame. One under 32 pixels either way, a very long strip and a flat one give None.
    """
    capture = capture.near(_DPI)
    if min(capture.pixels.shape) < _LEAST_SIDE or capture.pixels.size > _MOST_PIXELS or not np.ptp(capture.pixels):
        return None
    grey = np.pad(capture.pixels, _MARGIN, "symmetric").astype(np.float32)
    bins = (np.fft.fftfreq(grey.shape[1]) + 1j * np.fft.fftfreq(grey.shape[0])[:, None]).astype(np.complex64)
    radius = np.maximum(abs(bins), 1e-6)
    frequencies = radius * (capture.dpi / _DPI)
    log_gabor = np.exp(-np.square(np.log(frequencies * _RIDGE_PERIOD)) / (2 * _BANDWIDTH**2))
    spectrum = np.fft.fft2(grey - grey.mean())
    power = np.square(abs(spectrum)) + 1e-3
    # White noise has an exponentially distributed power, whose median is ln 2 of its mean.
    noise_power = np.median(power[radius > 0.35]) / np.log(2)

    # The even and the odd (Riesz) response, and both again weighted by frequency.
    filters = np.array([np.ones_like(bins), 1j * bins / radius, radius, 1j * bins])
    inside = slice(_MARGIN + _RIM, -_MARGIN - _RIM)
    even, odd, even_rate, odd_rate = np.fft.ifft2(spectrum * log_gabor * filters)[:, inside, inside]
    energy = cv2.blur(even.real**2 + abs(odd) ** 2, (7, 7)) + 1e-3
    frequency = cv2.blur(even.real * even_rate.real + (odd * odd_rate.conj()).real, (7, 7)) / energy
    amplitude = np.sqrt(energy)
    firm = frequency[amplitude >= 0.9 * np.median(amplitude)]
    # Orientation in doubled-angle form.
    doubled = odd * odd
    weight = abs(doubled) + 1e-6
    local = np.hypot(cv2.blur(doubled.real.copy(), (17, 17)), cv2.blur(doubled.imag.copy(), (17, 17)))
    return RidgeTexture(
        amplitude=float(amplitude.mean()),
        band_share=float(power[(frequencies > 1 / 17) & (frequencies < 1 / 4.8)].sum())
        / float(power[frequencies > 1 / 30].sum()),
        noise=float(np.sqrt(noise_power * np.square(log_gabor).sum() / (power * np.square(log_gabor)).sum())),
        frequency=float(np.average(frequency, weights=energy)) * capture.dpi / _DPI,
        coherence=float(local.sum() / cv2.blur(weight, (17, 17)).sum()),
        rectilinearity=float(abs((doubled * doubled / weight).sum()) / weight.sum()),
        frequency_variation=float(np.median(abs(firm - np.median(firm))) / max(np.median(firm), 1e-6)),
        faintest=float(np.quantile(amplitude, 0.05) / np.median(amplitude)),
        amplitude_variation=float(np.median(abs(amplitude / np.median(amplitude) - 1))),
    )
