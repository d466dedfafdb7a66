import csv
import json
import os
import shutil

import numpy as np
import pytest

import batch_work
from command import fpad
from fpad_sdk import BackendError, DatasetError, PadEngine, Sensor, SettingError, UnknownSensorError, evaluate, hookimpl
from fpad_sdk._support import processes
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.evaluation.held_out import checked_split, score_samples
from fpad_sdk.model.schema import Gate
from fpad_sdk.registry import Registry


class Vendor:
    @hookimpl
    def fpad_sensors(self):
        return [Sensor("vendors", 500)]


@pytest.fixture
def data(captures):
    captures("test/live", [20, 70, 80, 90, None])
    captures("test/spoof/glue", [0, 10, 20, 30])
    captures("test/spoof/latex", [10, 75])
    return captures("train/live", [1, 2])


def test_it_scores_the_test_split_as_the_engine_does(data, model_file, tmp_path):
    model, out = model_file(), tmp_path / "new"
    evaluation = evaluate(
        data, model, sensors=["mine"], json=out / "m.json", scores=out / "s.csv", report=out / "r.html"
    )
    summary, engine = evaluation.readers["mine"], PadEngine(model)
    assert (summary.live, summary.attacks, summary.simulated) == (5, 6, True)
    assert (summary.bpcer.errors, summary.bpnrr.errors, summary.apcer.value) == (1, 1, 0.5)
    assert summary.ace.value == pytest.approx((2 / 5 + 1 / 6) / 2)
    assert [t.score for t in evaluation.trials] == [
        engine.score(t.sample.path, "mine").score for t in evaluation.trials
    ]
    assert json.loads((out / "m.json").read_text()) == evaluation.to_dict()
    assert "mine (simulated)" in (out / "r.html").read_text("utf-8")
    rows = list(csv.reader((out / "s.csv").read_text().splitlines()))
    assert rows[0] == ["claimed_id", "test_label", "is_bonafide", "attack_type", "score"]
    assert [row[2:] for row in (rows[1], rows[5], rows[-1])] == [
        ["True", "", repr(evaluation.trials[0].score)],
        ["True", "", "0.0"],
        ["False", "latex", repr(evaluation.trials[-1].score)],
    ]


def test_its_outputs_can_be_written_again(data, model_file, tmp_path):
    outputs = {"json": tmp_path / "m.json", "scores": tmp_path / "s.csv", "report": tmp_path / "r.html"}
    for threshold in (0.5, 0.999):
        evaluate(data, model_file(), sensors=["mine"], threshold=threshold, **outputs)
    reader = json.loads(outputs["json"].read_text())["readers"]["mine"]
    assert (reader["threshold"], reader["rejected"]["errors"], reader["verdict"]["fit"]) == (0.999, 5, False)
    assert "the model's is 0.5" in reader["verdict"]["grounds"]


@pytest.mark.parametrize("validated", [True, False])
def test_a_gated_capture_is_stopped_at_every_threshold(data, model_file, tmp_path, validated):
    # The gate stops the captures that are over 72 levels brighter: two live ones, and the latex that scores best.
    model = model_file(
        gates=(Gate(role="familiarity", output="dark", pooling="mean-logit", floor=-2.2),),
        threshold=0.99,
        validated=validated,
    )
    evaluation = evaluate(data, model, sensors=["mine"], scores=tmp_path / "s.csv")
    summary, engine = evaluation.readers["mine"], PadEngine(model, allow_unvalidated=True)
    assert (summary.gated, summary.tdr) == (3, None)
    assert summary.bpcer_at_apcer[0.01].errors == 3
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    live = np.array([row["is_bonafide"] == "True" for row in rows])
    for row in evaluation.by_threshold["mine"]:
        let_in = np.array([engine.score(one["test_label"], "mine", threshold=row.threshold).is_live for one in rows])
        assert (row.apcer_pooled.errors, row.rejected.errors) == (sum(let_in & ~live), sum(~let_in & live))
        assert [float(one["score"]) >= row.threshold for one in rows] == let_in.tolist()


