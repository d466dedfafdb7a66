"""The GPU back ends' speed: `pytest benchmarks/test_gpu.py`. A case skips without the hardware that it needs."""

import os
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import pytest

from backend_support import create, largest_difference, paper_pipeline, skip_without, varied_patches
from fpad_plugins.backends.lanes import Lanes
from fpad_plugins.backends.onnx_runtime import OnnxRuntimeBackend
from fpad_sdk import PadEngine
from fpad_sdk._support.threads import core_count
from fpad_sdk.capture.read import read_capture
from fpad_sdk.fingers.survey import survey
from fpad_sdk.graph.session import Session
from fpad_sdk.registry import Registry
from fpad_sdk.simulator import simulate

SENSOR = "biometrika-fx2000"
BACKENDS = [pytest.param(name, marks=pytest.mark.gpu) for name in ("torch", "tensorrt")]


@pytest.fixture(scope="module")
def captures():
    """Decoded captures of 312 x 372: real ones if FPAD_DATA is set."""
    if folder := os.environ.get("FPAD_DATA"):
        paths = sorted(Path(folder, "LivDet2011/Training/BiometrikaTrain/Live").glob("*.png"))[:64]
        assert paths, f"{folder} holds no LivDet 2011 captures"
        return [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths]
    return [cv2.resize(simulate(seed, live=True), (312, 372)) for seed in range(16)]


@pytest.fixture(scope="module", params=BACKENDS)
def engine(request):
    skip_without(request.param)
    with PadEngine(backend=request.param) as engine:
        yield engine


@pytest.fixture
def report(benchmark, capsys, request):
    def report(**figures):
        if request.node.get_closest_marker("gpu"):
            from fpad_plugins.backends.cuda_memory import find_gpu

            figures["gpu"] = find_gpu(0).name
        benchmark.extra_info.update(figures, cores=core_count())
        with capsys.disabled():
            print(f"\n{request.node.name}: {benchmark.extra_info}")

    return report


def source():
    return "real" if os.environ.get("FPAD_DATA") else "simulated"


def test_score(benchmark, report, engine, captures):
    upcoming = iter(captures * 4000)
    result = benchmark.pedantic(lambda: engine.score(next(upcoming), SENSOR), rounds=3000, warmup_rounds=300)
    assert result.score is not None
    times = sorted(benchmark.stats.stats.data)
    report(
        median_ms=round(1000 * median(times), 3),
        p99_ms=round(1000 * times[len(times) * 99 // 100], 3),
        patches=len(result.patches),
        captures=source(),
    )


FORMS = {"raw": np.ndarray.tobytes, "arrays": np.ndarray.copy}


def frames_of(captures, form):
    """Each in memory of its own, so that no copy comes from the CPU's cache."""
    return [FORMS[form](capture) for capture in captures * (2048 // len(captures))]


@pytest.mark.filterwarnings("error:The back end can't take whole frames")
@pytest.mark.parametrize("threshold", [None, 0.5], ids=["whole frames", "patches"])
@pytest.mark.parametrize("form", FORMS)
def test_score_batch(benchmark, report, engine, captures, form, threshold):
    """Copies included. A threshold of the caller's own makes the CPU cut the patches."""
    batch = frames_of(captures, form)
    results = benchmark.pedantic(
        engine.score_batch, (batch, SENSOR), {"threshold": threshold}, rounds=5, warmup_rounds=1
    )
    assert sum(result.score is not None for result in results) > 0.9 * len(batch)
    report(captures_a_second=round(len(batch) / benchmark.stats.stats.median), captures=source())


class FreeLane:
    """A device that costs nothing once it has seen a batch: it knows one by the middle row of its first frame."""

    def __init__(self, graph, network):
        self._session, self._answers = Session(graph.around(network), any_size=True), {}
        self.pixels = np.zeros((graph.batches[-1], *graph.shape), np.uint8)
        self.rows = np.zeros((graph.batches[-1], graph.outputs), np.float32)

    def launch(self, count):
        if (key := (count, self.pixels[0, self.pixels.shape[1] // 2].tobytes())) not in self._answers:
            self._answers[key] = np.concatenate([self._session(frame[None])[0] for frame in self.pixels[:count]])
        self.rows[:count] = self._answers[key]

    def close(self):
        pass


@pytest.mark.filterwarnings("error:The back end can't take whole frames")
@pytest.mark.benchmark(timer=time.process_time)
@pytest.mark.parametrize("plain_only", [True, False], ids=["plain prints", "all"])
@pytest.mark.parametrize("form", FORMS)
def test_the_cpus_ceiling(benchmark, report, captures, form, plain_only, monkeypatch):
    """What one core allows, in CPU time, if the device takes none. Prints that are not plain go the ordinary way."""
    engine = PadEngine()
    network = engine.look_up(SENSOR).pipeline.graph
    if plain_only:
        summaries = [survey(read_capture(one, engine.look_up(SENSOR).sensor), None).summary for one in captures]
        plain = [
            one for one, summary in zip(captures, summaries, strict=True) if summary.is_single and not summary.reason
        ]
        captures = (plain * 2)[: len(captures)]

    def for_frames(backend, graph):
        return Lanes(lambda: FreeLane(graph, network), ready=1, most=1)

    monkeypatch.setattr(OnnxRuntimeBackend, "batch_size", 512)
    monkeypatch.setattr(OnnxRuntimeBackend, "for_frames", for_frames, raising=False)
    batch = frames_of(captures, form)
    results = benchmark.pedantic(engine.score_batch, (batch, SENSOR), {"workers": 1}, rounds=5, warmup_rounds=1)
    assert sum(result.score is not None for result in results) > 0.9 * len(batch)
    report(captures_a_second=round(len(batch) / benchmark.stats.stats.median), captures=source())


def test_one_call_on_every_core(benchmark, report, engine, captures):
    """The workers load during the warm-up round, and stay."""
    batch = captures * (25_600 // len(captures))
    results = benchmark.pedantic(lambda: engine.score_batch(batch, SENSOR, processes="all"), rounds=3, warmup_rounds=1)
    assert sum(result.score is not None for result in results) > 0.9 * len(batch)
    report(captures_a_second=round(len(batch) / benchmark.stats.stats.median), captures=source())


@pytest.fixture(scope="module", params=BACKENDS)
def mobilenet(request):
    skip_without("torch")
    skip_without(request.param)
    with closing(create(request.param, paper_pipeline("mobilenetv1_100"))) as backend:
        yield backend


@pytest.mark.parametrize("count", [40, 256])
def test_mobilenet_against_eager_fp32(benchmark, report, mobilenet, count):
    """Both sides go from uint8 patches in a NumPy array to logits in another. Eager torch keeps its defaults."""
    import torch

    from fpad_sdk.network import load_network

    network = load_network(paper_pipeline("mobilenetv1_100"), Registry()).to("cuda")
    patches, times = varied_patches(96, count), []
    with torch.inference_mode():
        for _ in range(230):
            start = time.perf_counter()
            expected = network(torch.from_numpy(patches).to("cuda")).cpu().numpy()
            times.append(time.perf_counter() - start)
    logits = benchmark.pedantic(mobilenet.run, (patches,), rounds=200, warmup_rounds=30)
    eager, ours = median(times[30:]), benchmark.stats.stats.median
    report(eager_ms=round(1000 * eager, 3), backend_ms=round(1000 * ours, 3), times_as_fast=round(eager / ours, 2))
    assert largest_difference(logits, expected) < mobilenet.tolerance
