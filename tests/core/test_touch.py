import itertools
import weakref

import cv2
import numpy as np
import pytest

from fpad_sdk import Decision, ImageError, Reason, Result, Sensor
from fpad_sdk.fingers.simulated_touch import simulate_touch
from fpad_sdk.fingers.touch import MAX_POSES
from fpad_sdk.scoring.touch import MAX_FRAMES, MAX_JUDGED, judge_touch
from fpad_sdk.simulator import simulate

READER = Sensor("virtual", 500)
EMPTY = np.full((320, 288), 235, np.uint8)


def lighter(pixels, share):
    return cv2.addWeighted(pixels, share, EMPTY, 1 - share, 0)


def in_one_buffer(frames):
    buffer = np.empty_like(frames[0])
    for frame in frames:
        buffer[:] = frame
        yield buffer
    buffer[:] = 0


def scripted(frames, score_of, reason_of=lambda index: None):
    """The result, and the indices that were judged, where the frame at an index gets `score_of(index)`."""
    judged = []

    def score(capture):
        judged.append(index := next(n for n, one in enumerate(frames) if np.array_equal(one, capture.pixels)))
        value, reason = score_of(index), reason_of(index)
        decision = Decision.NO_DECISION if reason else Decision.BONA_FIDE if value >= 0.5 else Decision.ATTACK
        return Result(decision=decision, score=value, threshold=0.5, reason=reason, sensor="virtual", model="")

    return judge_touch(in_one_buffer(frames), READER, score), judged


@pytest.mark.parametrize("count", [1, 5, 30, 100])
@pytest.mark.parametrize(
    "given", [list, np.stack, in_one_buffer, lambda frames: (cv2.imencode(".bmp", f)[1] for f in frames)]
)
def test_a_touch_has_the_result_of_a_well_pressed_frame(engine, live, spoof, count, given):
    for still, decision in ((live, Decision.BONA_FIDE), (spoof, Decision.ATTACK)):
        frames = simulate_touch(still, count)
        result = engine.score_touch(given(frames), "virtual")
        assert result.decision is decision
        assert 0.25 < (result.frame + 0.5) / count < 0.75
        assert result.score == engine.score(frames[result.frame], "virtual").score
        assert result.to_dict()["frame"] == result.frame


def test_the_threshold_applies(engine, live):
    assert engine.score_touch([live], "virtual", threshold=1).decision is Decision.ATTACK


@pytest.mark.parametrize("count", [30, 300])
def test_a_spoof_gains_nothing_from_any_frame_but_the_best(spoof, count):
    frames = simulate_touch(spoof, count)
    best = scripted(frames, lambda index: 0.9)[0].frame
    result, judged = scripted(frames, lambda index: 0.49 if index == best else 0.99)
    assert (result.decision, result.frame, judged) == (Decision.ATTACK, best, [best])


def test_the_steady_frames_are_preferred(live):
    moving = [np.roll(live, 4 * n, axis=1) for n in range(4)]
    frames = [*moving, lighter(moving[-1], 0.96), lighter(moving[-1], 0.95), *moving[:3]]
    assert scripted(frames, lambda index: 0.9)[0].frame in (4, 5)


@pytest.mark.parametrize("count", [10, 30, 100])
@pytest.mark.parametrize("seed", range(4))
def test_landing_and_lifting_frames_accuse_nobody(count, seed):
    frames = simulate_touch(simulate(seed, live=True, finger=seed), count, seed=seed, shift=2 * seed)
    result, judged = scripted(frames, lambda index: 0.9 if 0.25 < (index + 0.5) / count < 0.75 else 0.001)
    assert result.is_live
    assert min(judged) <= 0.3 * count and max(judged) >= 0.7 * count - 1


def test_a_pause_while_landing_accuses_nobody(live):
    frames = [lighter(np.roll(live, 3, axis=0), 0.5)] * 20 + [live] * 3
    assert scripted(frames, lambda index: 0.9 if index >= 20 else 0.001)[0].is_live


@pytest.mark.parametrize(("score", "passes"), [(0.4, True), (0.1, False)])
def test_only_a_clear_attack_in_the_same_print_fails_a_touch(live, score, passes):
    frames = simulate_touch(live)
    best = scripted(frames, lambda index: 0.9)[0].frame
    assert scripted(frames, lambda index: 0.9 if index == best else score)[0].is_live is passes


