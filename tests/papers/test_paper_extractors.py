import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from attrs import evolve

from fpad_plugins.extractors import minutiae
from fpad_plugins.extractors.minutiae import MinutiaeExtractor, find_minutiae
from fpad_plugins.extractors.whole_image import WholeImageExtractor
from fpad_sdk._support import extras
from fpad_sdk.capture.finger import Finger
from fpad_sdk.capture.image import Capture
from fpad_sdk.errors import MissingExtraError
from fpad_sdk.fingers.survey import survey
from fpad_sdk.result import Reason
from fpad_sdk.scoring.preparation import prepare

needs_mindtct = pytest.mark.skipif(bool(extras.missing_modules("minutiae")), reason="nbis-py is not installed")


def ridges(x, y, degrees, shape=(256, 304), period=9, phase=0.0, forks=1):
    """Parallel ridges with one minutia at (x, y), whose extra ridge runs off at `degrees`, counter-clockwise."""
    rows, columns = np.indices(shape) + 0.5
    local = ((columns - x) - 1j * (rows - y)) * np.exp(-1j * np.radians(degrees))
    return (128 + 100 * np.cos(2 * np.pi * local.imag / period + forks * np.angle(local) + phase)).astype(np.uint8)


def everywhere(capture):
    return Finger(np.ones([-(-side // 16) for side in capture.pixels.shape], bool), 16, None)


def cut(capture, points=None, **settings):
    return prepare(capture, 500, MinutiaeExtractor(**settings), points, even_if_stopped=True).patches


@pytest.mark.parametrize("degrees", [0, 30, 100, 200, -70])
@pytest.mark.parametrize("reader", ["plain", "1000 dpi", "mirrored", "upside down"])
def test_a_hosts_minutia_ends_up_central_and_pointing_right(degrees, reader):
    zoom = 2 if reader == "1000 dpi" else 1
    x, y = 140 * zoom, 90 * zoom
    image = ridges(x + 0.5, y + 0.5, degrees, (256 * zoom, 304 * zoom), 9 * zoom)
    capture = {
        "mirrored": Capture(image[:, ::-1].copy(), 500, (-1, 1), (304, 0)),
        "upside down": Capture(image[::-1].copy(), 500, (1, -1), (0, 256)),
    }.get(reader, Capture(image, 500 * zoom))
    patches = cut(capture, [(x, y, degrees)])
    np.testing.assert_allclose(patches.centres, [(x + 0.5, y + 0.5)])
    assert np.abs(patches.pixels[0].astype(int) - ridges(48, 48, 0, (96, 96))).mean() < 3


@needs_mindtct
@pytest.mark.parametrize(("degrees", "zoom"), [(0, 1), (30, 1), (100, 2), (200, 1), (290, 1)])
@pytest.mark.parametrize("phase", [0, np.pi], ids=["bifurcation", "ending"])
def test_mindtct_follows_the_hosts_convention(degrees, zoom, phase):
    image = ridges(140 * zoom, 90 * zoom, degrees, (256 * zoom, 304 * zoom), 9 * zoom, phase)
    x, y, angle = find_minutiae(Capture(image, 500 * zoom))[0]
    assert np.hypot(x / zoom - 140, y / zoom - 90) < 3
    assert abs((np.degrees(angle) - degrees + 180) % 360 - 180) < 11.25  # MINDTCT's step


@needs_mindtct
@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (12, 400), (32, 32), (33, 400), (400, 33)])
def test_a_tiny_image_gives_no_patch_and_no_output(shape, capfd):
    capture = Capture(ridges(0, 0, 40, shape, forks=0), 500)
    assert MinutiaeExtractor().extract(capture, everywhere(capture)).pixels.shape == (0, 96, 96)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("points", [pytest.param(None, marks=needs_mindtct), [], [(-5, 9, 0), (1e30, 9, 0)]])
def test_no_minutiae_is_no_decision(points, monkeypatch):
    def passed(capture, *arguments, **options):
        found = survey(capture, *arguments, **options)
        return evolve(found, summary=evolve(found.summary, reason=None, is_single=True), finger=everywhere(capture))

    monkeypatch.setattr("fpad_sdk.scoring.preparation.survey", passed)
    prepared = prepare(Capture(ridges(0, 0, 0, forks=0), 500), 500, MinutiaeExtractor(), points)
    assert prepared.reason == Reason.POOR_CAPTURE


def test_the_first_minutiae_on_the_finger_are_used():
    capture = Capture(ridges(140, 90, 0), 500)
    finger = everywhere(capture)
    finger.mask[:, :8] = False
    points = np.array([(20, 100, 0), (303, 255, 1), (200, 50, 2), (210, 60, 3)], float)
    assert MinutiaeExtractor(count=2).extract(capture, finger, points).centres.tolist() == [[303, 255], [200, 50]]


def test_only_mindtct_needs_the_extra(monkeypatch):
    monkeypatch.setitem(extras.EXTRAS, "minutiae", ("not_installed",))
    monkeypatch.setattr(minutiae, "_mindtct", minutiae._mindtct.__wrapped__)
    capture = Capture(ridges(140, 90, 0), 500)
    assert len(cut(capture, [(140, 90, 0)]).pixels) == 1
    with pytest.raises(MissingExtraError, match="minutiae"):
        cut(capture)


@needs_mindtct
def test_threads_agree_on_real_captures(real_data):
    paths = sorted(real_data.glob("LivDet2011/Training/*/*/*.png"))[::50]
    captures = [Capture(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), 569) for path in paths]
    extractor = pickle.loads(pickle.dumps(MinutiaeExtractor(count=30)))

    def pixels(capture):
        return prepare(capture, 500, extractor).patches.pixels

    with ThreadPoolExecutor(4) as pool:
        for capture, patches in zip(captures, list(pool.map(pixels, captures)), strict=True):
            assert 10 < len(patches) <= 30
            np.testing.assert_array_equal(patches, pixels(capture))


def test_the_whole_image_is_one_patch():
    image = np.full((200, 400), 250, np.uint8)
    image[:, 208:] = 50
    capture = Capture(image, 500)
    finger = everywhere(capture)
    finger.mask[:, :13] = False
    whole = WholeImageExtractor(size=50).extract(capture, finger)
    assert whole.pixels.shape == (1, 50, 50)
    assert (whole.pixels[0, 0, 0], whole.pixels[0, 0, -1], whole.centres.tolist()) == (250, 50, [[200, 100]])
    cropped = WholeImageExtractor(crop=True).extract(capture, finger)
    assert (cropped.pixels.shape, cropped.pixels.max(), cropped.centres.tolist()) == ((1, 256, 256), 50, [[304, 100]])
