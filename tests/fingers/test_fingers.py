"""Frames with several fingers."""

import cv2
import numpy as np
import pytest
from attrs import frozen

from fpad_plugins.extractors.spread import SpreadExtractor
from fpad_sdk import BackendError, Decision, Reason, Sensor
from fpad_sdk.capture.image import Capture, windows_at
from fpad_sdk.capture.read import read_all, read_capture
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.fingers.slaps import split_fingers
from fpad_sdk.fingers.survey import survey
from fpad_sdk.patches import Patches
from fpad_sdk.scoring.fusion import judge
from fpad_sdk.scoring.preparation import prepare
from fpad_sdk.simulator import simulate
from junk import junk_frames
from slaps import beside, faded, ground_of, paste, trimmed
from wear import worn_copies

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

HAND = [150, 0, 30, 210]
LAYOUTS = {
    "apart": {},
    "no gaps": {"gap": 0},
    "on white": {"ground": 255, "shape": (1500, 1600), "drops": HAND},
    "two rows": {"columns": 2},
    "tilted": {"degrees": 30, "drops": HAND},
}


@pytest.fixture(scope="module")
def prints():
    return [simulate(910 + index, live=True, finger=910 + index) for index in range(4)]


def slap(prints, **layout):
    return paste(prints, **{"ground": ground_of(prints[0]), **layout})


def prepared(pixels, dpi=500):
    return prepare(Capture(np.ascontiguousarray(pixels), dpi), 500, SpreadExtractor())


def count(pixels):
    return len(prepared(pixels).fingers)


def is_plain(pixels, dpi=500):
    return survey(Capture(pixels, dpi), None).summary.is_single


def inside(box, point):
    return box.x <= point[0] <= box.x + box.width and box.y <= point[1] <= box.y + box.height


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_finger_gets_a_box(engine, prints, layout):
    frame, centres = slap(prints, **LAYOUTS[layout])
    boxes = [finger.box for finger in engine.score(frame, "virtual").fingers]
    holds = np.array([[inside(box, centre) for centre in centres] for box in boxes])
    assert holds.sum(axis=0).tolist() == holds.sum(axis=1).tolist() == [1] * 4
    assert boxes == sorted(boxes, key=lambda box: box.x + box.width / 2)


@pytest.mark.parametrize("place", range(4))
def test_one_spoof_in_four_is_an_attack_on_that_finger(engine, live, spoof, place):
    frame, _ = slap([spoof if index == place else live for index in range(4)], gap=32)
    result = engine.score(frame, "virtual")
    assert result.decision is Decision.ATTACK
    assert [finger.is_live for finger in result.fingers] == [index != place for index in range(4)]
    assert result.score == result.fingers[place].score
    assert engine.score_batch([frame], "virtual") == [result]


def test_four_live_fingers_pass(engine, live):
    result = engine.score(slap([live] * 4, gap=32)[0], "virtual")
    assert result.is_live
    assert len(result.patches) == 4 * len(engine.score(live, "virtual").patches)


@pytest.mark.parametrize("fingers", [2, 3, 4])
@pytest.mark.parametrize("gap", [0, -12])
def test_touching_fingers_are_told_apart(prints, fingers, gap):
    assert count(slap([trimmed(one) for one in prints[:fingers]], gap=gap)[0]) == fingers


@pytest.mark.parametrize("gain", [0.3, 0.12])
def test_a_faint_finger_beside_firm_ones_has_its_own_contrast(prints, gain):
    ground = ground_of(prints[1])
    faint = (ground - gain * (ground - prints[1].astype(float))).astype(np.uint8)
    frame, centres = slap([prints[0], faint, *prints[2:]], gap=0)
    found = prepared(frame)
    assert [one.reason for one in found.fingers] == [None] * 4
    assert (abs(found.patches.centres[found.fingers[1].rows] - centres[1]) < 144).all()


@pytest.mark.parametrize("kind", ["smudge", "blot", "noise", "touch"])
def test_a_doubtful_region_keeps_the_frame_from_passing(engine, live, kind):
    ground = np.full_like(live, ground_of(live))
    oval = cv2.ellipse(np.zeros_like(live), (144, 160), (100, 130), 0, 0, 360, 1, -1) > 0
    touch = np.pad(np.ones((80, 80), bool), ((120, 120), (104, 104)))
    doubtful = {
        "smudge": cv2.GaussianBlur(live, (0, 0), 8),
        "blot": np.where(oval, 20, ground),
        "noise": np.where(oval, np.random.default_rng(0).integers(0, 256, live.shape, np.uint8), ground),
        "touch": np.where(touch, live, ground),
    }[kind]
    result = engine.score(slap([live, doubtful, live, live], gap=32)[0], "virtual")
    assert (result.decision, result.reason) == (Decision.NO_DECISION, Reason.POOR_CAPTURE)
    assert [finger.reason for finger in result.fingers] == [None, Reason.POOR_CAPTURE, None, None]


