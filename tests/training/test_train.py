import zipfile

import cv2
import numpy as np
import pytest
import torch
from attrs import evolve

import fpad_sdk
from fpad_sdk import DatasetError, ModelError, PadEngine, Reason, Sensor, SettingError
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.model.file import load_model, save_model
from fpad_sdk.model.reference import reference_patches
from fpad_sdk.network import load_network
from fpad_sdk.patches import LABELS, NONE, PatchSet
from fpad_sdk.recipes import load_recipe
from fpad_sdk.registry import Registry
from fpad_sdk.simulator import simulate
from fpad_sdk.training import export, run
from fpad_sdk.training.data import batches

SMALL = {"steps": 160, "batch": 32, "views": 160, "folds": 2}
READERS = [Sensor("a", 500), Sensor("b", 500)]


@pytest.fixture(scope="module")
def samples(simulated):
    return load_dataset(simulated[0], ["a"]) + load_dataset(simulated[1], ["b"])


@pytest.fixture(scope="module")
def trained(samples, tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "m.fpad"
    fpad_sdk.train(samples, path, sensors=READERS, settings=SMALL, seed=3, terms=["Only for tests."])
    return path


def test_each_reader_gets_its_own_head_and_tells_new_fingers_apart(trained):
    engine = PadEngine(trained)
    assert [reader.output for reader in engine.model.readers] == ["live:a", "live:b"]
    for look, sensor in enumerate("ab"):
        right = [
            engine.score(simulate(seed, live=live, finger=700 + seed, look=look), sensor).is_live == live
            for seed in range(10)
            for live in (True, False)
        ]
        assert sum(right) >= 18


def test_the_trained_gates_stop_what_no_spoof_showed(trained):
    engine = PadEngine(trained)
    assert engine.model.reader("a").knows_live_skin
    prints = [simulate(seed, live=True, finger=700 + seed) for seed in range(10)]
    drawn = [np.where(cv2.GaussianBlur(one, (0, 0), 1.5) < 140, 50, 230).astype(np.uint8) for one in prints]
    assert not any(result.is_live for result in engine.score_batch(drawn, "a", threshold=1e-9))
    blurred = engine.score_batch([cv2.GaussianBlur(one, (0, 0), 2) for one in prints], "a")
    assert sum(result.reason is Reason.UNFAMILIAR_CAPTURE for result in blurred) >= 9


def test_the_distance_gate_alone_stops_another_readers_live_fingers(trained, tmp_path):
    model = load_model(trained)
    gates = tuple(gate for gate in model.reader("a").gates if gate.role == "distance")
    save_model(evolve(model, readers=(evolve(model.reader("a"), gates=gates),)), tmp_path / "m.fpad")
    engine = PadEngine(tmp_path / "m.fpad")

    def passing(look):
        prints = [simulate(seed, live=True, finger=700 + seed, look=look) for seed in range(10)]
        return sum(result.is_live for result in engine.score_batch(prints, "a", threshold=1e-9))

    assert passing(0) >= 9 and passing(1) + passing(2) <= 2


def test_the_model_says_where_it_came_from_and_names_no_path(trained):
    model = load_model(trained)
    provenance, measured = model.pipelines[0].provenance, model.reader("a").measured
    assert (provenance.seed, provenance.terms, len(provenance.captures)) == (3, ("Only for tests.",), 80)
    assert measured.method.startswith("2-fold cross-validation by subject, with the folds' networks")
    assert (measured.ace.total, measured.subjects) == (40, 5)
    with zipfile.ZipFile(trained) as archive:
        assert not any(b".py" in archive.read(name) for name in archive.namelist() if "weights" not in name)


def test_the_stored_weights_are_those_of_the_onnx(trained):
    pipeline = load_model(trained).pipelines[0]
    logits = load_network(pipeline, Registry())(torch.from_numpy(reference_patches(pipeline.patch_size)))
    assert np.allclose(logits.detach(), pipeline.reference, atol=1e-3)


def test_an_interrupted_run_resumes_and_gives_the_same_bytes(samples, trained, tmp_path, monkeypatch):
    draw, drawn = batches.Batches.draw, []

    def counted(self, rng):
        drawn.append(1)
        if len(drawn) == 150:
            raise KeyboardInterrupt
        return draw(self, rng)

    monkeypatch.setattr(batches.Batches, "draw", counted)
    monkeypatch.setattr(run, "_CHECKPOINT_SECONDS", 0)
    path, state = tmp_path / "m.fpad", torch.get_rng_state()
    options = {"sensors": READERS, "settings": SMALL, "seed": 3, "terms": ["Only for tests."]}
    with pytest.raises(KeyboardInterrupt):
        fpad_sdk.train(samples, path, **options)
    assert not path.exists() and list(tmp_path.glob("*.checkpoint"))
    fpad_sdk.train(samples, path, **options)
    assert path.read_bytes() == trained.read_bytes()
    assert len(drawn) < 150 + 3 * SMALL["steps"]  # A fresh run draws more than its three networks' steps.
    assert not list(tmp_path.glob("*.checkpoint"))
    assert torch.equal(torch.get_rng_state(), state)


def test_an_export_that_differs_from_torch_is_refused(trained, monkeypatch):
    pipeline, registry = load_model(trained).pipelines[0], Registry()
    network = load_network(pipeline, registry)
    network.heads.bias.data += 0.1
    monkeypatch.setattr(export, "to_onnx", lambda *_: pipeline.onnx)
    parts = {key: getattr(pipeline, key) for key in ("dpi", "extractor", "encoder", "pooling", "provenance")}
    with pytest.raises(ModelError, match="differs from torch"):
        export.export_pipeline(network, registry=registry, **parts)


def test_the_test_split_is_never_trained_on(samples, tmp_path, monkeypatch):
    split = [evolve(one, split="test" if one.subject.endswith("0") else "train") for one in samples]

    def stop(job, *_):
        raise InterruptedError(job)

    monkeypatch.setattr("fpad_sdk.training.train.learn", stop)
    with pytest.raises(InterruptedError) as caught:
        fpad_sdk.train(split, tmp_path / "m.fpad", sensors=READERS)
    assert [one.split for one in caught.value.args[0].samples] == ["train"] * 64


def test_domains_bring_neither_a_second_copy_nor_the_test_split(samples, tmp_path, monkeypatch):
    def stop(job, *_):
        raise InterruptedError(job)

    monkeypatch.setattr("fpad_sdk.training.train.learn", stop)
    own = [evolve(one, sensor="generic-500dpi") for one in samples[:40]]
    with pytest.raises(InterruptedError) as caught:
        fpad_sdk.train(own, tmp_path / "m.fpad", sensors=READERS[1:], domains=own + samples[40:])
    assert [one.sensor for one in caught.value.args[0].domains] == ["b"] * 40
    split = [evolve(one, split="test" if one.subject.endswith("0") else "train") for one in own]
    with pytest.raises(DatasetError, match="training split and in the test split"):
        fpad_sdk.train(split, tmp_path / "m.fpad", domains=[evolve(one, split="train") for one in own])


def test_a_reader_that_learnt_nothing_gets_no_decisions(samples, tmp_path):
    live = [evolve(one, sensor="a") for one in samples if one.live]
    coin = [
        evolve(one, live=bool(side))
        for one, side in zip(live, np.random.default_rng(0).permutation(40) % 2, strict=True)
    ]
    fpad_sdk.train(coin, tmp_path / "m.fpad", sensors=READERS[:1], settings={**SMALL, "steps": 5, "views": 0})
    assert PadEngine(tmp_path / "m.fpad").score(coin[0].path, "a").reason is fpad_sdk.Reason.SENSOR_NOT_VALIDATED


def test_data_that_would_teach_the_wrong_thing_is_refused(samples, tmp_path):
    path = tmp_path / "m.fpad"
    with pytest.raises(DatasetError, match="'b' has no spoofs"):
        fpad_sdk.train([one for one in samples if one.live or one.sensor == "a"], path, sensors=READERS)
    with pytest.raises(DatasetError, match="simulated reader 'b'"):
        fpad_sdk.train(samples, path, sensors=[READERS[0], Sensor("b", 500, simulated=True)])
    with pytest.raises(SettingError, match="seed"):
        fpad_sdk.train(samples, path, sensors=READERS, seed=-1)
    assert list(tmp_path.iterdir()) == []


def test_batches_are_balanced_and_each_head_sees_its_own_reader():
    labels = np.zeros(1000, LABELS)
    labels["live"][:900], labels["sensor"][880:920], labels["live"][990:], labels["sensor"][990:] = 1, 1, NONE, 2
    patches = PatchSet(np.zeros((1000, 16, 16), np.uint8), labels, ("a", "b", "c"), ())
    recipe = load_recipe("default", {"batch": 100, "label_smoothing": 0})
    source = batches.Batches(patches, np.arange(1000), recipe, ["live:a", "live:b", "fusion"], torch.device("cpu"))
    batch = source.draw(np.random.default_rng(0))
    sensor, live = batch.labels["sensor"], batch.labels["live"]
    assert [np.sum((sensor == s) & (live == y)) for s in (0, 1) for y in (0, 1)] == [20] * 4
    assert np.array_equal(batch.weights > 0, np.stack([sensor == 0, sensor == 1, sensor != 2], 1))
    assert np.array_equal(batch.targets[:, 0], live == 1)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_training_uses_the_gpu(samples, tmp_path):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    model = fpad_sdk.train(samples, tmp_path / "m.fpad", sensors=READERS, settings=SMALL)
    assert torch.cuda.max_memory_allocated() > before
    assert model.reader("a").measured.ace.value <= 0.1
