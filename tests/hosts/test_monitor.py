import gzip
import json
import re
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest
from attrs import evolve

from command import fpad
from fpad_sdk import PadEngine
from fpad_sdk._support.outputs import REPORT
from fpad_sdk.hosts.audit import AuditLog
from fpad_sdk.model.file import load_model, save_model
from fpad_sdk.simulator import simulate

START = datetime(2030, 1, 1, tzinfo=UTC)
UNSURE = {"decision": "no_decision", "reason": "poor_capture", "score": None}


def scores(count, mean, seed=0):
    """People differ as much as one person's captures do, and each gives 20 in a row."""
    rng = np.random.default_rng(seed)
    logits = mean + np.repeat(rng.normal(0, 1.5, count // 20 + 1), 20)[:count] + rng.normal(0, 1.5, count)
    return (1 / (1 + np.exp(-logits))).tolist()


def captures(count, mean=9, seed=0, ground=200, contrast=120, sharpness=1, **changes):
    return [
        {
            "sensor": "virtual",
            "decision": "bona_fide" if score >= 0.5 else "attack",
            "score": score,
            "threshold": 0.5,
            "quality": {"ground": ground, "contrast": contrast, "sharpness": sharpness},
            **changes,
        }
        for score in scores(count, mean, seed)
    ]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def model_with(path, **stored):
    model = load_model()
    save_model(evolve(model, readers=tuple(evolve(profile, **stored) for profile in model.readers)), path)
    return path


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("monitor") / "site.fpad"
    return model_with(path, live_scores=tuple(sorted(scores(200, 8, seed=99))), live_quality={"ground": 200.0})


@pytest.fixture
def watch(tmp_path):
    def run(records, *options):
        (tmp_path / "log").write_text(lines(records))
        return findings(tmp_path / "log", *options)

    return run


def findings(*arguments):
    return json.loads(fpad("monitor", *arguments, "--format=json").stdout)["devices"]


def ongoing(device):
    return {alarm["signal"]: alarm["capture"] for alarm in device["alarms"] if alarm["ongoing"]}


@pytest.mark.parametrize("mean", [8, 9, 14, 40])
@pytest.mark.parametrize("with_model", [True, False])
def test_unchanged_and_higher_scores_are_quiet(watch, stored, mean, with_model):
    records = [record for seed in range(10) for record in captures(1000, mean, seed, device=str(seed))]
    devices = watch(records, *["--model", stored] * with_model)
    assert [(device["status"], device["alarms"]) for device in devices] == [("steady", [])] * 10


@pytest.mark.parametrize("with_model", [True, False])
@pytest.mark.parametrize(
    ("signal", "change"),
    [
        ("scores", {"mean": 3}),
        ("no_decision", UNSURE),
        ("blurred", {"hints": ["blurred"]}),
        ("dimmed", {"ground": 140}),
        ("brightened", {"ground": 255}),
        ("faded", {"contrast": 60}),
        ("softened", {"sharpness": 0.7}),
        ("sustained_attacks", {"mean": -8}),
    ],
)
def test_a_change_is_noticed_within_200_captures(watch, stored, signal, change, with_model):
    (device,) = watch(captures(300) + captures(200, seed=1, **change), *["--model", stored] * with_model)
    assert device["status"] == "drift"
    assert 300 < ongoing(device)[signal] <= 500
    assert ongoing(device).keys() <= {signal, "attacks"}


@pytest.mark.parametrize("change", [{"mean": 3}, {"ground": 140}, UNSURE])
def test_a_reader_that_was_bad_from_the_start(watch, stored, change):
    assert watch(captures(200, **change), "--model", stored)[0]["status"] == "drift"


def test_a_burst_of_attacks_is_not_drift(watch, stored):
    records = captures(300) + captures(120, -8, ground=120, contrast=40, hints=["too_faint"])
    (device,) = watch(records, "--model", stored)
    assert (device["status"], list(ongoing(device))) == ("attacks", ["attacks"])
    (device,) = watch(records + captures(150), "--model", stored)
    assert (device["status"], [alarm["signal"] for alarm in device["alarms"]]) == ("steady", ["attacks"])


def test_scores_are_compared_only_within_one_model(watch, stored):
    (device,) = watch(captures(300, 14, model="a" * 64) + captures(300, 5, model="b" * 64), "--model", stored)
    assert device["alarms"] == []
    assert "The model bbbbbbbbbbbb" in device["notes"][0]
    own = PadEngine(stored).look_up("virtual").file.digest
    assert "scores" in ongoing(watch(captures(100, 3, model=own), "--model", stored)[0])


def test_a_model_that_stores_nothing(watch, tmp_path):
    model = model_with(tmp_path / "bare.fpad", live_scores=(), live_quality={})
    (device,) = watch(captures(200) + captures(200, 3), "--model", model)
    assert "scores" in ongoing(device)
    assert "stores no scores" in device["notes"][0]


def test_a_reader_without_onboarding_or_captures_is_not_called_drift(watch):
    withheld = captures(300, sensor="acme", decision="no_decision", reason="sensor_not_onboarded")
    acme, few = watch(withheld + captures(49, **UNSURE))
    assert (acme["status"], few["status"]) == ("steady", "too_few_captures")
    assert "not onboarded" in acme["notes"][-1]


def test_rates_over_time_from_rotated_logs_in_any_order(tmp_path):
    records = captures(30) + captures(10, -8) + captures(20, **UNSURE) + captures(20)
    timed = [{**record, "time": (START + timedelta(minutes=36 * n)).isoformat()} for n, record in enumerate(records)]
    (tmp_path / "log").write_text(lines(timed[45:]))
    (tmp_path / "log.1.gz").write_bytes(gzip.compress(lines(timed[:45]).encode()))
    (tmp_path / "released").write_text("INFO:audit:" + lines(captures(1, -8)), "utf-16")
    (device,) = findings(*sorted(tmp_path.iterdir()), tmp_path / "log")
    assert [tuple(rates.values())[:4] for rates in device["periods"]] == [
        ("no time", 1, 1, 0),
        ("2030-01-01", 40, 0.25, 0),
        ("2030-01-02", 40, 0, 0.5),
    ]
    assert findings(tmp_path / "log", "--period=hour")[0]["periods"][0]["period"] == "2030-01-02 03:00"


def test_damaged_lines_are_counted_and_skipped(tmp_path):
    good = captures(1)[0]
    faults = [{"score": "high"}, {"score": float("nan")}, {"score": 2}, {"decision": 1}, {"sensor": []}, {"hints": 3}]
    text = lines([good | fault for fault in faults]) + '{"sensor": "vir\n\n[1]\n' + '{"a":' * 5000 + "\n\0\n"
    (tmp_path / "log").write_text(text + lines([good, good | {"time": 7}, good | {"time": "0001-01-01T00:00+09:00"}]))
    answer = json.loads(fpad("monitor", tmp_path / "log", "-fjson").stdout)
    assert (answer["skipped_lines"], answer["devices"][0]["captures"]) == (10, 3)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(None, "Can't read"), (b"", "empty"), (b"\x89PNG\xff", "no audit record"), (b"\x1f\x8b\x08", "Can't read")],
)
def test_a_file_that_is_no_log(tmp_path, contents, cause):
    if contents is not None:
        (tmp_path / "log").write_bytes(contents)
    assert cause in fpad("monitor", tmp_path / "log", status=1).stderr