@pytest.mark.parametrize("kind", ["piece beside", "ridgeless below", "very faint"])
def test_a_print_that_is_no_finger_of_its_own_is_still_judged_by_itself(engine, live, spoof, kind):
    ground = ground_of(live)
    oval = cv2.ellipse(np.zeros((200, 150), np.uint8), (75, 100), (70, 95), 0, 0, 360, 1, -1) > 0
    grain = cv2.resize(np.random.default_rng(0).integers(0, 256, (50, 38), np.uint8), oval.shape[::-1])
    other, layout = {
        "piece beside": (spoof[115:205, 100:190], {"gap": 40, "drops": [0, 112]}),
        "ridgeless below": (np.where(oval, grain, ground).astype(np.uint8), {"gap": 8, "columns": 1}),
        "very faint": ((ground - 0.06 * (ground - spoof.astype(float))).round().astype(np.uint8), {"gap": 64}),
    }[kind]
    frame, centres = slap([trimmed(live), other], shape=(720, 720), **layout)
    result = engine.score(frame, "virtual")
    places = np.array([(patch.x, patch.y) for patch in result.patches])
    on_other = (abs(places - centres[1]) < np.array(other.shape[::-1]) / 2).all(axis=1)
    assert result.reason is Reason.POOR_CAPTURE or on_other.sum() == len(engine.score(live, "virtual").patches)


@pytest.mark.parametrize("degrees", range(0, 360, 45))
@pytest.mark.parametrize("gap", [20, 70])
@pytest.mark.parametrize("kind", ["5 mm", "6 mm", "faint"])
def test_a_spoof_beside_a_live_finger_never_passes(engine, live, spoof, kind, gap, degrees):
    ground = ground_of(live)
    other = {"5 mm": spoof[110:208, 95:193], "6 mm": spoof[100:218, 85:203], "faint": faded(spoof, 0.15, ground)}[kind]
    frame = beside(Capture(live, 500), other, gap, degrees, ground)
    assert not is_plain(frame)
    assert not engine.score(frame, "virtual").is_live


@pytest.mark.parametrize("degrees", range(0, 360, 45))
def test_a_piece_that_touches_a_finger_is_cut_off(live, spoof, degrees):
    frame = beside(Capture(live, 500), spoof[110:208, 95:193], 0, degrees, ground_of(live))
    assert [len(one.segments) for one in split_fingers(Capture(frame, 500), lambda _: None)] == [2]


@pytest.mark.parametrize("kind", ["blot", "very faint", "overlapping"])
def test_a_second_finger_is_never_plainly_one_print(engine, live, spoof, kind):
    ground = ground_of(live)
    blot = cv2.ellipse(np.full_like(live, ground), (144, 160), (100, 130), 0, 0, 360, 20, -1)
    other, gap = {"blot": (blot, 20), "very faint": (faded(spoof, 0.08, ground), 20), "overlapping": (spoof, -90)}[kind]
    frame, _ = slap([live, other], gap=gap)
    assert is_plain(live)
    assert not is_plain(frame)
    assert not engine.score(frame, "virtual").is_live


@pytest.mark.parametrize(("kind", "degrees"), [("residue", 0), ("speck", 180)])
def test_dirt_leaves_a_finger_whole(live, kind, degrees):
    ground = ground_of(live)
    dirt = {"residue": faded(live[110:200, 90:180], 0.05, ground), "speck": live[140:180, 120:160]}[kind]
    found = prepared(beside(Capture(live, 500), dirt, 60, degrees, ground))
    assert [(one.reason, one.segments) for one in found.fingers] == [(None, ())]


def test_each_region_is_checked_once_and_the_segments_are_disjoint(prints):
    checked = []
    found = split_fingers(Capture(slap([trimmed(one) for one in prints], gap=-12)[0], 500), checked.append)
    assert len(checked) == len(found) == 4
    assert np.sum([one.segments[0] for one in found], axis=0).max() == 1


