"""The exported file against `score()`, and in the C++ example: `pytest benchmarks/test_export.py`."""

import resource
import subprocess
import time

import cv2
import numpy as np
import pytest

from c_support import need
from export_support import built_cpp_example, stock_session
from fpad_sdk import PadEngine, export

pytestmark = pytest.mark.parametrize("sensor", ["biometrika-fx2000", "biometrika-hiscan-pro"])


@pytest.fixture
def frames(live_paths, sensor):
    return np.stack([cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in live_paths[sensor]])


@pytest.fixture
def exported(tmp_path, sensor):
    export(tmp_path / "reader.onnx", sensor=sensor)
    return tmp_path / "reader.onnx"


@pytest.fixture(scope="module")
def cpp_host(tmp_path_factory):
    return built_cpp_example(tmp_path_factory.mktemp("cpp"))


def cpu_ms(call, *arguments):
    start = time.process_time()
    call(*arguments)
    return 1000 * (time.process_time() - start)


def test_one_frame_against_score(benchmark, figures, exported, frames, sensor):
    engine, session, of_file, of_score = PadEngine(), stock_session(exported), [], []

    def in_turn():
        of_file.extend(cpu_ms(session.run, None, {"frames": frame[None]}) for frame in frames)
        of_score.extend(cpu_ms(engine.score, frame, sensor) for frame in frames)

    benchmark.pedantic(in_turn, rounds=20)
    file_ms, score_ms = np.median(of_file), np.median(of_score)
    figures(file_ms=file_ms, score_ms=score_ms, times_as_fast=score_ms / file_ms, file_kb=exported.stat().st_size / 1e3)


@pytest.mark.parametrize("batch", [4, 32])
def test_thousands_in_batches_against_score_batch(benchmark, figures, exported, frames, sensor, batch):
    engine, session, rounds = PadEngine(threads=1), stock_session(exported), []

    def with_the_file():
        for start in range(0, len(frames), batch):
            session.run(None, {"frames": frames[start : start + batch]})

    def in_turn():
        rounds.append((cpu_ms(with_the_file), cpu_ms(engine.score_batch, list(frames), sensor)))

    benchmark.pedantic(in_turn, rounds=64, warmup_rounds=1)
    file_per_s, score_per_s = 1000 * len(frames) / np.mean(rounds[1:], axis=0)
    figures(file_per_s=file_per_s, score_batch_per_s=score_per_s, times_as_fast=file_per_s / score_per_s)


def test_the_cpp_host_from_start_to_first_verdict(benchmark, figures, cpp_host, exported, frames, tmp_path):
    need("time")
    frames[0].tofile(tmp_path / "frame.raw")
    command, waits, peaks = [cpp_host, exported, tmp_path / "frame.raw"], [], []

    def start():
        # GNU time, because a child of this large process would inherit its peak memory.
        began = time.perf_counter()
        with subprocess.Popen(["time", "-qf", "%M", *command], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as host:
            verdict = host.stdout.readline()
            waits.append(time.perf_counter() - began)
            peaks.append(int(host.stderr.read()))
        assert verdict in (b"accept\n", b"refuse\n") and host.returncode < 2

    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    benchmark.pedantic(start, rounds=20)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / len(waits)
    figures(ms=1000 * np.median(waits), least_ms=1000 * min(waits), cpu_ms=1000 * cpu, peak_mb=max(peaks) * 1024 / 1e6)
