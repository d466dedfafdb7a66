"""Running a graph in ONNX Runtime, on the CPU."""

import os
from typing import Any

from numpy.typing import NDArray

from fpad_sdk.errors import BackendError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read once, at import.

import onnxruntime

# The variable comes too late if the host imported ONNX Runtime first, and Windows' ETW provider never reads it.
if os.environ["ORT_DISABLE_TELEMETRY"] != "0":
    onnxruntime.disable_telemetry_events()


class Session:
    """Call it with a graph's inputs, in their order, for its outputs. Thread-safe.

    Args:
        graph: The bytes of an ONNX file.
        threads: The threads that share the work of one run.
        any_size: Whether its inputs have any size. Nothing is then kept from run to run that grows with them.
        traced: Whether it has no network. Optimising it would then gain nothing, and triple the time to load.
    """

    def __init__(self, graph: bytes, threads: int = 1, *, any_size: bool = False, traced: bool = False) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.enable_cpu_mem_arena = options.enable_mem_pattern = not any_size
        if traced:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Spinning threads would burn the host's cores between captures.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(
                graph, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # Its errors share no base class.
            raise BackendError(f"ONNX Runtime can't load the model's graph: {error}") from error
        self._inputs = [one.name for one in self._session.get_inputs()]
        self._outputs = [one.name for one in self._session.get_outputs()]

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        try:
            return self._session.run(self._outputs, dict(zip(self._inputs, inputs, strict=True)))  # type: ignore[no-any-return]
        except Exception as error:
            raise BackendError(f"ONNX Runtime failed to run the graph: {error}") from error
