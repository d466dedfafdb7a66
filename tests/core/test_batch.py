"""`score_batch` scores each capture as it was yielded, in threads and in worker processes."""

import array
import io
import os
import subprocess
import sys
import time
from functools import partial
from itertools import count, islice

import cv2
import numpy as np
import psutil
import pytest
from PIL import Image, ImageSequence

import batch_work
from capture_files import saved
from fpad_plugins.backends.onnx_runtime import OnnxRuntimeBackend
from fpad_sdk import ImageError, PadEngine, Sensor, SettingError
from fpad_sdk._support import processes, threads
from fpad_sdk.capture.read import read_capture
from fpad_sdk.simulator import simulate


@pytest.fixture(scope="module")
def captures():
    return [simulate(seed, live=seed == 3, finger=800 + seed) for seed in range(4)]


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(processes, "core_count", lambda: 2)


def children():
    return {child.pid for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE}


def worker_of(engine, work=batch_work.where, items=None):
    """The first result that a worker process gave."""
    results = engine.map(work, items or range(20_000), processes="all")
    return next(result for result in results if result[1] != os.getpid())


@pytest.fixture(scope="module")
def pooled():
    """An engine whose one worker is ready."""
    with PadEngine() as engine, pytest.MonkeyPatch.context() as patch:
        patch.setattr(processes, "core_count", lambda: 2)
        worker_of(engine)
        yield engine


def frames(kind, captures, folder):
    data = saved(captures[0], kind, save_all=True, append_images=[*map(Image.fromarray, captures[1:])])
    return ImageSequence.Iterator(Image.open(io.BytesIO(data)))


def closed_files(captures, folder):
    for capture in captures:
        cv2.imwrite(str(folder / "a.png"), capture)
        with Image.open(folder / "a.png") as image:
            yield image


def one_file(captures, folder):
    for capture in captures:
        cv2.imwrite(str(folder / "a.bmp"), capture)
        yield folder / "a.bmp"
        (folder / "a.bmp").unlink()


def one_buffer(wrap, captures, folder):
    buffer = bytearray(len(saved(captures[0], "BMP")))
    for capture in captures:
        buffer[:] = saved(capture, "BMP")
        yield wrap(buffer)


def one_array(wrap, captures, folder):
    buffer = np.empty_like(captures[0])
    for capture in captures:
        buffer[:] = capture
        yield wrap(buffer)


SOURCES = {
    "tiff frames": partial(frames, "TIFF"),
    "apng frames": partial(frames, "PNG"),
    "closed files": closed_files,
    "one file": one_file,
    "bytearray": partial(one_buffer, lambda buffer: buffer),
    "memoryview": partial(one_buffer, memoryview),
    "flat array": partial(one_buffer, lambda buffer: np.frombuffer(buffer, np.uint8)),
    "array": partial(one_array, np.asarray),
    "ctypes rows": partial(one_array, np.ctypeslib.as_ctypes),
    "pil view": partial(one_array, Image.fromarray),
    "capture": partial(one_array, partial(read_capture, sensor=Sensor("virtual", 500))),
}


@pytest.mark.parametrize("options", [{}, {"processes": 2}], ids=["threads", "processes"])
@pytest.mark.parametrize("source", SOURCES)
def test_each_capture_is_scored_as_it_was_yielded(engine, captures, source, options, tmp_path):
    expected = [engine.score(capture, "virtual") for capture in captures]
    assert len({result.score for result in expected}) == 4
    assert engine.score_batch(SOURCES[source](captures, tmp_path), "virtual", **options) == expected


def test_a_list_of_one_images_frames_is_refused(engine, captures):
    with pytest.raises(ImageError, match=r"index 1.*same frame"):
        engine.score_batch(list(frames("TIFF", captures, None)), "virtual")


def test_the_first_bad_image_is_the_one_named(engine, captures):
    with pytest.raises(ImageError, match="index 1"):
        engine.score_batch(iter([captures[0], b"not an image", "missing.png"]), "virtual")


@pytest.mark.parametrize("frame", [array.array("B", bytes(9)), [0] * 9])
def test_one_frame_is_not_a_batch(engine, frame):
    with pytest.raises(ImageError, match="call `score`"):
        engine.score_batch(frame, "r307")


def test_a_batching_back_end_judges_each_finger(captures, monkeypatch):
    images = [np.hstack([np.pad(one, 40, mode="edge") for one in captures[2:]]), captures[3]]
    expected = PadEngine().score_batch(images, "virtual")
    monkeypatch.setattr(OnnxRuntimeBackend, "batch_size", 256)
    found = PadEngine().score_batch(images, "virtual")
    assert [one.fingers[0].box for one in found] == [one.fingers[0].box for one in expected]
    assert [one.score for one in found] == pytest.approx([one.score for one in expected], abs=1e-4)


