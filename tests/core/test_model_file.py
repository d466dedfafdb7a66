import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from fpad_sdk import BackendError, ModelError, PadEngine, Sensor, merge
from fpad_sdk.model.file import load_model, model_from_bytes, model_to_bytes, save_model, update_model
from fpad_sdk.model.merge import join

GOLDEN = Path(__file__).parents[1] / "golden"
V1 = GOLDEN / "format-1.fpad"


def rewritten(change):
    with zipfile.ZipFile(V1) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def renamed(sensor_id, **changes):
    model = load_model(V1)
    return evolve(model, readers=(evolve(model.readers[0], sensor=Sensor(sensor_id, 500), **changes),))


def with_pipeline(path, **changes):
    model = load_model(V1)
    save_model(evolve(model, pipelines=(evolve(model.pipelines[0], **changes),)), path)
    return path


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_golden_file_gives_its_pinned_scores(version):
    engine = PadEngine(GOLDEN / f"format-{version}.fpad")
    for name, pinned in json.loads((GOLDEN / f"format-{version}.json").read_text()).items():
        result = engine.score(GOLDEN / name, "virtual")
        assert result.decision == pinned["decision"]
        assert result.score == pytest.approx(pinned["score"], abs=1e-4)
        assert np.allclose([(p.x, p.y, p.score) for p in result.patches], pinned["patches"], atol=1e-4)


def holds(new, old):
    """Whether every value of `old` stands at the same place in `new`."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old, strict=False))
    return new == old


def test_the_golden_file_opens_whole():
    with zipfile.ZipFile(V1) as before, zipfile.ZipFile(io.BytesIO(model_to_bytes(load_model(V1)))) as after:
        assert before.namelist() == after.namelist()
        for name in before.namelist():
            if name == "model.json":
                new, old = json.loads(after.read(name)), json.loads(before.read(name))
                for profile in new["readers"]:
                    (profile["familiarity"],) = profile["gates"]
                assert holds(new, old)
            elif name != "fpad.json":
                assert before.read(name) == after.read(name)
        assert {Path(name).suffix for name in before.namelist()} == {".json", ".onnx", ".safetensors"}


def test_a_truncated_file_says_so():
    with pytest.raises(ModelError, match="truncated"):
        model_from_bytes(V1.read_bytes()[:-500])


@pytest.mark.parametrize(
    "change",
    [
        lambda members: members.update({"model.json": members["model.json"].replace(b"0.5", b"0.1")}),
        lambda members: members.update({"extra.pkl": b""}),
        lambda members: members.pop("pipelines/0/network.onnx"),
        lambda members: members.pop("fpad.json"),
    ],
)
def test_an_altered_file_says_so(change):
    with pytest.raises(ModelError, match="altered"):
        model_from_bytes(rewritten(change))


def test_a_newer_file_says_so():
    with pytest.raises(ModelError, match="version 4 is newer"):
        model_from_bytes(rewritten(lambda members: members.update({"fpad.json": b'{"format": 4}'})))


def test_another_finger_mask_says_so():
    model = load_model()
    with pytest.raises(ModelError, match="another finger mask"):
        model_to_bytes(evolve(model, pipelines=tuple(evolve(one, mask_revision=4) for one in model.pipelines)))


def test_a_changed_extractor_says_so(tmp_path):
    with pytest.raises(ModelError, match="extractor 'spread' has changed"):
        PadEngine(with_pipeline(tmp_path / "m.fpad", extractor_revision=0))


def test_a_network_that_misses_its_reference_outputs_scores_nothing(tmp_path):
    reference = np.array(load_model(V1).pipelines[0].reference) + 0.1
    with pytest.raises(BackendError, match="reference outputs"):
        PadEngine(with_pipeline(tmp_path / "m.fpad", reference=tuple(map(tuple, reference.tolist()))))


def test_a_member_past_the_limit_is_refused_unread():
    with pytest.raises(ModelError, match="128 MB"):
        model_from_bytes(rewritten(lambda members: members.update({"model.json": bytes(128_000_001)})))


@pytest.mark.parametrize("path", ["missing.fpad", ".", GOLDEN / "format-1.json", 7])
def test_what_is_not_a_model_is_refused(path):
    with pytest.raises(ModelError, match=r"\.fpad file"):
        PadEngine(path)


@given(st.integers(-700, 700), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_changes_nothing(position, flip):
    data = bytearray(V1.read_bytes())
    data[position] ^= flip
    try:
        model = model_from_bytes(bytes(data))
    except ModelError:
        return
    assert model == load_model(V1)


def test_a_file_that_is_no_model_is_never_written_over(tmp_path):
    notes = tmp_path / "manifest.csv"
    notes.write_text("path,sensor,label\n")
    with pytest.raises(ModelError, match="left alone"):
        save_model(load_model(V1), notes)
    assert notes.read_text() == "path,sensor,label\n"


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "m.fpad"
    save_model(renamed("a"), path)

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(ModelError, match="No space"):
        save_model(renamed("b"), path)
    assert list(load_model(path).sensors) == ["a"]
    assert not list(tmp_path.glob("*.tmp"))


def test_overlapping_updates_all_land(tmp_path):
    path = tmp_path / "m.fpad"

    def add(name):
        update_model(path, lambda present: join([present or renamed(name), renamed(name)]))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add, "abcdef"))
    assert sorted(load_model(path).sensors) == list("abcdef")


def test_merging_keeps_every_score_and_refuses_a_dispute(tmp_path, live):
    one, two, other, merged = (tmp_path / f"{name}.fpad" for name in ("one", "two", "other", "merged"))
    save_model(renamed("a"), one)
    save_model(load_model(), two)
    save_model(renamed("a", threshold=0.9), other)
    merge([one, two], merged)
    for path, sensor in ((one, "a"), (two, "virtual"), (two, "biometrika-fx2000")):
        assert PadEngine(merged).score(live, sensor).score == PadEngine(path).score(live, sensor).score
    with pytest.raises(ModelError, match="'a' differently"):
        merge([other], merged)
    assert merge([other], merged, replace=True).reader("a").threshold == 0.9
