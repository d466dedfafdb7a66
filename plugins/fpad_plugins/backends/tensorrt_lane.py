"""Running a plan: the engine that all callers share, and an execution context for each of them."""

from contextlib import closing
from typing import Any

import numpy as np

from fpad_plugins.backends.cuda_memory import Stream, on_device, releasing_on
from fpad_plugins.backends.tensorrt_plan import Library
from fpad_sdk.interfaces import BatchGraph


class Engine:
    """A loaded plan.

    TensorRT-RTX compiles its kernels at run time, into a cache that all the contexts share. `kernels` is such a
    cache from an earlier run, and `has_kernels` says whether TensorRT accepted it. With `eager`, a launch compiles
    the kernels for its batch size before it returns, and not in the background.
    """

    def __init__(
        self, library: Library, plan: bytes, device: int, kernels: bytes | None = None, *, eager: bool = False
    ) -> None:
        self.library, self.device, self.has_kernels = library, device, False
        self._runtime: Any = None
        self._engine: Any = None
        self._config: Any = None
        self._cache: Any = None
        with on_device(device):
            self._runtime = library.call("start its runtime", library.module.Runtime, library.logger)
            self._engine = library.call("load the plan", self._runtime.deserialize_cuda_engine, plan)
            if library.is_rtx:
                self._config = library.call("configure its runtime", self._engine.create_runtime_config)
                self._cache = library.call("make a runtime cache", self._config.create_runtime_cache)
                self.has_kernels = bool(kernels and self._cache.deserialize(kernels))
                library.call("use the runtime cache", self._config.set_runtime_cache, self._cache)
                if eager:
                    strategies = library.module.DynamicShapesKernelSpecializationStrategy
                    self._config.dynamic_shapes_kernel_specialization_strategy = strategies.EAGER

    def new_context(self) -> Any:
        """An execution context. Call it with the device current."""
        config = [self._config] if self.library.is_rtx else []
        return self.library.call("make an execution context", self._engine.create_execution_context, *config)

    def compile_kernels(self, graph: BatchGraph) -> bytes:
        """TensorRT-RTX's runtime cache, after a launch at each batch size that scoring commonly uses."""
        with closing(TensorRtLane(self, graph)) as lane, on_device(self.device):
            lane.pixels[:] = 0
            for count in graph.batches:
                lane.launch(count)
            return bytes(self.library.call("save the runtime cache", self._cache.serialize))

    def __del__(self) -> None:
        with releasing_on(self.device):
            # Each must go before the object that it needs.
            del self._config, self._cache, self._engine, self._runtime


class TensorRtLane:
    def __init__(self, engine: Engine, graph: BatchGraph) -> None:
        self._engine: Engine | None = engine
        self._call, self._device, self._shape = engine.library.call, engine.device, graph.shape
        self._count = 0
        self._context: Any = None
        with on_device(self._device):
            self._stream = Stream()
            try:
                self._input = self._stream.buffer((graph.batches[-1], *graph.shape), np.uint8)
                self._output = self._stream.buffer((graph.batches[-1], graph.outputs), np.float32)
                self._context = engine.new_context()
                for name, buffer in (("pixels", self._input), ("rows", self._output)):
                    self._call(f"bind '{name}'", self._context.set_tensor_address, name, buffer.device_address)
            except BaseException:
                self.close()
                raise
        self.pixels, self.rows = self._input.host, self._output.host

    def launch(self, count: int) -> None:
        with on_device(self._device):
            if count != self._count:
                self._count = 0
                self._call("set the batch", self._context.set_input_shape, "pixels", (count, *self._shape))
                self._count = count
            try:
                self._stream.upload(self._input, count)
                self._call("run the engine", self._context.execute_async_v3, self._stream.handle)
                self._stream.download(self._output, count)
            finally:
                self._stream.wait()  # Even after a failure: the buffers must rest before they are used or freed.

    def close(self) -> None:
        with releasing_on(self._device):
            self._context = None
            self._stream.close()
            self._engine = None
