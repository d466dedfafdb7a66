"""The TensorRT back end on simulated GPUs, whose engines are ONNX Runtime. No GPU and no TensorRT engine runs here.

As NVIDIA documents, work on a stream happens only by the time that it is synchronised, and a call that fails says so in
its result.
"""

import gc
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import create_autospec

import numpy as np
import pytest

from backend_support import create, starter, varied_patches
from fpad_plugins.backends.tensorrt_plan import PlanSpec
from fpad_sdk import PadEngine
from fpad_sdk.cli.compile import Precision, compile_plans
from fpad_sdk.errors import BackendError
from fpad_sdk.graph.session import Session
from fpad_sdk.scoring import frame_path
from fpad_sdk.scoring.known_answers import reference_frames
from fpad_sdk.testing.backend import BackendConformance

rtx = pytest.importorskip("tensorrt_rtx", reason="TensorRT-RTX is not installed")
OPTIONS = {"flavour": "tensorrt-rtx", "device": 1, "precision": "fp32"}


class Cuda:
    """Two GPUs. As in CUDA 12, selecting a device creates its context, and a new thread has none."""

    def __init__(self, runtime, driver):
        self._runtime, self._ok, self.CUresult = runtime, runtime.cudaError_t.cudaSuccess, driver.CUresult
        self._thread, self.contexts, self.held, self.queues = threading.local(), set(), {}, {}

    @property
    def current(self):
        return getattr(self._thread, "context", None)

    def __getattr__(self, name):
        real = getattr(self._runtime, name)
        if isinstance(real, type) or not callable(real):
            return real
        return lambda *args: (self._ok, self._answer(name, *args))

    def _answer(self, name, *args):
        match name:
            case "cudaGetDeviceCount":
                return 2
            case "cudaGetDeviceProperties":
                return SimpleNamespace(name=b"A", major=8, minor=6, multiProcessorCount=84)
            case "cudaSetDevice":
                self.cuCtxSetCurrent(args[0])
                self.contexts.add(args[0])
            case "cudaHostAlloc" | "cudaMalloc" | "cudaStreamCreateWithFlags":
                memory = np.full(args[0], 255, np.uint8)
                self.held[self.current, memory.ctypes.data] = memory
                return memory.ctypes.data
            case "cudaFree" | "cudaFreeHost" | "cudaStreamDestroy":
                assert not self.queues.get(args[0])
                del self.held[self.current, args[0]]
            case "cudaMemcpyAsync":
                self.enqueue(args[4], lambda: np.copyto(self.at(args[0])[: args[2]], self.at(args[1])[: args[2]]))
            case "cudaStreamSynchronize":
                for work in self.queues.pop(args[0], []):
                    work()
        return None

    def at(self, address):
        return self.held[self.current, address]

    def enqueue(self, stream, work):
        self.queues.setdefault(stream, []).append(work)

    def cuCtxGetCurrent(self):
        return self.CUresult.CUDA_SUCCESS, self.current

    def cuCtxSetCurrent(self, context):
        self._thread.context = context


def stand_in(kind, **methods):
    """It has only the names of the real class."""
    made = create_autospec(kind, spec_set=True, instance=True)
    for name, method in methods.items():
        setattr(made, name, method)
    return made