def test_the_matcher_the_transactions_and_the_stress_test_reach_every_output(captures, model_file, tmp_path):
    captures("live", [70, 80])
    data = captures("spoof", [10, 75])
    for number, path in enumerate(sorted(data.rglob("*.bmp"))):
        path.rename(path.with_name(f"p1_thumb_{number}.bmp"))
    rows = "probe,mated,score", "p1_thumb_0.bmp,yes,90", "p1_thumb_2.bmp,yes,50", "p1_thumb_3.bmp,yes,60"
    (tmp_path / "m.csv").write_text("\n".join(rows))
    options = {"attempts": 2, "matches": tmp_path / "m.csv", "match_threshold": 40, "stress": True}
    evaluation = evaluate(
        data, model_file(), sensors=["mine"], json=tmp_path / "m.json", report=tmp_path / "r.html", **options
    )
    reader = json.loads((tmp_path / "m.json").read_text())["readers"]["mine"]
    assert [reader["system"][key]["iapar"]["value"] for key in ("without_pad", "with_pad", "best")] == [1, 0.5, 0]
    assert reader["transactions"]["retry_any"]["apcer_pooled"]["value"] == 1
    assert [reader["stress"][0][key] for key in ("change", "spoofs_in", "live_out")] == ["unchanged", 1, 0]
    html, tables = (tmp_path / "r.html").read_text("utf-8"), evaluation.tables("mine")
    assert len(tables) == 4
    for table in tables:
        assert f"<h3>{table.title}</h3>" in html
        assert all(len(row) == len(table.columns) and all(row) for row in table.rows)
    assert html.index("mine: not fit for use") < html.index(evaluation.models["mine"][:12]) < html.index("<table")


def test_the_back_end_and_the_registry_are_the_callers(data, model_file):
    with pytest.raises(BackendError, match="no-such"):
        evaluate(data, model_file(), sensors=["mine"], backend="no-such")
    registry = Registry()
    registry.register(Vendor())
    assert evaluate(data, model_file(), sensors=["vendors"], registry=registry).readers["vendors"].live == 5


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 0},
        {"attempts": 0},
        {"workers": 1.5},
        {"match_threshold": 4},
        {"pictures": True},
        {"max_apcer": "nan"},
        {"max_bpcer": 5},
        {"max_apcer": 0},
    ],
    ids=str,
)
def test_a_senseless_option_is_refused(data, model_file, options):
    with pytest.raises(SettingError):
        evaluate(data, model_file(), sensors=["mine"], **options)


def test_names_in_the_scores_stay_text(captures, model_file, tmp_path, monkeypatch):
    monkeypatch.chdir(captures("spoof", [0]))
    shutil.copy("spoof/n000.bmp", "=cmd.bmp")
    (tmp_path / "data/list.csv").write_text(
        "path,label,material,subject\n=cmd.bmp,spoof,=1+1,@ann\nspoof/n000.bmp,spoof,,"
    )
    evaluation = evaluate("list.csv", model_file(), sensors=["mine"], scores="s.csv")
    rows = list(csv.reader((tmp_path / "data/s.csv").read_text().splitlines()))
    assert rows[1][:4] == ["'@ann", "'=cmd.bmp", "False", "'=1+1"]
    assert rows[2][3] == "unknown"  # An empty type would mean bona fide.
    assert evaluation.notes[0].startswith("Copies of another capture: 1.")
    assert evaluation.readers["mine"].attacks == 1


def test_the_command_fails_where_a_limit_is_not_shown(captures, model_file, tmp_path):
    captures("live", range(70, 90))
    data, out = captures("spoof/glue", range(20)), tmp_path / "m.json"
    call = "evaluate", data, "--model", model_file(), "--workers", 1, "--json", out, "--max-apcer"
    fpad(*call, "20%", "--max-bpcer", "0.2", "--sensor", "mine")
    assert json.loads(out.read_text())["within_limits"] is True
    text = fpad(*call, "10%", "--sensor", "mine", status=1).stdout
    assert "'glue' is 0.0% and may be up to 16.8%, above your limit of 10%" in text
    assert json.loads(out.read_text())["within_limits"] is False
    # A reader without decisions lets no spoof in, and that shows nothing.
    fpad(*call, "20%", "--sensor", "generic-500dpi", status=1)