def test_no_process_starts_unasked_or_for_a_small_input(captures):
    before, engine = children(), PadEngine()
    engine.score_batch(captures * 20, "virtual")
    engine.score_batch(captures, "virtual", processes="all")
    assert {pid for _, pid in engine.map(batch_work.where, range(300))} == {os.getpid()}
    assert children() == before


@pytest.mark.parametrize("options", [{"processes": 0}, {"processes": "many"}, {"processes": 2, "workers": 2}])
def test_senseless_counts_are_refused(engine, options):
    with pytest.raises(SettingError, match="processes"):
        engine.score_batch([], "virtual", **options)


def test_workers_share_the_items_and_keep_their_order(pooled):
    items, pids = zip(*pooled.map(batch_work.where, range(300), processes=2), strict=True)
    assert list(items) == list(range(300))
    assert len(set(pids)) == 2


@pytest.mark.filterwarnings("error")
def test_workers_give_the_same_results_and_errors(pooled, captures):
    expected = pooled.score_batch(captures, "virtual")
    assert pooled.score_batch(captures * 75, "virtual", processes="all") == expected * 75
    with pytest.raises(ImageError, match="index 200") as caught:
        pooled.score_batch(captures * 50 + [b"not an image"] * 100, "virtual", processes="all")
    assert caught.value.index == 200
    with pytest.raises(KeyError, match="40"):
        list(pooled.map(batch_work.fail_from_40, range(300), processes=2))


def test_a_worker_follows_the_hosts_working_folder(pooled, tmp_path, monkeypatch):
    worker_of(pooled)
    (tmp_path / "a.txt").write_text("here")
    monkeypatch.chdir(tmp_path)
    assert worker_of(pooled, batch_work.read, ["a.txt"] * 20_000)[0] == "here"


def test_an_endless_input_is_drawn_a_bounded_way_ahead(pooled):
    source = count()
    assert len(list(islice(pooled.map(batch_work.where, source, processes=2), 200))) == 200
    assert next(source) < 500


@pytest.mark.parametrize("fault", ["killed", "unpicklable", "no interpreter"])
def test_a_failed_worker_loses_no_result(fault, monkeypatch):
    work = partial(batch_work.die_in_a_worker, os.getpid())
    if fault == "unpicklable":
        work = lambda engine, item: batch_work.where(engine, item)  # noqa: E731
    with PadEngine() as engine:
        if fault == "no interpreter":
            monkeypatch.setattr(sys, "frozen", True, raising=False)
        else:
            worker_of(engine)
        with pytest.warns(RuntimeWarning, match="worker process failed"):
            assert [item for item, _ in engine.map(work, range(400), processes=2)] == list(range(400))


def test_a_script_that_stops_drawing_results_still_exits():
    program = (
        f"import sys\nsys.path[:] = {sys.path!r}\nimport batch_work, fpad_sdk\n"
        "fpad_sdk._support.processes.core_count = lambda: 2\n"
        "results = fpad_sdk.PadEngine().map(batch_work.where, range(150), processes=2)\n"
        "print([next(results)[0] for _ in range(20)][-1])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], timeout=60).split() == [b"19"]


def test_closing_the_engine_ends_its_workers():
    with PadEngine() as engine:
        _, pid = worker_of(engine)
        assert pid in children()
    assert not psutil.pid_exists(pid)


@pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
def test_a_script_needs_no_guard_may_fork_and_leaves_no_worker_when_killed(tmp_path):
    (tmp_path / "host.py").write_text(
        f"import os, sys\nsys.path[:] = {sys.path!r}\nimport batch_work, fpad_sdk\n"
        "fpad_sdk._support.processes.core_count = lambda: 2\nengine = fpad_sdk.PadEngine()\n"
        "def worker():\n"
        "    results = engine.map(batch_work.where, range(20_000), processes=2)\n"
        "    print(next(pid for _, pid in results if pid != os.getpid()), flush=True)\n"
        "worker()\nif os.fork() == 0:\n    worker()\n    sys.exit()\nos.wait()\nworker()\nos.kill(os.getpid(), 9)"
    )
    done = subprocess.run([sys.executable, tmp_path / "host.py"], capture_output=True, text=True, timeout=120)
    first, forked, again = map(int, done.stdout.split())
    assert first == again != forked
    for _ in range(300):
        if not psutil.pid_exists(first) or psutil.Process(first).status() == psutil.STATUS_ZOMBIE:
            return
        time.sleep(0.1)
    pytest.fail("the worker outlived its host")


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_bounds_the_cores(files, cores, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(threads, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert threads.core_count() == cores
