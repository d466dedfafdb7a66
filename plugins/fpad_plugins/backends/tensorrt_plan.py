"""Building a graph's plan, with one code path for TensorRT and TensorRT-RTX."""

import hashlib
import importlib
import platform
import sys
from functools import cache
from typing import TYPE_CHECKING, Any

from attrs import frozen

from fpad_plugins.backends.lanes import in_precision
from fpad_sdk.errors import BackendError, SettingError
from fpad_sdk.interfaces import BatchGraph
from fpad_sdk.toolkit import Pipeline, extras

if TYPE_CHECKING:
    from fpad_plugins.backends.cuda_memory import Gpu

FLAVOURS = ("tensorrt", "tensorrt-rtx")
_ON_JETSON = "On a Jetson, where pip can't install TensorRT, use JetPack's own, as docs/gpu.md describes."
# The compute capabilities that TensorRT-RTX 1.7 builds for, less Turing's 7.5: there it has no FP32 matrix product.
_RTX_CAPABILITIES = ((8, 0), (8, 6), (8, 9), (12, 0), (12, 1))
_JETSON_CAPABILITIES = ((8, 7), (11, 0))
_QUANTISING = ("QuantizeLinear", "DequantizeLinear")
_REVISION = 3  # Raise it when `PlanSpec.build` or `to_half` changes, so that cached plans are built again.


class Library:
    """An imported TensorRT. Its calls raise nothing: they give None or False, and tell the logger why."""

    def __init__(self, flavour: str, module: Any) -> None:
        self.flavour, self.module = flavour, module
        self.is_rtx = flavour == "tensorrt-rtx"
        self._errors: list[str] = []

        def log(_: object, severity: Any, message: str) -> None:
            # The first error is the cause, and the later ones are its consequences.
            if int(severity) <= int(module.ILogger.Severity.ERROR) and not self._errors:
                self._errors.append(message)

        self.logger = type("Logger", (module.ILogger,), {"log": log})()

    def call(self, doing: str, function: Any, *args: Any) -> Any:
        """The function's result, or a `BackendError` with the first error that it logged."""
        self._errors.clear()
        try:
            result = function(*args)
        except (TypeError, RuntimeError) as error:  # A constructor that fails is a TypeError.
            raise self._failure(doing, str(error)) from error
        if result is None or result is False:
            raise self._failure(doing, "it gave no reason")
        return result

    def _failure(self, doing: str, otherwise: str) -> BackendError:
        reason = next(iter(self._errors), otherwise)
        return BackendError(f"{self.flavour} {self.module.__version__} could not {doing}: {reason}")


def load_library(flavour: str | None = None) -> Library:
    """The flavour that is asked for, or else the first that is installed."""
    if flavour not in (None, *FLAVOURS):
        raise SettingError(f"`flavour` must be 'tensorrt' or 'tensorrt-rtx', not {flavour!r}.")
    missing = {name: extras.missing_modules(name) for name in ([flavour] if flavour else FLAVOURS)}
    for name, modules in missing.items():
        if not modules:
            return _import(name)
    cures = " or ".join(
        f"{extras.install_line(name)} (missing: {', '.join(modules)})" for name, modules in missing.items()
    )
    raise BackendError(f"TensorRT is not installed. Run: {cures}. {_ON_JETSON}")


@cache  # TensorRT keeps the first logger that it is given for the life of the process.
def _import(flavour: str) -> Library:
    try:
        module = importlib.import_module(flavour.replace("-", "_"))
        importlib.import_module("cuda.bindings.runtime")
    except (ImportError, OSError) as error:
        raise BackendError(f"{flavour} can't be imported ({error}). Run: {extras.install_line(flavour)}") from error
    return Library(flavour, module)


@frozen
class PlanSpec:
    """All that a plan is made from. Only TensorRT-RTX can do without a `gpu`."""

    library: Library
    pipeline: Pipeline
    graph: BatchGraph
    precision: str
    gpu: Gpu | None

    def __attrs_post_init__(self) -> None:
        if self.library.is_rtx and self.gpu and (capability := self.gpu.capability) not in _RTX_CAPABILITIES:
            cure = _ON_JETSON if capability in _JETSON_CAPABILITIES else f"Run: {extras.install_line('tensorrt')}"
            raise BackendError(
                f"TensorRT-RTX can't run this network on the {self.gpu.name}, whose compute capability is "
                f"{capability[0]}.{capability[1]}. Use backend='torch', or the package 'tensorrt'. {cure}"
            )

    @property
    def _profile(self) -> list[tuple[int, int, int]]:
        """The smallest, the usual and the largest input."""
        return [(count, *self.graph.shape) for count in (1, self.graph.usual, self.graph.batches[-1])]

    @property
    def onnx(self) -> bytes:
        import onnx

        model = onnx.load_from_string(self.graph.around(in_precision(self.pipeline, self.precision)))
        # TensorRT takes every int8 constant for a quantised weight.
        quantised = {name for node in model.graph.node if node.op_type in _QUANTISING for name in node.input}
        for table in model.graph.initializer:
            if table.data_type == onnx.TensorProto.INT8 and table.name not in quantised:
                table.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(table).astype("i4"), table.name))
        return bytes(model.SerializeToString())

    def key(self) -> dict[str, object]:
        return {
            "revision": _REVISION,
            "onnx": hashlib.sha256(self.graph.around(self.pipeline.graph)).hexdigest(),
            "library": (self.library.flavour, self.library.module.__version__),
            # One RTX plan serves all its GPUs, so a plan made without a GPU is found again on one.
            "gpu": None if self.library.is_rtx else repr(self.gpu),
            "platform": (sys.platform, platform.machine()),
            "profile": self._profile,
            "precision": self.precision,
        }

    def build(self) -> bytes:
        library, trt = self.library, self.library.module
        builder = library.call("start its builder", trt.Builder, library.logger)
        typed = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        network = library.call("make a network", builder.create_network, typed)
        parser = trt.OnnxParser(network, library.logger)
        library.call("read the model's ONNX graph", parser.parse, self.onnx)
        network.get_input(0).name, network.get_output(0).name = "pixels", "rows"

        config = builder.create_builder_config()
        config.clear_flag(trt.BuilderFlag.TF32)  # Its 10-bit mantissa would miss FP32's tolerance.
        profile = builder.create_optimization_profile()
        profile.set_shape("pixels", *self._profile)
        config.add_optimization_profile(profile)
        return bytes(library.call("build the engine", builder.build_serialized_network, network, config))