@pytest.mark.parametrize("validated", [True, False])
@pytest.mark.parametrize(("levels", "differs"), [([60, 80, 90], True), ([60, 65, 90], False)])
def test_live_captures_far_from_the_model_suggest_another_unit(captures, model_file, levels, differs, validated):
    model = model_file(
        gates=(Gate(role="distance", output="dark", pooling="mean-logit", floor=-2.2),), validated=validated
    )
    text = " ".join(evaluate(captures("live", levels), model, sensors=["mine"]).verdicts["mine"].lines())
    assert ("the unit may differ" in text) == ("fpad onboard DATA --sensor mine-2" in text) == differs


def test_a_reader_that_is_not_onboarded_gets_scores_and_no_decisions(data, model_file):
    summary = evaluate(data, model_file(), sensors=["generic-500dpi"]).readers["generic-500dpi"]
    assert (summary.decided, summary.reasons["sensor_not_onboarded"]) == (0, 10)
    assert 0 < summary.d_eer.value < 0.5
    forced = evaluate(data, model_file(), sensors=["generic-500dpi"], allow_unvalidated=True)
    assert forced.readers["generic-500dpi"].decided == 10
    assert "forced" in forced.notes[0]


@pytest.mark.parametrize("how", ["trained", "calibrated"])
def test_captures_that_the_model_knows_are_refused(data, model_file, how):
    digest = read_capture(data / "test/live/n001.bmp", Sensor("mine", 500)).digest()
    with pytest.raises(DatasetError, match=rf"(?s){how} on 1 of these.*n001.bmp"):
        evaluate(data, model_file(**{f"{how}_on": (digest,)}), sensors=["mine"])


def test_a_leak_from_the_training_split_is_refused(data, model_file):
    shutil.copy(data / "test/live/n001.bmp", data / "train/live")
    with pytest.raises(DatasetError, match="same image"):
        evaluate(data, model_file(), sensors=["mine"])


def test_readers_that_cannot_be_evaluated_are_named(data, model_file):
    rows = ["path,sensor,label,split", "test/live/n001.bmp,mine,live,test", "train/live/n011.bmp,other,live,train"]
    (data / "manifest.csv").write_text("\n".join(rows))
    assert evaluate(data, model_file()).notes == ("'other' has no captures in the test split.",)
    with pytest.raises(DatasetError, match="no captures of 'other'"):
        evaluate(data, model_file(), sensors=["mine", "other"])
    (data / "manifest.csv").write_text("\n".join(rows).replace("other", "odd"))
    with pytest.raises(UnknownSensorError, match="--sensor: mine, odd"):
        evaluate(data, model_file())


@pytest.mark.parametrize(
    "name", ["model.fpad", "data/manifest.csv", "data/train/live/n011.bmp", "data", "model.fpad/x", "s"]
)
def test_a_bad_output_is_refused_before_the_work_and_no_input_is_lost(data, model_file, tmp_path, name):
    model = model_file()
    (data / "manifest.csv").write_text("path,sensor,label\nmissing.png,mine,live")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(SettingError):
        evaluate(data, model, scores=tmp_path / "s", json=tmp_path / name)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.filterwarnings("error")
def test_worker_processes_check_and_score_as_the_caller_does(captures, model_file, monkeypatch):
    monkeypatch.setattr(processes, "core_count", lambda: 2)
    samples = load_dataset(captures("live", [*range(100), *range(100), None]), ["mine"])
    with PadEngine(model_file()) as engine:
        next(pid for _, pid in engine.map(batch_work.where, range(20_000), processes=2) if pid != os.getpid())
        checked = checked_split(engine, samples, "test", [], False)
        assert checked_split(engine, samples, "test", [], False, "all") == checked
        assert score_samples(engine, checked, False, workers="all") == score_samples(engine, checked, False)
        samples[150].path.write_bytes(b"BM")
        with pytest.raises(DatasetError, match=f"(?s)can't be read.*{samples[150].path.name}"):
            checked_split(engine, samples, "test", [], False, "all")
