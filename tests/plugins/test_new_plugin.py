import json
import os
import runpy
import subprocess
import sys

import cv2
import pytest

from command import COMMAND, fpad
from fpad_sdk import Sensor
from fpad_sdk.simulator import simulate
from vendors import write_model


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_generated_plugin_installs_passes_its_tests_and_scores_with_its_own_model(tmp_path):
    def run(*call):
        path = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
        done = subprocess.run(call, capture_output=True, text=True, env={**os.environ, "PYTHONPATH": path})
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert "src/fpad_reader_3m_x1/__init__.py" in fpad("new-plugin", "3M-x1", "--dpi", "569").stdout
    write_model(tmp_path / "3M-x1/src/fpad_reader_3m_x1/model.fpad", Sensor("3M-x1", 569), 2.0)
    (tmp_path / "3M-x1/.gitignore").write_text("*.fpad\n")
    offline = "--no-build-isolation", "--no-deps", "--no-index", "--no-cache-dir", "--disable-pip-version-check"
    run(sys.executable, "-m", "pip", "install", "--target", "site", *offline, "./3M-x1")
    shipped = {path.name for path in (tmp_path / "site/fpad_reader_3m_x1").iterdir()} - {"__pycache__"}
    assert shipped == {"__init__.py", "model.fpad"}

    assert " passed" in run(sys.executable, "-m", "pytest", "3M-x1")
    cv2.imwrite("print.png", simulate(1, live=True))
    row = json.loads(run(*COMMAND, "score", "print.png", "--sensor", "3M-x1", "--format", "jsonl"))
    assert (row["decision"], row["score"]) == ("bona_fide", pytest.approx(0.88, abs=0.01))


def test_the_facts_of_the_command_line_are_declared():
    fpad("new-plugin", "acme", "--inverted", "--bits", "4", "--size", "256x288", "--packing", "msb-first")
    reader = runpy.run_path("acme/src/fpad_reader_acme/__init__.py")["READER"]
    assert reader == Sensor("acme", 500, inverted=True, bits=4, width=256, height=288, packing="msb-first")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (["my reader"], "can't name a plugin"),
        (['a"b'], "can't name a plugin"),
        (["."], "can't name a plugin"),
        (["virtual"], "already provided by 'fpad-sdk'"),
        (["acme", "--dpi", "19.7"], "dpi"),
        (["used"], "exists already"),
        (["used/notes"], "exists already"),
    ],
)
def test_a_bad_name_is_refused_and_nothing_is_touched(tmp_path, call, message):
    (tmp_path / "used").mkdir()
    (tmp_path / "used/notes").write_text("mine")
    assert message in fpad("new-plugin", *call, status=2).stderr
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["notes", "used"]
