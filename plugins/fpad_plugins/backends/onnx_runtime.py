"""The default back end: ONNX Runtime on the CPU."""

import numpy as np
from numpy.typing import NDArray

from fpad_sdk.interfaces import Grey
from fpad_sdk.registry import Registry
from fpad_sdk.toolkit import Pipeline, Session

# ONNX Runtime's arena never shrinks, so one huge batch would hold its memory for good.
_MAX_PIXELS = 2**19


class OnnxRuntimeBackend:
    """Runs a pipeline's network on the CPU, where `threads` share the work of one run."""

    tolerance = 1e-4
    batch_size = None

    def __init__(self, pipeline: Pipeline, registry: Registry, threads: int = 1) -> None:
        self._session = Session(pipeline.graph, threads)
        self._outputs = len(pipeline.outputs)
        self._limit = max(1, _MAX_PIXELS // pipeline.patch_size**2)

    def run(self, patches: Grey) -> NDArray[np.float32]:
        if 0 < len(patches) <= self._limit:
            return self._session(patches)[0]
        logits = np.empty((len(patches), self._outputs), np.float32)
        for start in range(0, len(patches), self._limit):
            logits[start : start + self._limit] = self._session(patches[start : start + self._limit])[0]
        return logits

    def close(self) -> None:
        """Nothing to do: the session's memory goes with this object."""
