import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from attrs import evolve
from PIL import Image

from fpad_plugins.backends.onnx_runtime import OnnxRuntimeBackend
from fpad_sdk import (
    BackendError,
    Decision,
    ImageError,
    ModelError,
    PadEngine,
    Reason,
    Sensor,
    SettingError,
    UnknownSensorError,
)
from fpad_sdk.model.file import load_model, save_model
from fpad_sdk.model.schema import Calibration, Gate
from fpad_sdk.simulator import simulate


@pytest.fixture(scope="module")
def captures():
    return [simulate(seed, live=seed % 2 == 0, finger=800 + seed) for seed in range(12)]


def changed_starter(path, **changes):
    model = load_model()
    save_model(evolve(model, readers=(evolve(model.reader("virtual"), **changes),)), path)
    return path


def test_tells_simulated_live_from_spoof(engine, live, spoof):
    good, bad = engine.score(live, "virtual"), engine.score(spoof, "virtual")
    assert (good.decision, good.is_live, good.reason, good.threshold) == (Decision.BONA_FIDE, True, None, 0.5)
    assert (bad.decision, bad.is_live, bad.reason) == (Decision.ATTACK, False, None)
    assert 0 < bad.score < 0.5 < good.score < 1


def test_neither_a_result_nor_a_decision_has_a_truth_value(engine, spoof):
    result = engine.score(spoof, "virtual")
    for value in (result, result.decision):
        with pytest.raises(TypeError, match="is_live"):
            bool(value)


def test_patches_are_bounded_and_spread_over_the_finger(engine, live):
    frame = np.pad(live, ((300, 50), (400, 20)), mode="edge")
    patches = engine.score(frame, "virtual").patches
    xs, ys = [patch.x for patch in patches], [patch.y for patch in patches]
    assert 8 <= len(patches) <= 24
    assert 400 < min(xs) < max(xs) - 80 < max(xs) < 400 + live.shape[1]
    assert 300 < min(ys) < max(ys) - 100 < max(ys) < 300 + live.shape[0]


def test_patches_are_in_the_callers_pixels_whatever_the_dpi_and_flips(live, tmp_path):
    model = load_model()
    save_model(evolve(model, pipelines=tuple(evolve(one, dpi=500) for one in model.pipelines)), tmp_path / "m.fpad")
    engine = PadEngine(tmp_path / "m.fpad")
    plain = engine.score(live, Sensor("plain", 500))
    doubled = live.repeat(2, 0).repeat(2, 1)[:, ::-1]
    other = engine.score(doubled, Sensor("other", 1000, flip_horizontal=True))
    assert other.score == plain.score
    assert [(p.x, p.y) for p in other.patches] == [(doubled.shape[1] - 2 * p.x, 2 * p.y) for p in plain.patches]


def test_a_reader_that_was_not_onboarded_gets_a_score_and_no_decision(engine, live):
    result = engine.score(live, "generic-500dpi", threshold=1e-20)
    assert (result.decision, result.reason) == (Decision.NO_DECISION, Reason.SENSOR_NOT_ONBOARDED)
    allowed = PadEngine(allow_unvalidated=True).score(live, "generic-500dpi", threshold=1e-20)
    assert (allowed.decision, allowed.score) == (Decision.BONA_FIDE, result.score)


def test_a_reader_without_spoofs_decides_only_when_allowed(tmp_path, live):
    path = changed_starter(tmp_path / "m.fpad", validated=False)
    assert PadEngine(path).score(live, "virtual").reason is Reason.SENSOR_NOT_VALIDATED
    assert PadEngine(path, allow_unvalidated=True).score(live, "virtual").is_live


def test_an_unfamiliar_capture_never_passes_and_an_attack_stays_one(tmp_path, live, spoof):
    strict = PadEngine(
        changed_starter(
            tmp_path / "m.fpad", gates=(Gate(role="familiarity", output="fusion", pooling="mean", floor=1e6),)
        )
    )
    assert strict.score(live, "virtual").reason is Reason.UNFAMILIAR_CAPTURE
    assert strict.score(spoof, "virtual").decision is Decision.ATTACK
    assert strict.score(spoof, "virtual", threshold=1e-20).reason is Reason.UNFAMILIAR_CAPTURE


def test_a_skin_gate_makes_an_attack_and_no_threshold_opens_it(tmp_path, live):
    gate = Gate(role="skin", output="fusion", pooling="mean", floor=50, calibration=Calibration(0.1, -5))
    strict = PadEngine(changed_starter(tmp_path / "m.fpad", gates=(gate,)))
    result = strict.score(live, "virtual")
    assert result.decision is Decision.ATTACK and max(result.score, *(one.score for one in result.patches)) < 0.1
    assert strict.score(live, "virtual", threshold=1e-20).reason is Reason.UNFAMILIAR_CAPTURE


def test_a_degraded_capture_is_asked_again_whatever_its_score(tmp_path, live, spoof):
    gate = Gate(role="quality", output="fusion", pooling="mean", floor=1e6, degraded=True)
    strict = PadEngine(changed_starter(tmp_path / "m.fpad", gates=(gate,)))
    assert {strict.score(one, "virtual").reason for one in (live, spoof)} == {Reason.UNFAMILIAR_CAPTURE}


def test_a_blank_frame_has_no_score_at_any_threshold(engine):
    result = engine.score(np.full((300, 300), 128, np.uint8), "virtual", threshold=1e-20)
    assert (result.reason, result.score, result.patches, result.is_live) == (Reason.NO_FINGER, None, (), False)


def test_a_threshold_moves_the_decision(engine, live):
    score = engine.score(live, "virtual").score
    assert engine.score(live, "virtual", threshold=score).is_live
    assert engine.score(live, "virtual", threshold=1).decision is Decision.ATTACK


