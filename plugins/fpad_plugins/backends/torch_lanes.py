"""Running a graph in torch: by replaying CUDA graphs, or eagerly on the CPU."""

import threading
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from fpad_plugins.backends.lanes import in_precision
from fpad_plugins.backends.torch_graph import TorchGraph, without_tf32
from fpad_sdk.errors import BackendError, SettingError
from fpad_sdk.interfaces import BatchGraph
from fpad_sdk.registry import Registry
from fpad_sdk.toolkit import LEAST_WEIGHT, Pipeline

# torch allows one capture at a time in a process.
_capturing = threading.Lock()
# torch deals its streams from a pool of 32, so two lanes can get the same one, and a replay by either would
# end up inside the other's capture.
_stream_locks: dict[int, threading.Lock] = {}


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(name).partition(":")
    if kind == "cpu" and not index:
        return torch.device("cpu")
    if kind != "cuda" or (index and not index.isdecimal()):
        raise SettingError(f"`device` must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {name!r}.")
    if not torch.cuda.is_available():
        cause = "finds no NVIDIA GPU: check nvidia-smi" if torch.version.cuda else "was built without CUDA"
        raise BackendError(f"torch {torch.__version__} {cause}. Use device='cpu', or backend='onnxruntime'.")
    if index and int(index) >= (count := torch.cuda.device_count()):
        raise BackendError(f"There is no GPU {index}: CUDA sees {count}, counted from 0. Choose another `device`.")
    return torch.device("cuda", int(index) if index else torch.cuda.current_device())


class _WithoutTf32(TorchDispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (without_tf32 if func is torch.ops.aten.convolution.default else func)(*args, **(kwargs or {}))


def runner(
    pipeline: Pipeline, registry: Registry, graph: BatchGraph, precision: str, device: torch.device
) -> Callable[[Tensor], Tensor]:
    """The graph as a function. A network that `TorchGraph` can't run comes from its encoder's own module, in FP32."""
    try:
        run = TorchGraph(graph.around(in_precision(pipeline, precision)), device)
        run(torch.zeros((1, *graph.shape), dtype=torch.uint8, device=device))
        return run
    except NotImplementedError:
        if graph.around(pipeline.graph) != pipeline.graph:
            raise
    from fpad_sdk.network import load_network

    network = load_network(pipeline, registry).requires_grad_(False).to(device)
    for weights in network.state_dict().values():
        if weights.numel() > 1:
            weights.masked_fill_(weights.abs() < LEAST_WEIGHT, 0)

    def run_module(patches: Tensor) -> Any:
        with torch.autocast(device.type, enabled=False), _WithoutTf32():  # type: ignore[no-untyped-call]
            return network(patches)

    return run_module


class CpuLane:
    def __init__(self, run: Callable[[Tensor], Tensor], graph: BatchGraph, device: torch.device) -> None:
        largest = max(1, graph.batches[-1] // 8)  # A CPU gains nothing from more, and its caches overflow.
        self._run, self.pixels = run, np.empty((largest, *graph.shape), np.uint8)
        self.rows = np.empty((largest, graph.outputs), np.float32)

    def launch(self, count: int) -> None:
        self.rows[:count] = self._run(torch.from_numpy(self.pixels[:count])).numpy()

    def close(self) -> None:
        """Nothing to do: the memory goes with this object."""


class GraphLane:
    """Each graph holds the copy in, the work and the copy out, so a call is one launch and one wait."""

    def __init__(self, run: Callable[[Tensor], Tensor], graph: BatchGraph, device: torch.device) -> None:
        self._run = run  # The graphs point into its weights.
        self._device, self._sizes, largest = device, graph.batches, graph.batches[-1]
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}
        with torch.cuda.device(device):
            torch.cuda.current_stream().synchronize()  # The weights came on that stream.
            self._input = torch.zeros((largest, *graph.shape), dtype=torch.uint8, device="cpu", pin_memory=True)
            self._output = torch.zeros((largest, graph.outputs), dtype=torch.float32, device="cpu", pin_memory=True)
            # High priority is another pool than the one that the host's own streams usually come from.
            self._stream = torch.cuda.Stream(priority=-1)
            self._on_stream = torch.cuda.stream(self._stream)
            self._lock = _stream_locks.setdefault(self._stream.cuda_stream, threading.Lock())
            # The graphs never run at once, so the smaller ones live in the memory of the largest.
            pool = torch.cuda.graph_pool_handle()
            for count in reversed(self._sizes):
                with _capturing, self._lock, self._on_stream:
                    self._graphs[count] = self._capture(count, pool)
        self.pixels, self.rows = self._input.numpy(), self._output.numpy()
        for count in self._sizes:
            self.launch(count)  # A graph's first replay also uploads it.

    def _enqueue(self, count: int) -> None:
        pixels = self._input[:count].to(self._device, non_blocking=True)
        self._output[:count].copy_(self._run(pixels), non_blocking=True)

    def _capture(self, count: int, pool: Any) -> torch.cuda.CUDAGraph:
        self._enqueue(count)  # A first run folds constants and chooses cuDNN's kernels, which can't be captured.
        self._stream.synchronize()
        graph = torch.cuda.CUDAGraph()
        # `torch.cuda.graph` would stop the whole device and empty the host's cache. The relaxed mode lets other
        # threads go on allocating, and lets the garbage collector free CUDA memory in this one.
        graph.capture_begin(pool=pool, capture_error_mode="relaxed")
        try:
            self._enqueue(count)
        except BaseException:
            with suppress(RuntimeError):  # It would hide the cause.
                graph.capture_end()
            raise
        graph.capture_end()
        return graph

    def launch(self, count: int) -> None:
        # A batch runs in the smallest graph that holds it.
        # Rows past `count` hold older pictures. No row affects another, and their outputs are not read.
        graph = self._graphs[self._sizes[bisect_left(self._sizes, count)]]
        # Leaving a stream's context selects the thread's earlier device, which creates a CUDA context on it.
        # Leaving `torch.cuda.device` doesn't, so it goes outside.
        with self._lock, torch.cuda.device(self._device), self._on_stream:
            graph.replay()
            self._stream.synchronize()

    def close(self) -> None:
        with torch.cuda.device(self._device):
            self._graphs.clear()
