import re

import pytest

from command import fpad
from fpad_sdk import Sensor
from fpad_sdk._support import extras
from fpad_sdk.cli.doctor import Severity, cpu_name, diagnose
from fpad_sdk.model.file import load_model
from fpad_sdk.model.schema import Gate
from vendors import install, reader_source, write_model

CPU = "--backend", "onnxruntime"
BACKENDS = """
    from fpad_plugins.backends.onnx_runtime import OnnxRuntimeBackend
    from fpad_sdk import BackendError

    class Drifting(OnnxRuntimeBackend):
        def run(self, patches):
            return super().run(patches) + 3

    class Crashing(OnnxRuntimeBackend):
        def run(self, patches):
            raise RuntimeError("lost the device")

    def without_device(*args):
        raise BackendError("There is no accelerator.")

    @hookimpl
    def fpad_backends():
        return {"drifting": Drifting, "crashing": Crashing, "accelerator": without_device}
"""


def test_a_sound_installation_passes_and_its_back_end_is_timed():
    text = fpad("doctor", *CPU).stdout
    milliseconds = re.search(r"ok +back end onnxruntime: gives the known answers .*; ([\d.]+) ms", text)[1]
    assert float(milliseconds) > 0
    assert "No problem found" in text
    assert float(re.search(rf"ok +speed: one score takes ([\d.]+) ms .* on {re.escape(cpu_name())}", text)[1]) > 0


def test_a_wrong_back_end_is_a_problem_and_an_absent_one_only_if_required(folder, monkeypatch):
    install(folder, monkeypatch, "acme", BACKENDS)
    found = {finding.subject: finding for finding in diagnose()}
    assert found["back end onnxruntime"].status is Severity.OK
    assert found["back end accelerator"].status is Severity.ABSENT
    for name, cause in (("drifting", "reference outputs"), ("crashing", "lost the device")):
        assert found[f"back end {name}"].status is Severity.PROBLEM
        assert cause in found[f"back end {name}"].text
    assert "There is no accelerator" in fpad("doctor", "--backend", "accelerator", status=1).stdout
    assert "No plugin provides" in fpad("doctor", "--backend", "abacus", status=1).stdout


def test_a_missing_extra_gets_its_install_line(monkeypatch):
    monkeypatch.setitem(extras.EXTRAS, "train", ("no_such_module",))
    assert re.search(r'absent +extra train: .*pip install "fpad-sdk\[train\]"', fpad("doctor", *CPU).stdout)


@pytest.mark.parametrize(
    ("ours", "hosts"),
    [
        ("opencv-python-headless", "opencv-python"),
        ("opencv-python-headless", "opencv-contrib-python"),
        ("onnxruntime", "onnxruntime-gpu"),
    ],
)
def test_two_builds_clash_and_the_cure_keeps_the_hosts(folder, monkeypatch, ours, hosts):
    install(folder, monkeypatch, hosts, "")
    cure = f"pip uninstall -y {ours} {hosts} && .* -m pip install {hosts}==1.2$"
    assert re.search(f"^problem .*{ours} and {hosts} clash.*{cure}", fpad("doctor", *CPU, status=1).stdout, re.M)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("raise OSError('libacme.so is missing')", "libacme.so is missing"),
        (reader_source("virtual"), "claimed by 'acme' and 'fpad-sdk'"),
        (reader_source("acme", model="absent.fpad"), "Can't read the model absent.fpad"),
        (reader_source("acme", dpi=1000, model="lenient.fpad"), "1000"),
        (reader_source("other", model="lenient.fpad"), "lenient.fpad is never used"),
    ],
    ids=["broken", "disputed", "missing model", "other dpi", "foreign model"],
)
def test_a_vendors_fault_is_named_once(folder, monkeypatch, lenient, source, message):
    install(folder, monkeypatch, "acme", source)
    [problem] = [line for line in fpad("doctor", *CPU, status=1).stdout.splitlines() if line.startswith("problem")]
    assert message in problem


def test_a_named_model_is_checked(folder):
    assert "not a .fpad file" in fpad("doctor", "--model", "print.png", status=1).stdout
    model = write_model(folder / "m.fpad", Sensor("acme", 500))
    assert "pipeline for-acme" in fpad("doctor", "--model", model, *CPU).stdout


def test_a_reader_without_the_live_skin_gate_gets_a_warning(folder):
    old = write_model(folder / "old.fpad", Sensor("acme", 500))
    assert re.search(r"warning +reader acme: .*gate.*Onboard it again", fpad("doctor", "--model", old, *CPU).stdout)
    model = load_model(old)
    gate = Gate(role="skin", output=model.readers[0].output, pooling=model.pipelines[0].pooling, floor=0.0)
    new = write_model(folder / "new.fpad", Sensor("acme", 500), gates=(gate,))
    assert "warning" not in {line.partition(" ")[0] for line in fpad("doctor", "-m", new, *CPU).stdout.splitlines()}
