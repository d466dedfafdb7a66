import csv

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpad_sdk.capture.finger import find_finger
from fpad_sdk.capture.image import Capture
from fpad_sdk.result import Reason
from fpad_sdk.simulator import simulate
from junk import junk_frames
from wear import worn_copies

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# Dense text, a rare photograph and rings in a tiny oval can resemble ridges: docs/finger-check.md.
SOMETIMES_PASS = {"text", "photograph", "rings"}


def reason(pixels, dpi=500):
    return find_finger(Capture(np.ascontiguousarray(pixels), dpi).near(500)).reason


def in_pixels(finger, shape):
    rows, columns = (np.indices(shape) // finger.cell).astype(int)
    return np.pad(finger.mask, (0, 2))[rows, columns]


@pytest.mark.parametrize(("shape", "dpi"), [((372, 312), 569), ((500, 500), 500), ((160, 160), 500)])
def test_junk_is_stopped(shape, dpi):
    stopped = {name: reason(frame, dpi) is not None for name, frame in junk_frames(shape)}
    passed = [name for name in stopped if not stopped[name]]
    assert {name.split()[0] for name in passed} <= SOMETIMES_PASS
    assert len(passed) <= 0.02 * len(stopped), passed


@pytest.mark.parametrize("period", [3, 4, 6, 7.5, 9, 11, 14, 20])
def test_stripes_and_rings_at_the_ridge_period_are_no_finger(period):
    y, x = np.indices((320, 288))
    noise = np.random.default_rng(0).normal(0, 15, x.shape)
    distances = [x * np.cos(angle) + y * np.sin(angle) for angle in np.arange(0, np.pi, 0.26)]
    for distance in [*distances, x + 6 * np.sin(y / 30), np.hypot(x - 130, y - 150)]:
        frame = 128 + 70 * np.sin(2 * np.pi * distance / period) + noise
        assert reason(frame.clip(0, 255).astype(np.uint8)) is Reason.NO_FINGER


@pytest.mark.parametrize("finger", range(3))
def test_worn_prints_pass(finger):
    assert [name for name, frame in worn_copies(simulate(1, live=True, finger=finger)) if reason(frame)] == []


@pytest.mark.parametrize("dpi", [250, 363, 420, 500, 600, 1000])
def test_the_mask_covers_the_finger_and_not_the_platen(dpi):
    frame = np.pad(simulate(2, live=True), ((200, 30), (20, 300)), constant_values=228)
    touched = cv2.morphologyEx((frame < 150).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((15, 15)))
    frame[40:46, 400:406] = frame[100:104, 500:505] = 20
    frame = cv2.resize(frame, None, fx=dpi / 500, fy=dpi / 500, interpolation=cv2.INTER_AREA)
    touched = cv2.resize(touched, frame.shape[::-1], interpolation=cv2.INTER_NEAREST).astype(bool)
    finger = find_finger(Capture(frame, dpi))
    mask = in_pixels(finger, frame.shape)
    assert finger.reason is None
    assert (mask & touched).sum() / (mask | touched).sum() > 0.85
    assert not mask[: round(150 * dpi / 500)].any()


def test_a_light_touch_is_a_poor_capture():
    frame = np.full((320, 288), 235, np.uint8)
    frame[96:160, 96:176] = simulate(0, live=True)[64:128, 96:176]
    assert reason(frame) is Reason.POOR_CAPTURE


@given(st.integers(1, 130), st.integers(1, 130), st.floats(50, 4000), st.sampled_from([1, 2, 256]))
def test_any_small_frame_gets_an_answer(height, width, dpi, levels):
    pixels = np.random.default_rng(0).integers(0, levels, (height, width), np.uint8)
    pixels.flags.writeable = False
    finger = find_finger(Capture(pixels, dpi))
    assert finger.reason is not None
    assert finger.mask.dtype == bool
    assert finger.mask.flags.c_contiguous
    assert finger.mask.size > 0
    assert finger.cell > 0


@pytest.mark.parametrize("shape", [(1, 1), (1, 40_000), (40_000, 48), (48, 40_000), (64, 64), (80, 48)])
def test_odd_shapes_of_noise_are_stopped(shape):
    assert reason(np.random.default_rng(0).integers(0, 256, shape, np.uint8)) is not None


def test_a_finger_is_found_in_32_megapixels():
    assert reason(np.pad(simulate(0, live=True), ((5000, 336), (100, 5268)), constant_values=228)) is None


def test_real_live_prints_pass(real_data):
    with (real_data / "manifest.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["label"] == "live"]
    dpi = {"biometrika-fx2000": 569, "biometrika-hiscan-pro": 1000}
    captures = [(real_data / row["path"], dpi[row["sensor"]]) for row in rows if row["split"] == "test"]
    captures += [(path, 569 if "DB2" in path.parent.name else 500) for path in real_data.glob("FVC2002/*/*.png")]
    stopped = [path for path, dpi in captures if reason(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), dpi)]
    assert len(stopped) <= 0.01 * len(captures), stopped


def test_worn_real_prints_pass(real_data):
    prints = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(real_data.glob("FVC2002/*/*_1.png"))]
    stopped = [reason(frame) is not None for pixels in prints for _, frame in worn_copies(pixels)]
    assert np.mean(stopped) <= 0.03
