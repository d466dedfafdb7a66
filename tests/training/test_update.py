from pathlib import Path

import cv2
import numpy as np
import pytest
from attrs import evolve

import fpad_sdk
from command import fpad
from fpad_sdk import DatasetError, Decision, ModelError, PadEngine
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.evaluation.evidence import measure
from fpad_sdk.evaluation.trials import Trial
from fpad_sdk.model.file import load_model
from fpad_sdk.model.merge import join
from fpad_sdk.simulator import simulate, write_dataset
from fpad_sdk.training.update import _with_evidence

FORMAT_1 = Path(__file__).parents[1] / "golden" / "format-1.fpad"


def skin(number):
    return simulate(number, live=True, finger=7000 + number)


# Two materials that the golden model takes for skin.
MATERIALS = {
    "wax": lambda number: cv2.dilate(skin(number), np.ones((2, 2), np.uint8)),
    "resin": lambda number: cv2.convertScaleAbs(skin(number), alpha=0.6, beta=95),
}


def collect(folder, material, first, spoofs=6, live=20):
    make = MATERIALS.get(material, skin)
    pictures = {f"live/{n}.png": skin(first + n) for n in range(live)}
    pictures |= {f"spoof/{material}/{n}.png": make(first + 50 + n) for n in range(spoofs)}
    for name, pixels in pictures.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / name), pixels)
    return folder


def test_a_format_1_file_learns_two_materials_in_a_row_and_lets_nothing_new_in(tmp_path):
    path, fresh = tmp_path / "m.fpad", range(900, 910)
    probes = {name: [make(n) for n in fresh] for name, make in {"live": skin, **MATERIALS}.items()}
    probes["old"] = [simulate(n, live=False, finger=n) for n in fresh]

    def scores(model):
        engine = PadEngine(model)
        return {name: engine.score_batch(frames, "virtual") for name, frames in probes.items()}

    start = scores(FORMAT_1)
    assert all(sum(result.is_live for result in start[name]) >= 8 for name in ("live", *MATERIALS))
    done = fpad_sdk.update(collect(tmp_path / "a", "wax", 0), path, sensor="virtual", model=FORMAT_1)
    assert done.before.materials["wax"].errors >= 5 and done.after.materials["wax"].errors == 0
    text = fpad("update", collect(tmp_path / "b", "resin", 100), "--sensor", "virtual", "-o", path).stdout
    assert "resin let in" in text and "Wrote" in text
    end = scores(path)
    assert all(result.decision is Decision.ATTACK for name in (*MATERIALS, "old") for result in end[name])
    assert sum(result.is_live for result in end["live"]) >= 9
    for name in probes:
        assert all(new.score <= old.score + 1e-5 for old, new in zip(start[name], end[name], strict=True))
    profile, earlier = load_model(path).reader("virtual"), load_model(FORMAT_1).reader("virtual")
    assert profile.validated and profile.measured.apcer.total == earlier.measured.apcer.total + 12
    assert not any(r.is_live for r in PadEngine(path).score_batch(probes["wax"], "virtual", threshold=1e-9))


@pytest.mark.parametrize(
    ("material", "counts", "cause"),
    [
        ("wax", (4, 20), "needs 20 live captures and 5"),
        ("wax", (6, 19), "There are 19"),
        ("misfiled", (6, 20), "(?s)stop no more.*let in"),
    ],
)
def test_nothing_is_written_unless_the_reader_gets_better(tmp_path, material, counts, cause):
    with pytest.raises(DatasetError, match=cause):
        fpad_sdk.update(collect(tmp_path, material, 0, *counts), tmp_path / "m.fpad", sensor="virtual", model=FORMAT_1)
    assert not (tmp_path / "m.fpad").exists()


def test_a_reader_that_was_never_onboarded_is_refused(tmp_path):
    with pytest.raises(ModelError, match="not onboarded"):
        fpad_sdk.update(tmp_path, tmp_path / "m.fpad", sensor="r307")


@pytest.fixture(scope="module")
def updated(tmp_path_factory):
    """An update from one finger's casts, beside a known material of many people."""
    root = tmp_path_factory.mktemp("updated")
    pictures = {f"live/p{n % 5}/p{n % 5}_{n // 5}_0.png": skin(n) for n in range(20)}
    pictures |= {f"spoof/wax/p0/p0_1_{n}.png": MATERIALS["wax"](50 + n) for n in range(5)}
    pictures |= {f"spoof/gel/p{n}/p{n}_1_0.png": simulate(n, live=False, finger=n) for n in range(5)}
    for name, pixels in pictures.items():
        (root / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(root / "data" / name), pixels)
    return root / "m.fpad", fpad_sdk.update(root / "data", root / "m.fpad", sensor="virtual", model=FORMAT_1)


def test_one_fingers_casts_are_learnt_beside_other_peoples_spoofs(updated):
    _, done = updated
    assert done.before.materials["wax"].errors >= 4 and done.after.materials["wax"].errors == 0
    assert any("one person" in note for note in done.notes)


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_the_reader_that_an_update_started_from_gives_way_to_it(updated, tmp_path, order, replace):
    path, done = updated
    assert fpad_sdk.merge([path, FORMAT_1][::order], tmp_path / "m.fpad", replace=replace).readers == (done.reader,)


def test_an_update_conflicts_with_another_calibration_or_network(updated):
    model, earlier = updated[1].model, load_model(FORMAT_1)
    [profile], [pipeline] = earlier.readers, earlier.pipelines
    calibrated = evolve(earlier, readers=(evolve(profile, threshold=0.9, calibrated_on=("digest",)),))
    retrained = evolve(earlier, pipelines=(evolve(pipeline, reference=np.add(pipeline.reference, 1).tolist()),))
    for other in (calibrated, retrained):
        with pytest.raises(ModelError, match="updated against wax"):
            join([model, other])


def test_a_new_network_does_not_replace_an_update_whose_material_it_never_saw(updated, tmp_path):
    path, data = updated[0], write_dataset(tmp_path, people=4, per_person=3, seed=9)
    content = path.read_bytes()
    with pytest.raises(DatasetError, match="to stop wax"):
        fpad_sdk.onboard(data, path, sensor="virtual")
    with pytest.raises(DatasetError, match="to stop wax"):
        fpad_sdk.train(data, path, sensors=["virtual"])
    assert path.read_bytes() == content


def test_the_errors_on_live_captures_that_the_model_has_seen_do_not_become_its_bpcer():
    def trials(name, scores, material=""):
        digests = [f"{name}{n}" for n in range(len(scores))]
        samples = [Sample(path=Path(d), digest=d, sensor="a", live=not material, material=material) for d in digests]
        return list(map(Trial.at, samples, scores, strict=False))

    model, live = load_model(FORMAT_1), trials("live", [0.1] * 12 + [0.9] * 288)
    measured = measure(live + trials("gel", [0.1] * 20, "gel"), "folds")
    profile = evolve(model.readers[0], measured=measured, calibrated_on=tuple(one.sample.digest for one in live))
    before = live + trials("wax", [0.9] * 5, "wax")
    after = trials("live", [0.1] * 22 + [0.9] * 278) + trials("wax", [0.1] * 5, "wax")
    changed = _with_evidence(profile, model.pipelines[0], before, after, ["wax"], "update", [])
    assert changed.validated and (changed.measured.bpcer.errors, changed.measured.bpcer.total) == (22, 310)
