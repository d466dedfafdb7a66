import base64
import csv
import io
import json
import os
import signal
import subprocess
import sys
from unittest.mock import Mock

import cv2
import pytest
from attrs import evolve
from PIL import Image
from typer.testing import CliRunner

from capture_files import transaction, type_14
from command import COMMAND, fpad, score_rows
from fpad_sdk import Decision, PadEngine, Reason
from fpad_sdk._support import processes
from fpad_sdk.cli.app import app
from fpad_sdk.cli.inputs import Inputs
from fpad_sdk.result import Box, FingerResult, Hint
from fpad_sdk.simulator import simulate

FIELDS = ["path", "sensor", "decision", "score", "threshold", "reason", "error"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's file names, signals or devices")


def test_a_row_is_the_engines_audit_record():
    result = PadEngine().score("print.png", "virtual").to_dict()
    [row] = score_rows("print.png", "--sensor", "virtual")
    assert list(row)[: len(FIELDS)] == FIELDS
    assert row == {"path": "print.png", "error": None, **result, "time": row["time"]}


def test_rows_go_to_the_audit_log_with_the_device(folder, lenient):
    call = "print.png", "missing.png", *lenient, "--device", "gate-7", "--audit-log"
    rows = score_rows(*call, "log.jsonl", status=1) + score_rows(*call, "log.jsonl", status=1)
    assert [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()] == rows
    assert {row["device"] for row in rows} == {"gate-7"}
    assert "left alone" in fpad("score", *call, "blank.png", status=2).stderr


def test_a_dash_reads_standard_input(png, lenient):
    def piped(data, *paths):
        result = CliRunner().invoke(app, ["score", *paths, *map(str, lenient), "-f", "jsonl"], input=data)
        return result.exit_code, [(row["path"], row["is_live"]) for row in map(json.loads, result.stdout.splitlines())]

    assert piped(png, "blank.png", "-") == (0, [("blank.png", False), ("-", True)])
    assert piped(b"", "-") == piped(png[:200], "-") == (1, [("-", False)])
    assert piped(png, "-", "-") == (2, [])


def test_a_capture_on_the_command_line_stays_out_of_the_rows(png, lenient):
    text = base64.b64encode(png).decode()
    rows = score_rows(f"data:image/png;base64,{text}", text, *lenient, status=1)
    assert [(row["path"], row["is_live"]) for row in rows] == [("<text>", True), ("<text>", False)]
    assert "Base64" in rows[1]["error"] and text[:12] not in json.dumps(rows)


def test_a_row_lists_its_fingers_and_hints(lenient, monkeypatch):
    box = Box(0, 0, 9, 9)
    fingers = (
        FingerResult(box=box, decision=Decision.BONA_FIDE, score=0.9, reason=None),
        FingerResult(box=box, decision=Decision.ATTACK, score=0.1, reason=None),
        FingerResult(box=box, decision=Decision.NO_DECISION, score=None, reason=Reason.POOR_CAPTURE),
    )
    slap = evolve(
        PadEngine().score("print.png", "virtual"),
        decision=Decision.ATTACK,
        fingers=fingers,
        hints=(Hint.BLURRED, Hint.TOO_DARK),
    )
    monkeypatch.setattr(PadEngine, "score", lambda *_, **__: slap)
    listed, hints = "pass 0.900; attack 0.100; poor_capture -", "blurred; too_dark"
    _, line = fpad("score", "print.png", *lenient).stdout.splitlines()
    assert line.endswith(f"print.png  [fingers: {listed}]  [hints: {hints}]") and "bona_fide" not in line
    [row] = csv.DictReader(io.StringIO(fpad("score", "print.png", *lenient, "-f", "csv").stdout))
    assert (row["fingers"], row["hints"]) == (listed, hints)
    assert score_rows("print.png", *lenient)[0]["fingers"] == [finger.to_dict() for finger in fingers]


def test_one_bad_image_of_a_record_spoils_its_own_row_alone(folder, png, lenient):
    images = [type_14(png, "PNG", scale=(1, dpi, dpi)) for dpi in (1000, 500)]
    (folder / "in").mkdir()
    (folder / "in/a.EFT").write_bytes(transaction(*images))
    bad, good = score_rows("in", *lenient, status=1)
    assert (bad["finger"], bad["is_live"], good["finger"], good["is_live"]) == (0, False, 1, True)
    assert "1000 dpi" in bad["error"]


@pytest.mark.filterwarnings("error")
def test_worker_processes_give_the_same_rows(lenient, monkeypatch):
    monkeypatch.setattr(processes, "core_count", lambda: 2)
    monkeypatch.setattr(processes, "WORTHWHILE_SECONDS", 0)
    monkeypatch.setattr(processes, "SECONDS_PER_WORKER", 1e-9)
    # Each worker is ready before the next file is handed out.
    monkeypatch.setattr(processes, "Thread", lambda target, args, daemon: Mock(start=lambda: target(*args)))
    call = *["print.png", "blank.png", "missing.png"] * 100, *lenient, "-f", "csv"
    assert fpad("score", *call, status=1).stdout == fpad("score", *call, "--workers", "1", status=1).stdout


def test_the_starter_tells_simulated_spoofs_and_calls_them_simulated():
    cv2.imwrite("spoof.png", simulate(1, live=False))
    result = fpad("score", "print.png", "spoof.png", "--sensor", "virtual")
    assert "simulated" in result.stderr
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["decision", "bona_fide", "attack"]


def test_decisions_do_not_change_the_exit_status(strict):
    assert fpad("score", "print.png", "blank.png", *strict).stdout.splitlines() == [
        "decision     score  reason                path",
        "attack       0.119  -                     print.png",
        "no_decision  -      no_finger             blank.png",
    ]


def test_a_bad_file_does_not_stop_the_others(folder, png, lenient):
    (folder / "cut.png").write_bytes(png[:200])
    (folder / "empty").mkdir()
    *bad, good = score_rows("cut.png", "missing.png", "empty", "x" * 5000, "", "print.png", *lenient, status=1)
    assert (good["decision"], good["error"]) == ("bona_fide", None)
    assert len(bad) == 5
    for row in bad:
        assert (list(row), row["decision"], row["score"]) == (list(good), "no_decision", None)
        assert row["error"]
    assert "no images" in bad[2]["error"]
    assert fpad("score", "missing.png", *lenient, status=1).stdout.count("missing.png") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--sensor"),
        (["--sensor", "virtaul"], "Did you mean 'virtual'"),
        (["--sensor", "virtual", "--format", "xml"], "jsonl"),
        (["--sensor", "virtual", "--model", "print.png"], "not a .fpad file"),
        (["--sensor", "virtual", "--threshold", "0"], "above 0"),
        (["--sensor", "virtual", "--threshold", "nan"], "above 0"),
        (["--sensor", "virtual", "--dpi", "1000"], "500 dpi"),
        (["--sensor", "virtual", "--backend", "abacus"], "onnxruntime"),
        (["--sensor", "virtual", "--overlay", "blank.png"], "is a file"),
    ],
)
def test_a_wrong_call_gives_status_2_and_no_rows(options, message):
    result = fpad("score", "print.png", *options, status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_the_threshold_can_be_replaced(lenient):
    [row] = score_rows("print.png", *lenient, "--threshold", "0.95")
    assert (row["decision"], row["threshold"]) == ("attack", 0.95)


def test_a_reader_that_is_not_onboarded_decides_only_on_request():
    call = "print.png", "--sensor", "new-reader", "--dpi", "500"
    assert "fpad onboard DATA --sensor new-reader" in fpad("score", *call).stderr
    assert score_rows(*call)[0]["reason"] == "sensor_not_onboarded"
    assert score_rows(*call, "--allow-unvalidated")[0]["reason"] is None
    assert "chance" in fpad("score", *call, "--allow-unvalidated").stderr


@on_linux
def test_a_descriptors_file_is_read_before_a_worker_could_open_its_own(folder, png):
    (folder / "a.png").write_bytes(png)
    with (folder / "a.png").open("rb") as file:
        (item,) = Inputs([f"/dev/fd/{file.fileno()}"])
    assert item.source.data == png


@on_linux
def test_folders_are_searched_in_order_past_litter_and_loops(folder, png, lenient):
    images = [f"in/{number:02}.png" for number in range(20)] + ["in/b.png/deep/c.PNG", "in/z.png"]
    for name in [*images, "in/._z.png", "in/__MACOSX/z.png", "in/node_modules/z.png", "in/Thumbs.db", "in/notes.txt"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(png)
    (folder / "in/b.png/up").symlink_to(folder / "in")
    assert [row["path"] for row in score_rows("in", *lenient, "--workers", "3")] == images
    assert "not those of images: 1." in fpad("score", "in", *lenient).stderr


@on_linux
def test_a_broken_link_spoils_its_own_row_alone(folder, png, lenient):
    (folder / "in").mkdir()
    (folder / "in/a.png").symlink_to("a.png")
    (folder / "in/b.png").symlink_to("nowhere")
    (folder / "in/c.png").write_bytes(png)
    assert [row["error"] is None for row in score_rows("in", *lenient, status=1)] == [False, False, True]


def test_each_finger_of_a_file_gets_a_row(lenient):
    Image.open("print.png").save("two.tif", save_all=True, append_images=[Image.open("blank.png")])
    rows = score_rows("two.tif", *lenient)
    assert [(row["finger"], row["decision"]) for row in rows] == [(0, "bona_fide"), (1, "no_decision")]
    assert "two.tif (finger 1)" in fpad("score", "two.tif", *lenient).stdout


def test_a_real_record_with_two_fingers(real_data):
    rows = score_rows(real_data / "formats/twofingers.fir", "--sensor", "generic-500dpi")
    assert [row["finger"] for row in rows] == [0, 1]


@on_linux
def test_odd_names_stay_text_in_every_format(folder, png, lenient):
    names = ["=1+1.png", "[red]a.png", "a\nbona_fide.png", "\x1b[2J.png", 'é,"\r.png']
    names.append(os.fsdecode(b"\xff.png"))
    for name in names:
        (folder / name).write_bytes(png)

    assert [row["path"] for row in score_rows(*names, *lenient)] == names
    lines = fpad("score", *names, *lenient).stdout.splitlines()[1:]
    shown = [*names[:2], r"a\nbona_fide.png", r"\x1b[2J.png", r'é,"\r.png', r"\udcff.png"]
    assert [line.split()[-1] for line in lines] == shown
    text = fpad("score", *names, *lenient, "--format", "csv").stdout_bytes.decode()
    rows = list(csv.DictReader(io.StringIO(text, newline="")))
    assert list(rows[0]) == [*FIELDS, "finger", "fingers", "hints"]
    assert [row["path"] for row in rows] == ["'=1+1.png", *names[1:-1], r"\udcff.png"]
    assert float(rows[0]["score"]) == pytest.approx(0.88, abs=0.01)


def test_scoring_imports_nothing_heavy_and_leaves_the_home_empty(folder):
    (folder / "home").mkdir()
    (folder / "print.png").rename("é.png")
    environment = {**os.environ, "HOME": str(folder / "home"), "PYTHONIOENCODING": "ascii"}
    call = [sys.executable, "-X", "importtime", *COMMAND[1:], "score", "é.png", "--sensor", "virtual"]
    done = subprocess.run(call, capture_output=True, text=True, env=environment, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "sklearn", "scipy", "rich", "pytest", "fpad_sdk.training", "fpad_sdk.evaluation"}
    assert r"\xe9.png" in done.stdout
    assert not any((folder / "home").iterdir())


@on_linux
@pytest.mark.parametrize("status", [130, 141])
def test_ctrl_c_and_a_closed_pipe_end_it_quietly(status):
    call = [*COMMAND, "score", *["print.png"] * 20_000, "--sensor", "biometrika-fx2000", "--format", "jsonl"]
    # A test run in the background inherits a shell's order to ignore Ctrl-C.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    signal.signal(signal.SIGINT, previous)
    assert json.loads(process.stdout.readline())["path"] == "print.png"
    if status == 130:
        process.send_signal(signal.SIGINT)
    else:
        process.stdout.close()
    assert process.communicate()[1] == b""
    assert process.returncode == status
