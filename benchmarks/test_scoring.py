"""Scoring speed in one process: `pytest benchmarks/test_scoring.py`."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import _wsq
import cv2
import numpy as np
import pytest

from backend_support import create, paper_pipeline
from fpad_plugins.extractors.minutiae import MinutiaeExtractor
from fpad_sdk import PadEngine
from fpad_sdk.capture.read import read_capture
from fpad_sdk.scoring.pooling import pool
from fpad_sdk.scoring.preparation import prepare

readers = pytest.mark.parametrize("sensor", ["biometrika-fx2000", "biometrika-hiscan-pro"])


@pytest.fixture(scope="module")
def engine():
    return PadEngine()


@pytest.fixture(scope="module")
def mobilenet():
    return create("onnxruntime", paper_pipeline("mobilenetv1_100"))


@pytest.fixture
def arrays(live_paths, sensor):
    return [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in live_paths[sensor]]


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def timed(benchmark, call, inputs, rounds):
    upcoming = cycle(inputs)
    benchmark.pedantic(lambda: call(next(upcoming)), rounds=rounds, warmup_rounds=len(inputs))
    return 1000 * np.array(benchmark.stats.stats.data)


@readers
def test_score_against_the_papers_pipeline(benchmark, figures, engine, mobilenet, arrays, sensor):
    """The baseline is MINDTCT at 500 dpi, then MobileNet-v1 on ONNX Runtime. Its weights don't affect its time."""
    extractor, reader, counts = MinutiaeExtractor(), engine.look_up(sensor).sensor, []

    def papers(array):
        patches = prepare(read_capture(array, reader), 500, extractor).patches.pixels
        counts.append(len(patches))
        return pool(mobilenet.run(patches)[:, 0], "mean") if len(patches) else None

    def in_turn():
        """A shared CPU's speed drifts, so each round times both."""
        theirs.append([1000 * seconds(papers, array) for array in arrays])
        ours.append([1000 * seconds(engine.score, array, sensor) for array in arrays * 20])

    theirs, ours = [], []
    benchmark.pedantic(in_turn, rounds=5)
    median, p99 = np.percentile(ours, [50, 99])
    ratios = np.median(theirs, 1) / np.median(ours, 1)
    figures(ms=median, p99_ms=p99, papers_ms=np.median(theirs), minutiae=np.median(counts))
    figures(times_as_fast=np.median(ratios), in_the_worst_round=ratios.min())


@readers
@pytest.mark.parametrize("form", ["path", "png", "wsq", "rgb"])
def test_score_from(benchmark, figures, engine, live_paths, arrays, sensor, form):
    inputs = {
        "path": lambda: live_paths[sensor],
        "png": lambda: [path.read_bytes() for path in live_paths[sensor]],
        "wsq": lambda: [_wsq.compress(array.tobytes(), *array.shape, 15) for array in arrays[:8]],
        "rgb": lambda: [np.dstack([array] * 3) for array in arrays],
    }[form]()
    figures(ms=np.median(timed(benchmark, lambda image: engine.score(image, sensor), inputs, 160)))


@readers
def test_minutiae_extractor(benchmark, figures, engine, arrays, sensor):
    extractor, reader = MinutiaeExtractor(), engine.look_up(sensor).sensor
    times = timed(benchmark, lambda array: prepare(read_capture(array, reader), 500, extractor), arrays, 32)
    figures(ms=np.median(times))


@pytest.mark.parametrize("sensor", ["biometrika-fx2000"])
def test_the_largest_frame(benchmark, figures, engine, arrays, sensor):
    frame = np.pad(arrays[0], ((2000, 3200), (2000, 3300)), mode="edge")
    figures(megapixels=frame.size / 1e6, ms=np.median(timed(benchmark, lambda f: engine.score(f, sensor), [frame], 10)))


@readers
def test_two_threads_and_batches(benchmark, figures, engine, arrays, sensor):
    many = arrays * 50

    def loop(part):
        for array in part:
            engine.score(array, sensor)

    def threaded():
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(loop, [many[::2], many[1::2]]))

    one, two = np.median([(seconds(loop, many), seconds(threaded)) for _ in range(5)], axis=0)
    batch = np.median(timed(benchmark, lambda part: engine.score_batch(part, sensor), [many], 5)) / 1000
    figures(one_thread_per_s=len(many) / one, two_threads_gain=one / two, batch_per_s=len(many) / batch)


@pytest.mark.parametrize("sensor", ["biometrika-fx2000"])
def test_an_idle_engine(benchmark, figures, arrays, sensor):
    engine = PadEngine(threads=2)
    engine.score_batch(arrays, sensor)
    start = time.process_time()
    benchmark.pedantic(time.sleep, [2], rounds=1)
    figures(cpu_ms_in_2_s=1000 * (time.process_time() - start))
