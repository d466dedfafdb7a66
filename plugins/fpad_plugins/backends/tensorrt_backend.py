"""The TensorRT back end. docs/gpu.md says which parts of it have run on a GPU."""

import os
from functools import partial

from fpad_plugins.backends.lanes import LaneBackend, Lanes
from fpad_plugins.backends.plan_cache import CachedPlan
from fpad_plugins.backends.tensorrt_plan import PlanSpec, load_library
from fpad_sdk.errors import BackendError
from fpad_sdk.interfaces import BatchGraph
from fpad_sdk.registry import Registry
from fpad_sdk.toolkit import Pipeline, whole_number


class TensorRtBackend(LaneBackend):
    """Runs a graph as a TensorRT engine, whose plan is cached at `plan_path`. docs/gpu.md lists the options."""

    def __init__(
        self,
        pipeline: Pipeline,
        registry: Registry,
        threads: int = 1,
        *,
        precision: str = "fp16",
        device: int = 0,
        flavour: str | None = None,
        lanes: int = 8,
        cache_dir: str | os.PathLike[str] | None = None,
        compile_only: bool = False,
    ) -> None:
        self._options = whole_number("device", device, 0), flavour, cache_dir, compile_only
        self.device = f"cuda:{device}"
        super().__init__(pipeline, precision, lanes)

    def _load(self, graph: BatchGraph) -> Lanes | None:
        device, flavour, cache_dir, compile_only = self._options
        library = load_library(flavour)

        # These import cuda-bindings, which is only now known to be there.
        from fpad_plugins.backends.cuda_memory import find_gpu, on_device
        from fpad_plugins.backends.tensorrt_lane import Engine, TensorRtLane

        try:
            gpu = find_gpu(device)  # Before any runtime is made: without a driver, that can crash the process.
        except BackendError:
            if not (compile_only and library.is_rtx):
                raise
            gpu = None
        spec = PlanSpec(library, self._pipeline, graph, self.precision, gpu)
        cached = CachedPlan(key := spec.key(), cache_dir)
        self.plan_path, self.batch_size = cached.path, graph.batches[-1]
        if gpu is None:
            cached.get(spec.build)
            return None
        with on_device(device):
            plan = cached.get(spec.build)
            if compile_only and not library.is_rtx:
                return None
            kernels = CachedPlan({**key, "kernels for": repr(gpu)}, cache_dir, ".kernels")
            saved = kernels.read()
            load = partial(Engine, library, device=device, kernels=saved, eager=compile_only)
            try:
                engine = load(plan)
            except BackendError:  # The key can't foresee every change, such as a new driver.
                engine = load(cached.get(spec.build, rejected=plan))
        if not compile_only:
            return Lanes(partial(TensorRtLane, engine, graph), ready=1, most=self._most)
        if not engine.has_kernels:
            kernels.get(partial(engine.compile_kernels, graph), rejected=saved)
        return None
