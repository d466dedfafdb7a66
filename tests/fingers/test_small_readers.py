import numpy as np
import pytest

from fpad_plugins.extractors.spread import SpreadExtractor
from fpad_sdk import Hint, Reason, Sensor, SettingError
from fpad_sdk.capture.finger import find_finger
from fpad_sdk.capture.image import Capture
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.scoring.preparation import prepare
from junk import junk_frames
from slaps import ground_of, piece_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
sizes = pytest.mark.parametrize(("width", "height"), [(64, 48), (103, 52), (80, 80), (128, 128)])


def laptop(width, height, dpi=500):
    return Sensor("laptop", dpi, width=width, height=height)


def piece(pixels, width, height):
    return piece_of(Capture(pixels, 500), width, height, np.random.default_rng(0))


@pytest.fixture(scope="module")
def real_prints(real_data, engine):
    samples = [one for one in load_dataset(real_data) if one.live and one.split == "test"][::2]
    prints = [read_capture(one.path, engine.look_up(one.sensor).sensor).near(500) for one in samples]
    return prints + [
        read_capture(path, Sensor("other", 500)) for path in sorted(real_data.glob("other-readers/*/live/*.*"))[::2]
    ]


@sizes
def test_a_small_readers_frame_is_scored(engine, live, width, height):
    result = engine.score(piece(live, width, height).tobytes(), laptop(width, height))
    assert result.score is not None
    assert (result.reason, result.hints, len(result.fingers)) == (Reason.SENSOR_NOT_ONBOARDED, (), 1)


@pytest.mark.parametrize(("width", "height"), [(64, 48), (103, 52), (80, 80), (96, 96)])
def test_a_small_piece_from_a_large_reader_is_a_poor_capture(engine, live, width, height):
    small = piece(live, width, height)
    frames = [small, np.pad(small, 112, constant_values=ground_of(live))]
    for reader in ("virtual", "biometrika-fx2000", laptop(140, 140)):
        for frame in frames:
            result = engine.score(frame, reader)
            assert (result.reason, result.score) == (Reason.POOR_CAPTURE, None)
            assert Hint.TOO_LITTLE_AREA in result.hints


def test_a_large_readers_profile_judges_no_small_frame(engine, live):
    reader = Sensor("biometrika-fx2000", 569, width=80, height=80)
    assert engine.score(piece(live, 80, 80), reader).reason is Reason.POOR_CAPTURE


@pytest.mark.parametrize(("width", "height", "dpi"), [(63, 48, 500), (64, 47, 500), (192, 8, 500), (80, 80, 1000)])
def test_a_reader_that_is_too_small_is_told_so(engine, live, width, height, dpi):
    with pytest.raises(SettingError, match=f"too small: it declares {width} x {height}"):
        engine.score(piece(live, width, height), laptop(width, height, dpi))


def test_a_frame_smaller_than_a_patch_is_mirrored(live):
    frame = piece(live, 103, 52)
    prepared = prepare(Capture(frame, 500), 500, SpreadExtractor(size=96), sensor=laptop(103, 52))
    patch = prepared.patches.pixels[0]
    assert prepared.reason is None
    assert np.array_equal(patch[52:], patch[51:7:-1])
    assert any(np.array_equal(patch[:52], frame[:, left : left + 96]) for left in range(8))
    assert (prepared.patches.centres < (103, 52)).all()


@sizes
def test_small_junk_is_stopped(width, height):
    reasons = [find_finger(Capture(frame, 500)).reason for _, frame in junk_frames((height, width), seed=100)]
    assert np.mean([reason is None for reason in reasons]) <= 0.03


@sizes
def test_real_pieces_are_scored(real_prints, width, height):
    rng = np.random.default_rng(0)
    pieces = [Capture(piece_of(one, width, height, rng), one.dpi) for one in real_prints]
    assert np.mean([find_finger(one, laptop(width, height, one.dpi)).reason is None for one in pieces]) >= 0.9
