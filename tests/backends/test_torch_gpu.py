import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
import torch

from backend_support import (
    PAPERS,
    create,
    largest_difference,
    paper_pipeline,
    run_python,
    skip_without,
    starter,
    varied_patches,
)
from fpad_sdk.errors import BackendError

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def gpu():
    skip_without("torch")


def problem(pipeline, count):
    patches = varied_patches(pipeline.patch_size, count)
    return patches, create("onnxruntime", pipeline).run(patches)


def test_the_default_is_half_precision_on_the_gpu():
    with closing(create("torch", starter())) as backend:
        assert (backend.device, backend.precision, backend.tolerance) == ("cuda:0", "fp16", 1e-2)


@pytest.mark.parametrize("options", [{"precision": "fp32"}, {}], ids=["fp32", "fp16"])
@pytest.mark.parametrize("name", ["starter", *PAPERS])
def test_each_network_matches_onnx_runtime(name, options):
    pipeline = starter() if name == "starter" else paper_pipeline(name)
    patches, expected = problem(pipeline, 20)
    with closing(create("torch", pipeline, device="cuda", lanes=1, **options)) as backend:
        differences = {n: largest_difference(backend.run(patches[:n]), expected[:n]) for n in (1, 5, 20)}
        assert all(difference < backend.tolerance for difference in differences.values()), differences


def test_fp32_holds_in_a_host_that_wants_tf32_and_leaves_it_so(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn.conv, "fp32_precision", "tf32")
    monkeypatch.setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32")
    pipeline = paper_pipeline("mobilenetv1_100")
    patches, expected = problem(pipeline, 20)
    stream = torch.cuda.current_stream()
    with closing(create("torch", pipeline, device="cuda", precision="fp32", lanes=1)) as backend:
        assert largest_difference(backend.run(patches), expected) < 1e-4
    assert torch.backends.cudnn.conv.fp32_precision == torch.backends.cuda.matmul.fp32_precision == "tf32"
    assert torch.cuda.current_stream() == stream


def test_a_call_allocates_nothing():
    patches, _ = problem(starter(), 20)
    with closing(create("torch", starter(), device="cuda")) as backend:
        before = torch.cuda.memory_stats()["allocation.all.allocated"]
        backend.run(patches)
        assert torch.cuda.memory_stats()["allocation.all.allocated"] == before


def test_closing_returns_the_memory():
    def cycle():
        create("torch", starter(), device="cuda").close()
        torch._C._cuda_clearCublasWorkspaces()  # torch keeps one for each of its 32 streams.
        torch.cuda.empty_cache()
        return torch.cuda.memory_reserved()

    reserved = [cycle() for _ in range(3)]
    assert reserved[2] <= reserved[0], reserved


def test_back_ends_load_while_others_score_and_the_host_works():
    pipeline, done = starter(), threading.Event()
    patches, expected = problem(pipeline, 20)

    def load():
        return stack.enter_context(closing(create("torch", pipeline, device="cuda")))

    def score():
        while not done.wait(0.001):
            assert largest_difference(first.run(patches), expected) < 1e-2

    def host():
        while not done.wait(0.001):
            assert torch.ones(1000, device="cuda").sum().item() == 1000

    with ExitStack() as stack, ThreadPoolExecutor(6) as threads:
        first = load()
        busy = [threads.submit(work) for work in (score, score, score, host)]
        try:
            # More lanes than torch has streams.
            others = list(threads.map(lambda _: load(), range(9)))
        finally:
            done.set()
        for work in busy:
            work.result()
        assert all(largest_difference(other.run(patches), expected) < 1e-2 for other in others)


def test_a_gpu_that_is_not_there_is_named():
    with pytest.raises(BackendError, match="no GPU 99"):
        create("torch", starter(), device="cuda:99")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform has no fork")
def test_a_forked_child_gets_an_error_and_the_parent_goes_on():
    code = """
import os
from fpad_sdk import PadEngine
from fpad_sdk.errors import BackendError
from fpad_sdk.simulator import simulate
engine, capture = PadEngine(backend="torch", backend_options={"device": "cuda"}), simulate(0, live=True)
before = engine.score(capture, "virtual").score
if not os.fork():
    try:
        engine.score(capture, "virtual")
    except BackendError as error:
        print(error, flush=True)
    engine.close()
    os._exit(0)
assert os.wait()[1] == 0 and engine.score(capture, "virtual").score == before
"""
    assert "spawn" in run_python(code)
