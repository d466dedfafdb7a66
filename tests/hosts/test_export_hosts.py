"""The examples that run an exported file without Python: C++, Node.js and a page in Chromium."""

import json
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from c_support import need, output_of
from command import score_rows
from export_support import EXAMPLES, built_cpp_example
from fpad_sdk import export

JAVASCRIPT, BROWSER = EXAMPLES / "javascript", Path(__file__).with_name("browser")
# Each frame's exit status.
FRAMES = {"live": 0, "spoof": 1, "blank": 1, "noise": 1, "short": 2, "long": 2, "twice": 2, "empty": 2}


def need_packages(folder):
    need("node")
    if not (folder / "node_modules").is_dir():
        pytest.skip(f"`npm install` was not run in {folder}")


@pytest.fixture(scope="module")
def files(tmp_path_factory, live, spoof):
    folder, whole = tmp_path_factory.mktemp("hosts"), live.tobytes()
    export(folder / "reader.onnx", sensor="virtual", size=live.shape[::-1])
    (folder / "damaged.onnx").write_bytes((folder / "reader.onnx").read_bytes()[:100_000])
    noise = np.random.default_rng(0).bytes(live.size)
    contents = [whole, spoof.tobytes(), b"\xff" * live.size, noise, whole[:-1], whole + b"\0", whole * 2, b""]
    for name, content in zip(FRAMES, contents, strict=True):
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture(scope="module", params=["c++", "node"])
def host(request, files):
    if request.param == "c++":
        return [built_cpp_example(files)]
    need_packages(JAVASCRIPT)
    return [shutil.which("node"), JAVASCRIPT / "verify.js"]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        *((f"reader.onnx {frame}", status) for frame, status in FRAMES.items()),
        *((arguments, 2) for arguments in ("reader.onnx missing", "missing live", "damaged.onnx live")),
        *((arguments, 2) for arguments in ("reader.onnx", "reader.onnx spoof live")),
    ],
)
def test_a_host_accepts_one_whole_live_frame_and_nothing_else(host, files, arguments, status):
    command = [*host, *arguments.split()]
    done = subprocess.run(command, cwd=files, env={}, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (status, "refuse\n" if status else "accept\n"), done.stderr
    assert done.stderr or status < 2


@pytest.fixture
def visit(tmp_path):
    """Serves the example from `tmp_path` on loopback. Gives what the page showed at the start, and for each frame."""
    need("chromium")
    need_packages(JAVASCRIPT)
    need_packages(BROWSER)
    for name in ("index.html", "judge.js", "node_modules"):
        (tmp_path / name).symlink_to(JAVASCRIPT / name)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        url = f"http://127.0.0.1:{server.server_port}/"

        def shown(*frames):
            seen = json.loads(output_of("node", BROWSER / "visit.js", shutil.which("chromium"), url, *frames))
            assert all(request.startswith(url) for request in seen["requests"])
            return seen["shown"]

        threading.Thread(target=server.serve_forever).start()
        yield shown
        server.shutdown()


def test_the_page_accepts_one_whole_live_frame_and_nothing_else(visit, files, tmp_path):
    shutil.copy(files / "reader.onnx", tmp_path)
    # Each refusal follows an acceptance, which must not stay on the page.
    frames = [one for frame in list(FRAMES)[1:] for one in ("live", frame)]
    answers = [["accept", ""], ["refuse", ""], ["refuse", "A frame must have 92160 bytes."]]
    assert visit(*(files / frame for frame in frames)) == [["ready", ""], *(answers[FRAMES[one]] for one in frames)]


@pytest.mark.parametrize("fault", ["missing", "damaged"])
def test_the_page_refuses_without_its_export(visit, files, tmp_path, fault):
    if fault == "damaged":
        shutil.copy(files / "damaged.onnx", tmp_path / "reader.onnx")
    [(verdict, problem)] = visit()
    assert verdict == "refuse"
    assert problem


def test_the_examples_folder_still_scores_with_its_packages_installed():
    need_packages(JAVASCRIPT)
    assert [row["decision"] for row in score_rows(EXAMPLES, "--sensor", "virtual")] == ["bona_fide", "attack"]