@pytest.mark.parametrize("threshold", [0, -1, 50, float("nan"), "0.5", True])
def test_a_senseless_threshold_is_refused(engine, live, threshold):
    with pytest.raises(SettingError, match="threshold"):
        engine.score(live, "virtual", threshold=threshold)


@pytest.mark.parametrize("options", [{"threads": 0}, {"threads": 1.5}, {"allow_unvalidated": "false"}])
def test_senseless_options_are_refused(options):
    with pytest.raises(SettingError, match=next(iter(options))):
        PadEngine(**options)


@pytest.mark.parametrize("minutiae", [[[1, 2]], [[1, 2, float("nan")]], "many", np.zeros((1001, 3))])
def test_senseless_minutiae_are_refused(engine, live, minutiae):
    with pytest.raises(SettingError, match="minutiae"):
        engine.score(live, "virtual", minutiae=minutiae)


def test_an_unknown_reader_gets_the_nearest_ids(engine, live):
    with pytest.raises(UnknownSensorError, match="Did you mean 'biometrika-fx2000'"):
        engine.score(live, "biometrica-fx200")
    with pytest.raises(UnknownSensorError, match="NoneType"):
        engine.score(live, None)


@pytest.mark.parametrize("sensor", [Sensor("virtual", 1000), Sensor("virtual", 500, inverted=True)])
def test_a_specification_that_disagrees_with_the_model_is_refused(engine, live, sensor):
    with pytest.raises(ModelError, match="disagrees"):
        engine.score(live, sensor)


def test_an_unknown_back_end_is_an_error():
    with pytest.raises(BackendError, match="onnxruntime"):
        PadEngine(backend="abacus")


def test_logits_that_are_not_finite_never_pass(live, monkeypatch):
    engine, run = PadEngine(), OnnxRuntimeBackend.run
    for value in (np.nan, np.inf):
        monkeypatch.setattr(OnnxRuntimeBackend, "run", lambda self, patches, value=value: run(self, patches) + value)
        with pytest.raises(BackendError, match="not finite"):
            engine.score(live, "virtual")


def test_a_batch_equals_scoring_one_by_one(engine, captures):
    images = [*captures, np.zeros((64, 64), np.uint8), *captures]
    assert engine.score_batch(images, "virtual") == [engine.score(image, "virtual") for image in images]
    assert engine.score_batch([], "virtual") == []


def test_a_batch_from_one_reused_buffer(engine, captures):
    def frames():
        buffer = np.empty_like(captures[0])
        for capture in captures:
            buffer[:] = capture
            yield buffer

    assert engine.score_batch(frames(), "virtual") == engine.score_batch(np.stack(captures), "virtual")


def test_a_batch_of_files_opened_one_by_one(engine, live, tmp_path):
    whole, cut = tmp_path / "white-is-zero.tif", tmp_path / "cut.png"
    Image.fromarray(~live.astype(np.uint16) % 256 * 257).save(whole, tiffinfo={262: 0})
    cut.write_bytes(cv2.imencode(".png", live)[1].tobytes()[:5000])
    assert engine.score_batch(map(Image.open, [whole]), "virtual") == [engine.score(live, "virtual")]
    with pytest.raises(ImageError, match="index 1"):
        engine.score_batch(map(Image.open, [whole, cut]), "virtual")


def test_a_bad_image_in_a_batch_is_named_by_index(engine, captures):
    with pytest.raises(ImageError, match="index 12") as caught:
        engine.score_batch([*captures, b"not an image", np.empty((0, 0), np.uint8)], "virtual")
    assert caught.value.index == 12


def test_one_image_is_not_a_batch(engine, live):
    for image in (live, "finger.png", np.dstack([live] * 3)):
        with pytest.raises(ImageError, match="list of captures"):
            engine.score_batch(image, "virtual")


def test_eight_threads_give_the_same_results_as_one(engine, captures):
    fresh = PadEngine()
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda image: fresh.score(image, "virtual"), captures * 20))
    assert results == [engine.score(image, "virtual") for image in captures] * 20


def test_a_pickled_engine_needs_no_file(tmp_path, live):
    path = changed_starter(tmp_path / "m.fpad", threshold=0.6)
    engine = PadEngine(path)
    path.unlink()
    result = engine.score(live, "virtual")
    assert pickle.loads(pickle.dumps(engine)).score(live, "virtual") == result == pickle.loads(pickle.dumps(result))


def test_a_closed_engine_scores_nothing(live):
    with PadEngine() as engine:
        engine.score(live, "virtual")
    with pytest.raises(BackendError, match="closed"):
        engine.score(live, "virtual")


def test_a_result_as_json_names_the_model(engine, live):
    result = engine.score(live, "virtual")
    record = json.loads(result.to_json())
    assert record.pop("model") == result.model and len(result.model) == 64
    expected = {"sensor": "virtual", "decision": "bona_fide", "is_live": True, "score": result.score, "reason": None}
    assert record.items() >= {**expected, "threshold": result.threshold}.items()


def test_scoring_is_silent_light_and_leaves_the_home_folder_empty(tmp_path, live):
    home = tmp_path / "home"
    home.mkdir()
    cv2.imwrite(str(tmp_path / "live.png"), live)
    script = """
import sys, fpad_sdk
assert fpad_sdk.PadEngine().score("../live.png", "virtual").is_live
heavy = ("torch", "sklearn", "scipy", "fpad_sdk.training", "fpad_sdk.evaluation")
assert not [name for name in heavy if name in sys.modules]
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=home, env={"HOME": str(home)}, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert list(home.iterdir()) == []