@pytest.mark.parametrize("share", [1, 0.85, 0.5, 0.2])
@pytest.mark.parametrize("shift", [0, 6])
@pytest.mark.parametrize(
    "plan",
    [
        pytest.param("live 0 30, spoof 0 30", id="with a lift"),
        pytest.param("live 0 15, spoof 15 30", id="without a lift"),
        pytest.param("live 0 30, live 0 30, live 0 30, spoof 8 13", id="briefly, after many presses"),
        pytest.param("live 0 14, spoof 14 17, live 17 30", id="in the middle"),
    ],
)
def test_a_spoof_beside_a_live_finger_fails_the_touch(live, spoof, plan, share, shift):
    touches = {"live": simulate_touch(live, shift=shift), "spoof": simulate_touch(lighter(spoof, share), shift=shift)}
    parts = [
        (kind, frame)
        for kind, *span in map(str.split, plan.split(","))
        for frame in touches[kind][slice(*map(int, span))]
    ]
    for kinds, frames in (zip(*parts, strict=True), zip(*parts[::-1], strict=True)):
        result, judged = scripted(frames, lambda index, kinds=kinds: 0.9 if kinds[index] == "live" else 0.45)
        assert (result.decision, kinds[result.frame]) == (Decision.ATTACK, "spoof")
        assert len(judged) <= MAX_JUDGED


def test_one_frame_of_each(engine, live, spoof):
    assert engine.score_touch([live, spoof], "virtual").frame == 1
    assert engine.score_touch([spoof, live], "virtual").decision is Decision.ATTACK


@pytest.mark.parametrize("place", range(3))
def test_in_a_short_touch_one_light_frame_of_another_print_counts(live, place):
    frames = [live, np.roll(live, 1, 0)]
    frames.insert(place, lighter(simulate(7, live=False, finger=7), 0.1))
    result, _ = scripted(frames, lambda index: 0.01 if index == place else 0.9)
    assert (result.decision, result.frame) == (Decision.ATTACK, place)


def test_another_print_without_a_decision_leaves_the_touch_without_one(live, spoof):
    frames = [live] * 5 + [lighter(spoof, 0.5)] * 5
    result, _ = scripted(frames, lambda index: 0.9, lambda index: Reason.UNFAMILIAR_CAPTURE if index >= 5 else None)
    assert (result.reason, result.frame) == (Reason.UNFAMILIAR_CAPTURE, 6)


def junk():
    stripes = np.broadcast_to(np.uint8(255) * (np.arange(288) // 4 % 2).astype(np.uint8), EMPTY.shape)
    return [np.random.default_rng(0).integers(0, 256, EMPTY.shape, np.uint8), stripes, stripes]


@pytest.mark.parametrize(
    "frames", [[], [EMPTY] * 50, simulate_touch(EMPTY, noise=6), junk(), [EMPTY[:1, :1]] * 2, [EMPTY[:9, :5]] * 2]
)
def test_a_touch_without_a_finger(engine, frames):
    result = engine.score_touch(frames, "virtual")
    assert (result.reason, result.frame, result.score) == (Reason.NO_FINGER, None, None)


def test_junk_frames_do_not_hide_the_finger(engine, live):
    result = engine.score_touch([*junk(), live, live], "virtual")
    assert (result.is_live, result.frame) == (True, 4)
    checks = np.uint8(255) * (np.indices(live.shape).sum(axis=0) % 2).astype(np.uint8)
    assert engine.score_touch([checks, live], "virtual").frame == 1


def test_empty_frames_are_not_judged():
    assert len(scripted(simulate_touch(EMPTY, 100), lambda index: None, lambda index: Reason.NO_FINGER)[1]) == 1


def test_few_frames_are_held(engine, live, spoof):
    class Frames(list):
        def __iter__(self):
            for index in range(300):
                frame = np.roll(live if index % 7 < 3 else spoof, index, axis=0)
                self.append(weakref.ref(frame))
                assert sum(one() is not None for one in self[:]) <= 3 * MAX_POSES + 2
                yield frame

    assert not engine.score_touch(Frames(), "virtual").is_live


def test_an_endless_touch_is_refused(engine, live):
    assert engine.score_touch([EMPTY] * (MAX_FRAMES - 1) + [live], "virtual").is_live
    with pytest.raises(ImageError, match="limit of 1,000 frames"):
        engine.score_touch(itertools.repeat(EMPTY), "virtual")
    with pytest.raises(ImageError, match="1,000 megapixels") as caught:
        engine.score_touch(itertools.repeat(np.zeros((4000, 5000), np.uint8)), "virtual")
    assert caught.value.index == 50


def test_a_bad_frame_is_named(engine, live):
    for bad, cause in ((b"damaged", "Not an image"), (live[:200], "288 x 200 pixels")):
        with pytest.raises(ImageError, match=f"Frame 2: .*{cause}") as caught:
            engine.score_touch([live, live, bad], "virtual")
        assert caught.value.index == 2


def test_one_capture_is_no_touch(engine, live):
    for capture in (live, live.tobytes(), "capture.png", None):
        with pytest.raises(ImageError, match="call `score`"):
            engine.score_touch(capture, "virtual")