@pytest.mark.parametrize("shape", [(1, 1), (15, 900), (16, 16), (900, 33), (400, 400), (700, 1100)])
def test_any_frame_is_split_without_error(shape):
    rng = np.random.default_rng(0)
    for blotch in (20, 50, 120):
        coarse = rng.random(np.array(shape) // blotch + 1, np.float32)
        frame = np.where(cv2.resize(coarse, shape[::-1]) > 0.55, rng.integers(0, 256, shape, np.uint8), 255)
        for one in split_fingers(Capture(frame, 500), lambda _: None):
            assert all(part.any() and part.shape == (shape[0] // 16, shape[1] // 16) for part in one.segments)


def test_an_attack_outweighs_a_finger_without_a_decision(engine, live, spoof):
    result = engine.score(slap([cv2.GaussianBlur(live, (0, 0), 8), spoof, live])[0], "virtual")
    assert (result.decision, result.reason) == (Decision.ATTACK, None)
    assert [finger.decision for finger in result.fingers] == list(reversed(Decision))


@pytest.mark.parametrize("fingers", [1, 2, 4])
def test_a_phalanx_is_part_of_its_finger_and_is_judged(engine, live, spoof, fingers):
    def with_phalanx(phalanx):
        return np.vstack([live, np.full((80, live.shape[1]), ground_of(live), np.uint8), phalanx[176:]])

    frame, _ = slap([with_phalanx(spoof), *[with_phalanx(live)] * (fingers - 1)], gap=32)
    result = engine.score(frame, "virtual")
    assert len(result.fingers) == fingers
    assert not result.fingers[0].is_live
    assert not result.is_live
    assert all(finger.box.y + finger.box.height <= len(live) for finger in result.fingers)
    assert any(patch.y > len(live) for patch in result.patches)


def test_boxes_are_in_the_callers_pixels(engine, prints):
    frame, centres = slap(prints, drops=HAND)
    reader = Sensor("mirror", 1000, flip_horizontal=True, flip_vertical=True)
    result = engine.score(cv2.resize(frame, None, fx=2, fy=2), reader)
    assert [inside(one.box, centre) for one, centre in zip(result.fingers, 2 * centres, strict=True)] == [True] * 4


def test_one_finger_stays_one_under_wear_and_creases(prints):
    padded = np.pad(prints[0], 120, constant_values=ground_of(prints[0]))
    frames = [frame for _, frame in worn_copies(padded)]
    for ends in (((0, 270), (528, 290)), ((250, 0), (280, 560)), ((0, 0), (528, 560))):
        frames += [cv2.line(padded.copy(), *ends, ground_of(padded), thickness) for thickness in (8, 24)]
    for frame in frames:
        assert split_fingers(Capture(frame, 500), lambda _: None) == []


def test_junk_in_a_slaps_frame_is_stopped():
    found = [prepared(frame) for _, frame in list(junk_frames((480, 720)))[::4]]
    assert np.mean([not (one.reason or any(finger.reason for finger in one.fingers)) for one in found]) <= 0.02


def test_more_fingers_than_hands_have_never_pass(engine, live):
    result = engine.score(np.tile(live, (1, 20)), "virtual")
    assert (result.reason, result.score) == (Reason.POOR_CAPTURE, None)


def test_an_extractor_that_ignores_the_mask_judges_no_finger_by_another(live):
    @frozen
    class FirstFingerOnly:
        size = 48

        def extract(self, capture, finger, minutiae=None):
            return Patches(windows_at(capture.pixels, [136], [120], 48), np.array([[144.0, 160.0]]))

    prepared = prepare(Capture(slap([live, live])[0], 500), 500, FirstFingerOnly())
    assert [finger.reason for finger in prepared.fingers] == [None, Reason.POOR_CAPTURE]


def test_missing_logits_are_an_error(engine, live):
    route = engine._route("virtual")
    prepared = route.prepare(slap([live, live])[0])
    with pytest.raises(BackendError):
        judge(route.rule, prepared, route.backend.run(prepared.patches.pixels)[:-1], None)


@pytest.mark.parametrize(
    ("name", "expected"), [("type-4-14-slaps.an2", [2, 4, 4]), ("type-14-amp-nqm-utf8.an2", [2, 3, 4])]
)
def test_real_slaps(real_data, name, expected):
    found = [
        prepared(capture.pixels).fingers for capture in read_all(real_data / "formats" / name, Sensor("card", 500))
    ]
    assert sorted(map(len, found)) == expected
    assert not any(one.reason for fingers in found for one in fingers)


def test_real_single_captures_are_one_finger(real_data, engine):
    samples = [one for one in load_dataset(real_data) if one.split == "test"]
    captures = [read_capture(one.path, engine.look_up(one.sensor).sensor) for one in samples]
    captures += [read_capture(path, Sensor("other", 500)) for path in real_data.glob("other-readers/*/*/*.*")]
    assert max(len(prepared(one.pixels, one.dpi).fingers) for one in captures) == 1
    live = [one for one, sample in zip(captures, samples, strict=False) if sample.live] + captures[len(samples) :]
    assert np.mean([is_plain(one.pixels, one.dpi) for one in live]) >= 0.98
