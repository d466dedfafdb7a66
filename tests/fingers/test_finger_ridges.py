import cv2
import numpy as np
import pytest

from fpad_sdk.capture.finger import find_finger
from fpad_sdk.capture.image import Capture
from fpad_sdk.capture.ridges import ridge_period
from fpad_sdk.simulator import simulate


def period_of(pixels, dpi):
    capture = Capture(pixels, dpi)
    return ridge_period(capture, find_finger(capture))


@pytest.mark.parametrize("period", [4.5, 7, 9.3, 13, 20])
def test_a_known_period_is_measured(period):
    y, x = np.indices((400, 360))
    rings = 128 + 90 * np.sin(2 * np.pi * np.hypot(x - 170, y + 60) / period)
    assert period_of(rings.astype(np.uint8), 500) == pytest.approx(period, rel=0.03)


@pytest.mark.parametrize("true_dpi", [250, 500, 1000])
@pytest.mark.parametrize("error", [0.5, 1, 2])
def test_the_declared_dpi_does_not_matter(true_dpi, error):
    pixels = simulate(0, live=True)
    zoom = true_dpi / 500
    resized = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    assert period_of(resized, true_dpi * error) == pytest.approx(zoom * period_of(pixels, 500), rel=0.05)


@pytest.mark.parametrize("shape", [(1, 1), (30, 500), (300, 300)])
@pytest.mark.parametrize("levels", [1, 256])
def test_without_ridges_there_is_no_period(shape, levels):
    assert period_of(np.random.default_rng(0).integers(0, levels, shape, np.uint8), 500) is None