class TensorRt:
    """A plan is its profile and its ONNX graph. A kernel is compiled for each shape that the runtime cache lacks."""

    def __init__(self, cuda):
        self.cuda, self.driver, self.builds, self.compiled, self.launches, self.works = cuda, 1, 0, [], [], True

    def build(self, spec):
        self.builds += 1
        return json.dumps(spec.key()["profile"]).encode() + b"\n" + spec.onnx

    def engine(self, plan):
        profile, graph = plan.split(b"\n", 1)
        kernels, session = [], Session(graph, any_size=True)

        def load(saved):
            driver, shapes = json.loads(saved)
            kernels.extend(shapes if driver == self.driver else [])
            return driver == self.driver

        cache = stand_in(
            rtx.IRuntimeCache, deserialize=load, serialize=lambda: json.dumps([self.driver, kernels]).encode()
        )
        config = stand_in(rtx.IRuntimeConfig, create_runtime_cache=lambda: cache)

        def context(given):
            cached = kernels if given.set_runtime_cache.call_args.args == (cache,) else []
            return self.context(session, json.loads(profile), cached)

        return stand_in(rtx.ICudaEngine, create_runtime_config=lambda: config, create_execution_context=context)

    def context(self, session, profile, kernels):
        addresses, shape = {}, []

        def set_shape(name, wanted):
            shape[:] = wanted
            return name == "pixels" and shape[1:] == profile[0][1:] and profile[0] <= shape <= profile[2]

        def run():
            (rows,) = session(self.cuda.at(addresses["pixels"])[: np.prod(shape)].reshape(shape))
            self.cuda.at(addresses["rows"]).view(np.float32)[: rows.size] = rows.ravel()

        def execute(stream):
            if shape not in kernels:
                kernels.append([*shape])
                self.compiled.append(tuple(shape))
            self.launches.append(tuple(shape))
            self.cuda.enqueue(stream, run)
            return self.works

        def bind(name, address):
            return addresses.setdefault(name, address) == address

        return stand_in(
            rtx.IExecutionContext, set_tensor_address=bind, set_input_shape=set_shape, execute_async_v3=execute
        )


@pytest.fixture(scope="class", autouse=True)
def trt(tmp_path_factory):
    from fpad_plugins.backends import cuda_memory

    fake = TensorRt(Cuda(cuda_memory.runtime, cuda_memory.driver))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FPAD_CACHE_DIR", str(tmp_path_factory.mktemp("plans")))
        patch.setattr(cuda_memory, "runtime", fake.cuda)
        patch.setattr(cuda_memory, "driver", fake.cuda)
        patch.setattr(PlanSpec, "build", lambda spec: fake.build(spec))
        patch.setattr(rtx, "Runtime", lambda logger: stand_in(rtx.Runtime, deserialize_cuda_engine=fake.engine))
        patch.setattr(frame_path, "_MOST_FRAMES", 16)
        yield fake
        gc.collect()


class TestConformance(BackendConformance):
    backend, options = "tensorrt", OPTIONS


def backend(**options):
    return create("tensorrt", starter(), **OPTIONS, **options)


def patches():
    return varied_patches(starter().patch_size, 12)


def test_another_gpu_gets_no_context_and_everything_is_freed(trt):
    loaded = backend()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(loaded.run, patches()).result()
        thread.submit(loaded.close).result()
        assert thread.submit(lambda: trt.cuda.current).result() is None
    assert (trt.cuda.contexts, trt.cuda.held, trt.cuda.current) == ({1}, {}, None)


def test_the_host_keeps_its_own_device(trt):
    trt.cuda.cudaSetDevice(0)
    backend().close()
    assert (trt.cuda.current, trt.cuda.held) == (0, {})


def test_a_launch_that_fails_is_an_error_and_the_next_one_works(trt):
    loaded, trt.works = backend(), False
    with pytest.raises(BackendError, match="could not run the engine"):
        loaded.run(patches())
    assert not trt.cuda.queues
    trt.works = True
    np.testing.assert_array_equal(loaded.run(patches()), create("onnxruntime", starter()).run(patches()))


def test_after_compiling_a_host_builds_no_plan_and_compiles_no_kernel(trt):
    compile_plans(None, "tensorrt", Precision.FP32, 1)
    trt.builds, trt.compiled = 0, []
    with PadEngine(backend="tensorrt", backend_options=OPTIONS) as engine:
        engine.score_batch((reference_frames((372, 312), 569) * 3)[:16], "biometrika-fx2000")
    assert (trt.launches[-1], trt.builds, trt.compiled, trt.cuda.held) == ((16, 372, 312), 0, [], {})


def test_kernels_of_another_driver_still_score_and_are_replaced_by_compiling(trt):
    backend(compile_only=True)
    trt.driver += 1
    for compiles in (True, False):
        trt.compiled.clear()
        assert np.isfinite(backend().run(patches())).all()
        backend(compile_only=True)
        assert bool(trt.compiled) == compiles
