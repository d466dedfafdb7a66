import cv2
import numpy as np
import pytest

from fpad_sdk import Hint, Sensor
from fpad_sdk.capture.finger import find_finger
from fpad_sdk.capture.image import Capture
from fpad_sdk.capture.read import read_capture
from slaps import ground_of, paste

READER = Sensor("other", 500)


def middle_of(pixels):
    rows, columns = find_finger(Capture(pixels, 500)).mask.nonzero()
    return int(16 * rows.mean() + 8), int(16 * columns.mean() + 8)


def light_touch(pixels):
    row, column = middle_of(pixels)
    radius = min(75, int(0.25 * min(pixels.shape)))
    touched = cv2.circle(np.zeros_like(pixels), (column, row), radius, 1, -1)
    return np.where(touched, pixels, ground_of(pixels)).astype(np.uint8)


def pushed(pixels, axis, step):
    """The middle of the print on an edge of the frame."""
    middle = middle_of(pixels)[axis]
    shift = [0, 0]
    shift[1 - axis] = pixels.shape[axis] - middle if step > 0 else -middle
    move = np.array([[1, 0, shift[0]], [0, 1, shift[1]]], np.float64)
    return cv2.warpAffine(pixels, move, pixels.shape[::-1], borderValue=ground_of(pixels))


FAULTS = {
    "out of focus": (Hint.BLURRED, lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 2.2)),
    "pale": (Hint.TOO_FAINT, lambda pixels: (255 - 0.2 * (255 - pixels)).astype(np.uint8)),
    "flat": (Hint.TOO_FAINT, lambda pixels: (140 + 0.15 * pixels).astype(np.uint8)),
    "dim": (Hint.TOO_DARK, lambda pixels: (0.35 * pixels).astype(np.uint8)),
    "light touch": (Hint.TOO_LITTLE_AREA, light_touch),
    "left": (Hint.OFF_THE_EDGE, lambda pixels: pushed(pixels, 1, -1)),
    "right": (Hint.OFF_THE_EDGE, lambda pixels: pushed(pixels, 1, 1)),
    "high": (Hint.OFF_THE_EDGE, lambda pixels: pushed(pixels, 0, -1)),
    "low": (Hint.OFF_THE_EDGE, lambda pixels: pushed(pixels, 0, 1)),
}


@pytest.fixture(scope="module")
def clean(real_data):
    return [read_capture(path, READER).pixels for path in sorted(real_data.glob("other-readers/*/live/*.*"))]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_for_a_live_finger_and_a_spoof_alike(engine, live, spoof, fault):
    hint, degrade = FAULTS[fault]
    for pixels in (live, spoof):
        assert engine.score(pixels, "virtual").hints == ()
        assert hint in engine.score(degrade(pixels), "virtual").hints


def test_hints_do_not_follow_the_decision(engine, live):
    touch = light_touch(live)
    results = [engine.score(touch, "virtual", threshold=threshold) for threshold in (1e-20, 1)]
    assert {result.hints for result in (*results, engine.score(touch, READER))} == {(Hint.TOO_LITTLE_AREA,)}


def test_a_slap_has_the_hints_of_all_its_fingers(engine, live):
    frame, _ = paste([live, light_touch(live), FAULTS["out of focus"][1](live)], ground=ground_of(live))
    assert engine.score(frame, "virtual").hints == (Hint.BLURRED, Hint.TOO_LITTLE_AREA)


def test_an_empty_platen_gets_none(engine):
    assert engine.score(np.full((320, 288), 240, np.uint8), "virtual").hints == ()


def test_clean_real_captures_seldom_get_one(engine, clean):
    hints = [engine.score(pixels, READER).hints for pixels in clean]
    assert np.mean([bool(one) for one in hints]) <= 0.02


@pytest.mark.parametrize("fault", FAULTS)
def test_degraded_real_captures_get_theirs(engine, clean, fault):
    hint, degrade = FAULTS[fault]
    assert np.mean([hint in engine.score(degrade(pixels), READER).hints for pixels in clean[::4]]) >= 0.9


def test_wet_real_captures_are_too_dark(engine, real_data):
    paths = sorted(real_data.glob("other-readers/uareu4000/live/*.*"))[::2]
    wet = [cv2.erode(read_capture(path, READER).pixels, np.ones((5, 5), np.uint8)) for path in paths]
    assert np.mean([Hint.TOO_DARK in engine.score(pixels, READER).hints for pixels in wet]) >= 0.8
