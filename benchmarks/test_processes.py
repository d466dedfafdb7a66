"""Start-up, memory, and throughput on all cores: `pytest benchmarks/test_processes.py`."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from itertools import cycle, islice

import cv2
import numpy as np
import pytest

import batch_work
from fpad_sdk import PadEngine
from fpad_sdk._support import processes
from fpad_sdk._support.threads import core_count

SENSOR = "biometrika-fx2000"
MANY_CALLS = """
import sys, cv2, psutil, fpad_sdk
engine, arrays, sizes = fpad_sdk.PadEngine(), [cv2.imread(path, 0) for path in sys.argv[2:]], []
for call in range(1, 50_001):
    engine.score(arrays[call % len(arrays)], sys.argv[1])
    if call in (1000, 50_000):
        sizes.append(psutil.Process().memory_info().rss / 1e6)
print(sizes)
"""


def seconds_of(call, rounds=1):
    """The quickest of some rounds."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def test_process_start_to_first_result(benchmark, figures, live_paths):
    script = "import sys, fpad_sdk; assert fpad_sdk.PadEngine().score(*sys.argv[1:]).score"
    command = [sys.executable, "-c", script, live_paths[SENSOR][0], SENSOR]
    benchmark.pedantic(subprocess.check_call, [command], rounds=10, warmup_rounds=1)
    figures(seconds=benchmark.stats.stats.median)


def test_memory_over_50_000_calls(benchmark, figures, live_paths):
    command = [sys.executable, "-c", MANY_CALLS, SENSOR, *live_paths[SENSOR]]
    early, late = json.loads(benchmark.pedantic(subprocess.check_output, [command], rounds=1))
    figures(mb_after_1000=early, mb_after_50_000=late)


def test_fpad_score_from_a_pipe(benchmark, figures, live_paths):
    capture = live_paths[SENSOR][0].read_bytes()
    command = [sys.executable, "-m", "fpad_sdk", "score", "-", "--sensor", SENSOR]
    benchmark.pedantic(subprocess.check_output, [command], {"input": capture}, rounds=5)
    figures(seconds=benchmark.stats.stats.median)


@pytest.mark.parametrize("count", [4, 40, 400, 4000])
def test_score_batch_on_all_cores(benchmark, figures, live_paths, count):
    """Captures a second. The first call with processes includes starting them, if it does."""
    arrays = [np.asarray(cv2.imread(str(path), 0)) for path in live_paths[SENSOR]]
    batch, rounds = list(islice(cycle(arrays), count)), max(1, min(20, 1200 // count))
    with PadEngine() as engine:
        engine.score_batch(arrays, SENSOR)

        def rate(rounds, **options):
            return round(count / seconds_of(lambda: engine.score_batch(batch, SENSOR, **options), rounds))

        rates = {"one_thread": rate(rounds, workers=1), "default": rate(rounds)}
        rates["processes_first_call"] = rate(1, processes="all")
        benchmark.pedantic(engine.score_batch, [batch, SENSOR], {"processes": "all"}, rounds=rounds)
    figures(cores=core_count(), **rates, processes=round(count / benchmark.stats.stats.min))


def test_feeding_fifteen_workers(benchmark, figures, live_paths, monkeypatch):
    """The most captures a second that one call can hand out and collect. The workers only sleep, so any CPU serves."""
    monkeypatch.setattr(processes, "core_count", lambda: 16)
    arrays = [np.asarray(cv2.imread(str(path), 0)) for path in live_paths[SENSOR]]
    batch = list(islice(cycle(arrays), 20_000))
    with PadEngine() as engine:
        work = partial(batch_work.score_in_the_host_alone, os.getpid(), engine.score(arrays[0], SENSOR))
        benchmark.pedantic(lambda: list(engine.map(work, batch, processes="all")), rounds=2, warmup_rounds=1)
    figures(a_second=round(len(batch) / benchmark.stats.stats.min))
