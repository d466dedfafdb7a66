"""The torch back end, for GPUs without TensorRT. It imports torch only once it is asked for."""

from functools import partial

from fpad_plugins.backends.lanes import LaneBackend, Lanes
from fpad_sdk.errors import BackendError
from fpad_sdk.interfaces import BatchGraph
from fpad_sdk.registry import Registry
from fpad_sdk.toolkit import Pipeline, extras


class TorchBackend(LaneBackend):
    """Replays a graph as CUDA graphs, or runs it on the CPU. docs/gpu.md lists the options."""

    def __init__(
        self,
        pipeline: Pipeline,
        registry: Registry,
        threads: int = 1,
        *,
        precision: str | None = None,
        device: str = "auto",
        lanes: int = 4,
    ) -> None:
        try:
            import torch  # noqa: F401

            from fpad_plugins.backends.torch_lanes import choose_device
        except (ImportError, OSError) as error:
            raise BackendError(f"torch can't be imported ({error}). Run: {extras.install_line('train')}") from error
        self._registry, self._device = registry, choose_device(device)
        self.device, self._on_gpu = str(self._device), self._device.type == "cuda"
        super().__init__(pipeline, ("fp16" if self._on_gpu else "fp32") if precision is None else precision, lanes)

    def _load(self, graph: BatchGraph) -> Lanes:
        from fpad_plugins.backends.torch_lanes import CpuLane, GraphLane, runner

        self.batch_size = graph.batches[-1] if self._on_gpu else None
        try:
            run = runner(self._pipeline, self._registry, graph, self.precision, self._device)
            # Every graph is captured now, so that no person at the reader waits for one.
            make = partial(GraphLane if self._on_gpu else CpuLane, run, graph, self._device)
            return Lanes(make, ready=self._most if self._on_gpu else 1, most=self._most)
        except RuntimeError as error:
            raise BackendError(f"torch can't start the graph on the device '{self.device}': {error}") from error
