import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

import capture_files as files
from fpad_sdk import ImageError, Sensor
from fpad_sdk._support.workers import WorkerError, Workers
from fpad_sdk.capture.codecs import isolation, wsq
from fpad_sdk.capture.read import read_capture

PLAIN = Sensor("plain", 500)
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


def digest(data=None):
    return read_capture(data or files.wsq(), PLAIN).digest()


@pytest.fixture
def child(monkeypatch):
    """The one process that will take the next file."""
    monkeypatch.setattr(isolation, "_workers", Workers(bare=True))
    digest()
    (one,) = isolation._workers.started
    return one.process


def run_host(tmp_path, program):
    """A script with no `__main__` guard. Gives the words that it printed."""
    (tmp_path / "a.wsq").write_bytes(files.wsq())
    (tmp_path / "host.py").write_text(
        "import os, sys\nfrom fpad_sdk.capture.codecs import isolation\nfrom fpad_sdk.capture.read import *\n"
        "read = lambda: read_capture('a.wsq', Sensor('a', 500)).digest()\n"
        "pid = lambda: next(iter(isolation._workers.started)).process.pid\n" + program
    )
    command = [sys.executable, "-W", "error::ResourceWarning", "host.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60, check=False)
    assert done.stderr == ""
    return done.stdout.split()


def test_the_child_is_reused(child):
    digest()
    assert [one.process for one in isolation._workers.started] == [child]


def test_threads_get_their_own_pictures():
    inputs = [files.wsq(), files.FILES["tiff lzw"]()] * 20
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(digest, inputs)) == [digest(inputs[0]), digest(inputs[1])] * 20


def test_a_child_that_died_while_idle_is_replaced(child):
    expected = digest()
    child.kill()
    child.wait()
    assert digest() == expected


@posix
def test_a_hung_child_is_ended_and_replaced(child, monkeypatch):
    expected = digest()
    child.send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch, pytest.raises(ImageError, match="took over"):
        patch.setattr(isolation, "SECONDS", 0.2)
        digest()
    assert child.poll() is not None and digest() == expected


def test_a_child_ends_a_hung_codec_by_itself(child, monkeypatch):
    monkeypatch.setattr(child, "kill", lambda: None)
    with pytest.raises(WorkerError, match="took over"):
        isolation._workers.call(lambda: sum(range(10**15)), seconds=0.1)  # It holds the GIL, as a codec does.
    assert child.returncode == 1


def test_a_child_imports_neither_the_sdk_nor_numpy(child):
    assert not {"fpad_sdk", "numpy"} & isolation._workers.call(lambda: set(__import__("sys").modules))


def test_a_crash_is_an_image_error(real_data, capfd):
    files.wsq()  # Skips without the codec.
    data = bytearray((real_data / "formats/wsq-original.wsq").read_bytes())
    expected = np.asarray(Image.open(real_data / "formats/wsq-converted.png").convert("L"))
    np.testing.assert_array_equal(read_capture(data, PLAIN).pixels, expected)
    original, data[17553] = bytes(data), 40
    with pytest.raises(ImageError, match="damaged"):
        read_capture(data, PLAIN)
    np.testing.assert_array_equal(read_capture(original, PLAIN).pixels, expected)
    assert capfd.readouterr() == ("", "")


@posix
def test_a_forked_host_gets_its_own_child_and_leaves_its_parents(tmp_path):
    words = run_host(
        tmp_path,
        "print(read(), pid(), flush=True)\n"
        "if os.fork() == 0:\n    print(read(), pid())\n    sys.exit()\n"
        "os.wait()\nprint(read(), pid(), 'PIL' in sys.modules or '_wsq' in sys.modules)",
    )
    assert words[0:6:2] == [digest()] * 3
    assert words[1] == words[5] != words[3]
    assert words[6] == "False"


def test_an_exit_handler_can_still_decode(tmp_path):
    run_host(tmp_path, "")
    program = "import atexit\natexit.register(lambda: print(read()))\n" + (tmp_path / "host.py").read_text() + "read()"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == [digest()]


@posix
def test_the_child_dies_with_a_killed_host(tmp_path):
    (pid,) = run_host(tmp_path, "read()\nprint(pid(), flush=True)\nos.kill(os.getpid(), 9)")
    try:
        orphan = psutil.Process(int(pid))
        for _ in range(100):
            if psutil.wait_procs([orphan], timeout=0.1)[0] or orphan.status() == psutil.STATUS_ZOMBIE:
                return
    except psutil.NoSuchProcess:
        return
    pytest.fail("the child outlived its host")


def test_without_the_package_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setattr(wsq, "_has_codec", lambda: False)
    with pytest.raises(ImageError, match="pip install wsq"):
        digest()


def test_without_an_interpreter_the_error_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr(isolation, "_workers", Workers(bare=True))
    monkeypatch.setattr(sys, "executable", str(Path(tmp_path, "missing")))
    with pytest.raises(ImageError, match="child process, which can't start"):
        digest()