def test_the_report_and_the_exit_status(tmp_path):
    log, report = tmp_path / "log", tmp_path / "report.html"
    log.write_text(lines(captures(60, device="<script>\x1b\ud800", **UNSURE) + captures(1) + captures(2, sensor="b")))
    assert "\x1b" not in fpad("monitor", log, "--report", report).stdout
    assert (
        "Drift (no_decision) since capture 50" in fpad("monitor", log, "--report", report, "--check", status=3).stdout
    )
    assert "&lt;script&gt;" in report.read_text()
    assert "<script" not in report.read_text()
    assert "left alone" in fpad("monitor", log, "--report", log, status=2).stderr
    assert not REPORT.describes(report)
    evaluation = report.with_name("evaluation.html")
    evaluation.write_text(re.sub("<title>.*?</title>", "<title>Evaluation</title>", report.read_text(), count=1))
    assert REPORT.describes(evaluation)
    assert "left alone" in fpad("monitor", log, "--report", evaluation, status=2).stderr


def test_logs_of_the_library_and_the_command(engine, tmp_path):
    prints = [simulate(seed, live=True, finger=seed) for seed in range(910, 916)]
    log = AuditLog(tmp_path / "audit.jsonl")
    before = [engine.score(pixels, "virtual") for pixels in prints]
    for device, change in {
        "unchanged": lambda pixels: pixels,
        "blurred": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 3),
        "dimmed": lambda pixels: cv2.convertScaleAbs(pixels, alpha=0.6),
    }.items():
        for result in before * 20 + [engine.score(change(pixels), "virtual") for pixels in prints] * 33:
            log.write(result, device)
    cv2.imwrite(str(tmp_path / "print.png"), prints[0])
    (tmp_path / "damaged.png").write_bytes(b"?")
    (tmp_path / "rows").write_text(fpad("score", tmp_path, "-s", "virtual", "-f", "jsonl", status=1).stdout)
    states = {device["device"]: device["status"] for device in findings(log.path, tmp_path / "rows")}
    assert states == {None: "too_few_captures", "unchanged": "steady", "blurred": "drift", "dimmed": "drift"}
