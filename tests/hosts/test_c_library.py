import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from c_support import built_library, link_flags, need, output_of
from capture_files import saved
from command import fpad
from fpad_sdk import Decision, Reason, Sensor
from fpad_sdk.fingers.simulated_touch import simulate_touch
from fpad_sdk.result import Hint
from vendors import write_model

EXAMPLES = Path(__file__).parents[2] / "examples"
JNA = "/usr/share/java/jna.jar"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return built_library(tmp_path_factory.mktemp("c") / "the host's libs")


@pytest.fixture(scope="module")
def frames(live, spoof):
    return {
        "live": live,
        "spoof": spoof,
        "both": np.hstack([live, np.full((len(live), 60), live[0, 0]), spoof]),
        "blank": np.full((300, 300), 255, np.uint8),
        "part": live[: len(live) // 3],
    }


@pytest.fixture(scope="module")
def files(tmp_path_factory, frames):
    place = tmp_path_factory.mktemp("captures")
    for name, frame in frames.items():
        (place / name).write_bytes(saved(frame, "PNG"))
    return {name: place / name for name in frames}


class Library:
    """libfpad in this process, declared by its own header."""

    def __init__(self, folder):
        self.ffi = pytest.importorskip("cffi").FFI()
        header = (folder / "fpad.h").read_text()
        self.ffi.cdef(header[header.index("#define FPAD_MAX") : header.rindex("#ifdef __cplusplus")])
        self.lib = self.ffi.dlopen(str(folder / "libfpad.so"))
        self.engine = self.lib.fpad_open(self.ffi.NULL)

    @property
    def error(self):
        return self.ffi.string(self.lib.fpad_last_error()).decode()

    def call(self, function, *arguments):
        details = self.ffi.new("fpad_result *")
        self.ffi.buffer(details)[:] = b"\x01" * self.ffi.sizeof("fpad_result")
        arguments = [self.ffi.NULL if argument is None else argument for argument in arguments]
        return getattr(self.lib, function)(*arguments, details), details

    def verdict(self, struct):
        def name(kind, code):
            return self.ffi.string(self.ffi.cast(f"fpad_{kind}", code)).lower().removeprefix(f"fpad_{kind}_")

        reason = name("reason", struct.reason) if struct.reason else None
        return name("decision", struct.decision), reason, None if struct.score == -1 else struct.score


@pytest.fixture(scope="module")
def c(folder):
    return Library(folder)


@pytest.mark.parametrize("name", ["live", "spoof", "both", "blank", "part"])
def test_every_field_is_pythons(c, engine, frames, files, name):
    frame = frames[name]
    expected = engine.score(frame, "virtual")
    height, width = frame.shape
    padded = np.pad(frame, ((0, 0), (0, 7))).tobytes()[:-7]
    encoded = files[name].read_bytes()
    for live, details in (
        c.call("fpad_is_live", c.engine, padded, width, height, width + 7, b"virtual"),
        c.call("fpad_is_live_encoded", c.engine, encoded, len(encoded), b"virtual"),
    ):
        assert (live, c.error) == (expected.is_live, "")
        assert c.verdict(details) == (expected.decision, expected.reason, expected.score)
        assert (details.threshold, c.ffi.string(details.model).decode()) == (expected.threshold, expected.model)
        assert {hint for hint in Hint if details.hints & getattr(c.lib, f"FPAD_HINT_{hint.name}")} == {*expected.hints}
        fingers = details.fingers[0 : details.finger_count]
        assert [(*c.verdict(one), (one.x, one.y, one.width, one.height)) for one in fingers] == [
            (one.decision, one.reason, one.score, one.box) for one in expected.fingers
        ]
        assert not any(details.reserved)
    assert c.lib.fpad_is_live_encoded(c.engine, encoded, len(encoded), b"virtual", c.ffi.NULL) == expected.is_live


@pytest.mark.parametrize("name", ["live", "spoof", "blank"])
def test_a_touch_gives_pythons_verdict_and_frame(c, engine, frames, name):
    blank = np.full_like(frames[name], 255)
    touch = [blank, blank, *([] if name == "blank" else simulate_touch(frames[name], 12))]
    expected, (height, width) = engine.score_touch(touch, "virtual"), blank.shape
    pointers = [c.ffi.from_buffer("uint8_t[]", np.pad(frame, ((0, 0), (0, 7)))) for frame in touch]
    live, details = c.call("fpad_is_live_touch", c.engine, pointers, len(touch), width, height, width + 7, b"virtual")
    assert (live, c.error) == (name == "live", "")
    assert c.verdict(details) == (expected.decision, expected.reason, expected.score)
    assert details.frame == (-1 if name == "blank" else expected.frame)


def test_the_header_has_every_decision_reason_and_hint_and_keeps_its_layout(c):
    for kind in (Decision, Reason, Hint):
        constants = c.ffi.typeof(f"fpad_{kind.__name__.lower()}").elements
        names = {name.removeprefix(f"FPAD_{kind.__name__.upper()}_") for code, name in constants.items() if code}
        assert names == set(kind.__members__)
    offsets = [c.ffi.offsetof("fpad_result", name) for name in ("score", "hints", "model", "frame", "fingers")]
    assert (offsets, c.ffi.sizeof("fpad_result"), c.ffi.sizeof("fpad_finger")) == ([8, 24, 32, 104, 256], 1280, 64)


def test_a_bad_call_gives_0_zeros_and_its_cause(c, live):
    pixels, (height, width), most = live.tobytes(), live.shape, 2**31 - 1
    one, tiny = c.ffi.from_buffer("uint8_t[]", pixels), (8, 8, 8, b"virtual")
    closed = c.lib.fpad_open(c.ffi.NULL)
    c.lib.fpad_close(closed)
    for cause, function, *arguments in [
        ("NULL or closed", "fpad_is_live", None, pixels, width, height, width, b"virtual"),
        ("NULL or closed", "fpad_is_live", closed, pixels, width, height, width, b"virtual"),
        ("`pixels` is NULL", "fpad_is_live", c.engine, None, width, height, width, b"virtual"),
        ("`sensor` is NULL", "fpad_is_live", c.engine, pixels, width, height, width, None),
        ("Unknown reader", "fpad_is_live", c.engine, pixels, width, height, width, b"\xff\xfe"),
        ("empty", "fpad_is_live", c.engine, pixels, -width, -height, width, b"virtual"),
        ("empty", "fpad_is_live", c.engine, pixels, width, 0, width, b"virtual"),
        ("megapixels", "fpad_is_live", c.engine, pixels, most, most, most, b"virtual"),
        ("below the width", "fpad_is_live", c.engine, pixels, width, height, -width, b"virtual"),
        ("128 MB", "fpad_is_live", c.engine, pixels, width, height, most, b"virtual"),
        ("`frames` is NULL", "fpad_is_live_touch", c.engine, None, 1, *tiny),
        ("below 1", "fpad_is_live_touch", c.engine, [one], -1, *tiny),
        (r"`frames.1.` is NULL", "fpad_is_live_touch", c.engine, [one, c.ffi.NULL], 2, *tiny),
        ("1,?000", "fpad_is_live_touch", c.engine, [one] * 1001, 1001, *tiny),
        ("`bytes` is NULL", "fpad_is_live_encoded", c.engine, None, 100, b"virtual"),
        ("128 MB", "fpad_is_live_encoded", c.engine, pixels, 2**64 - 1, b"virtual"),
        ("empty|Not an image", "fpad_is_live_encoded", c.engine, pixels, 0, b"virtual"),
        ("Not an image", "fpad_is_live_encoded", c.engine, pixels, 100, b"virtual"),
    ]:
        answer, details = c.call(function, *arguments)
        assert answer == 0
        assert not any(c.ffi.buffer(details)[:])
        for engine in (closed, c.ffi.NULL):
            c.lib.fpad_close(engine)
        assert re.search(cause, c.error)


def test_a_named_model_scores_and_a_missing_one_is_named(c, live, tmp_path):
    model = write_model(tmp_path / "modèle.fpad", Sensor("acme", 500), offset=-5)
    engine = c.lib.fpad_open(bytes(model))
    answer, details = c.call("fpad_is_live", engine, live.tobytes(), *live.shape[::-1], live.shape[1], b"acme")
    assert (answer, details.decision) == (0, c.lib.FPAD_DECISION_ATTACK)
    assert not c.lib.fpad_open(b"absent.fpad")
    assert "absent.fpad" in c.error
    for odd in ("", "x"):  # One of the two errors is cut inside a character.
        assert not c.lib.fpad_open((odd + "é" * 3000).encode())
        assert c.error.endswith("é")


@pytest.fixture(scope="module")
def host(folder, files, tmp_path_factory):
    """Runs a scenario of c_host.c, with no environment variables but those given."""
    program = tmp_path_factory.mktemp("host") / "c_host"
    output_of("cc", Path(__file__).with_name("c_host.c"), "-I", folder, "-o", program, "-pthread", "-ldl", "-lm")

    def run(scenario, library=folder, captures=(files["live"], files["spoof"]), status=0, **env):
        return output_of(program, library / "libfpad.so", scenario, *captures, status=status, env=env, cwd="/")

    return run


@pytest.mark.parametrize(
    "scenario", ["threads", "1 MB stacks", "128 KB stacks", "coroutine", "process state", "unloaded", "forks"]
)
def test_it_serves_a_host_that_sets_no_variable(host, scenario):
    assert host(scenario) == ""


def test_the_hosts_variables_change_neither_python_nor_the_locale(host, live, tmp_path):
    (tmp_path / "numpy.py").write_text("raise SystemExit(9)")
    (tmp_path / "live.tif").write_bytes(saved(live, "TIFF", compression="tiff_lzw"))  # A child process decodes it.
    variables = {"PYTHONHOME": str(tmp_path), "PYTHONPATH": str(tmp_path), "LANG": "C.UTF-8"}
    assert host("process state", captures=[tmp_path / "live.tif"], **variables) == ""


def test_a_deleted_environment_is_an_error(host, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone/python"))
    assert "gone/python: the environment was moved or deleted" in host("decisions", built_library(tmp_path), status=3)


def test_a_broken_environment_is_an_error_until_it_is_repaired(host, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.syspath_prepend(tmp_path)
    built_library(tmp_path)
    for module, source, cause in [
        ("numpy", "raise SystemExit('no BLAS')", "no BLAS"),
        ("cv2", "raise ImportError('libGL.so.1')", "libGL.so.1"),
    ]:
        (tmp_path / f"{module}.py").write_text(source)
        assert re.search(f"{cause}.*fpad doctor", host("decisions", tmp_path, status=3))
        (tmp_path / f"{module}.py").unlink()
    assert host("decisions", tmp_path) == "1 2 \n"


def test_a_decoder_that_dies_sends_the_host_no_sigpipe(host, files, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "decoder.pth").write_text(f"import sys; sys.executable = {shutil.which('true')!r}")
    noise = np.random.default_rng(0).integers(256, size=(600, 600), dtype=np.uint8)  # More than a pipe holds.
    (tmp_path / "noise.tif").write_bytes(saved(noise, "TIFF", compression="tiff_lzw"))
    printed = host("decisions", built_library(tmp_path), [files["live"], tmp_path / "noise.tif"])
    assert re.match("1 0 .*crashed", printed)


def c_example(folder):
    output_of("cc", "-std=c99", "-Wall", "-Werror", EXAMPLES / "c/verify.c", *link_flags(folder), "-o", folder / "c")
    return [folder / "c"]


def cpp_example(folder):
    need("c++")
    output_of("c++", "-x", "c++", EXAMPLES / "c/verify.c", *link_flags(folder), "-o", folder / "cpp")
    return [folder / "cpp"]


def java_example(folder):
    need("java", "javac", JNA)
    output_of("javac", "-cp", JNA, "-d", folder, EXAMPLES / "java/Verify.java")
    return ["java", "-cp", f"{JNA}:{folder}", f"-Djna.library.path={folder}", "Verify"]


def csharp_example(folder):
    need("mcs", "mono")
    output_of("mcs", f"-out:{folder}/Verify.exe", EXAMPLES / "csharp/Verify.cs")
    return ["mono", folder / "Verify.exe"]


@pytest.mark.parametrize("example", [c_example, cpp_example, java_example, csharp_example])
def test_an_example_decides_as_python_does(folder, files, engine, example):
    program, *arguments = example(folder)
    expected = []
    for result in engine.score_batch(list(files.values()), "virtual"):
        score = -1 if result.score is None else result.score
        expected.append(f"{'accept' if result.is_live else 'refuse'} {result.decision} {score:.6f}")
        expected += [f"  finger at x={finger.box.x}: {finger.decision}" for finger in result.fingers]
    printed = output_of(shutil.which(program), *arguments, "virtual", *files.values(), __file__, status=1, env={})
    assert printed.splitlines() == [*expected, "refuse error 0.000000"]


def test_the_command_replaces_its_own_files_and_no_others(folder, tmp_path, monkeypatch):
    assert fpad("build-c", "-o", folder).stdout.splitlines() == [
        str(folder / name) for name in ("libfpad.so", "fpad.h", "fpad.pc")
    ]
    (tmp_path / "fpad.h").write_text("int mine;")
    assert "left alone" in fpad("build-c", "-o", tmp_path, status=2).stderr
    monkeypatch.setenv("CC", "no-such-cc")
    assert "no C compiler 'no-such-cc'" in fpad("build-c", "-o", tmp_path / "new", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["fpad.h"]
