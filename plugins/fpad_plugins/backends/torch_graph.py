"""An ONNX graph run by torch, through a table of the operators that frames' graphs and usual encoders need."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import onnx
import torch
from torch import Tensor, inf
from torch.nn import functional as F

type Ints = list[int]


def without_tf32(*operands: Any) -> Any:
    """`torch.convolution`. cuDNN uses TF32 by default, which would miss FP32's tolerance."""
    flags = {"benchmark": False, "deterministic": False, "cudnn_enabled": True, "allow_tf32": False}
    return torch.ops.aten._convolution.default(*operands, **flags)


def _pad(x: Tensor, pads: Ints, value: float | None = 0) -> Tensor:
    sides = list(zip(pads[: len(pads) // 2], pads[len(pads) // 2 :], strict=True))
    return F.pad(x, [side for pair in reversed(sides) for side in pair], value=value) if any(pads) else x


def _conv(
    x: Tensor, w: Tensor, b: Tensor | None = None, *, kernel_shape: Any = None, strides: Any = (1, 1),
    pads: Any = (0,) * 4, dilations: Any = (1, 1), group: int = 1,
) -> Any:  # fmt: skip
    if pads[:2] != pads[2:]:
        x, pads = _pad(x, pads), (0,) * 4
    return without_tf32(x, w, b, strides, pads[:2], dilations, False, (0, 0), group)


def _average(x: Tensor, *, kernel_shape: Ints, strides: Any = 1, pads: Any = (), count_include_pad: int = 0) -> Tensor:
    def sums(values: Tensor) -> Tensor:
        return F.avg_pool2d(_pad(values, pads), kernel_shape, strides, divisor_override=1)

    counted = any(pads) and not count_include_pad
    return sums(x) / (sums(torch.ones_like(x[:1, :1])) if counted else kernel_shape[0] * kernel_shape[1])


def _matmul(a: Tensor, b: Tensor) -> Tensor:
    # A host may have turned TF32 on for its whole process, and only double precision escapes that.
    exact = a.is_cuda and torch.backends.cuda.matmul.fp32_precision == "tf32"
    return (a.double() @ b.double()).to(a.dtype) if exact else a @ b


def _slice(x: Tensor, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None) -> Tensor:
    for place, axis in enumerate(axes or range(len(starts))):
        x = torch.ops.aten.slice(x, axis, starts[place], ends[place], steps[place] if steps else 1)
    return x


def _gather(x: Tensor, places: Tensor, axis: int = 0) -> Tensor:
    shape = (*x.shape[:axis], *places.shape, *x.shape[axis % x.ndim + 1 :])
    return x.index_select(axis, places.flatten() % x.shape[axis]).reshape(shape)


def _reduction(function: Any) -> Callable[..., Any]:
    return lambda x, axes=None, keepdims=1: function(x, dim=axes or tuple(range(x.ndim)), keepdim=bool(keepdims))


_ALIKE = (
    "Abs Add Ceil Cos Erf Exp Floor Greater Less Log Mul Neg Pow Reciprocal Relu Round Sigmoid Sin Sqrt Sub Tanh Where"
)
_OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name.lower()) for name in _ALIKE.split()},
    **{name: getattr(torch, f"logical_{name.lower()}") for name in ("And", "Or", "Not")},
    **{"Conv": _conv, "AveragePool": _average, "MatMul": _matmul, "Pad": _pad, "Slice": _slice, "Gather": _gather},
    **{"Equal": torch.eq, "GreaterOrEqual": torch.ge, "LessOrEqual": torch.le, "HardSwish": F.hardswish},
    **{"ReduceMax": _reduction(torch.amax), "ReduceMin": _reduction(torch.amin), "ReduceSum": _reduction(torch.sum)},
    **{"ReduceMean": _reduction(torch.mean), "ReduceL2": _reduction(torch.linalg.vector_norm), "Clip": torch.clamp},
    "ArgMax": lambda x, axis=0, keepdims=1: x.argmax(axis, bool(keepdims)),
    "BatchNormalization": lambda x, w, b, mean, var, epsilon=1e-5, **_: F.batch_norm(x, mean, var, w, b, eps=epsilon),
    "Cast": lambda x, to: x.to(getattr(torch, onnx.helper.tensor_dtype_to_np_dtype(to).name)),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "CumSum": lambda x, axis: x.cumsum(axis),
    "Div": lambda a, b: torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "GatherElements": lambda x, places, axis=0: x.gather(axis, (places % x.shape[axis]).long()),
    "Gemm": lambda a, b, c=0, transB=0: _matmul(a, b.T if transB else b) + c,
    "Hardmax": lambda x, axis=-1: torch.zeros_like(x).scatter_(axis, x.argmax(axis, keepdim=True), 1),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (x * alpha + beta).clamp(0, 1),
    "Identity": lambda x: x,
    "Max": lambda *parts: reduce(torch.maximum, parts),
    "MaxPool": lambda x, kernel_shape, strides=1, pads=(): F.max_pool2d(_pad(x, pads, -inf), kernel_shape, strides),
    "Min": lambda *parts: reduce(torch.minimum, parts),
    "Reshape": lambda x, shape, **_: x.reshape([length or x.shape[axis] for axis, length in enumerate(shape)]),
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end], device=x.device),
    "Squeeze": lambda x, axes=None: x.squeeze(axes) if axes else x.squeeze(),
    "TopK": lambda x, k, axis=-1, largest=1: x.topk(k[0], axis, bool(largest)).values,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": lambda x, axes: reduce(torch.unsqueeze, sorted(axis % (x.ndim + len(axes)) for axis in axes), x),
}  # fmt: skip
# All inputs of these but the first are numbers that the CPU must know.
_TAKE_NUMBERS = ("CumSum", "Pad", "Reduce", "Reshape", "Slice", "Squeeze", "TopK", "Unsqueeze")
# The exporter writes out defaults. With any other value, the attribute reaches a function that refuses it.
_DEFAULTS = {
    **{"alpha": 1, "auto_pad": b"NOTSET", "beta": 1, "ceil_mode": 0, "dilations": [1, 1], "mode": b"constant"},
    **{"noop_with_empty_axes": 0, "storage_order": 0, "transA": 0},
}  # fmt: skip


class TorchGraph:
    """A graph of one input and one output. What the table can't run raises `NotImplementedError`. Thread-safe.

    The first call with a batch size works out all that follows from constants and shapes alone. Later ones only
    queue kernels and never wait for the device, so a CUDA graph can capture them.
    """

    def __init__(self, graph: bytes, device: torch.device) -> None:
        self._graph, self._weights = onnx.load_from_string(graph).graph, {}
        for stored in self._graph.initializer:
            weights = torch.tensor(onnx.numpy_helper.to_array(stored), device=device)
            for_tensor_cores = weights.ndim == 4 and weights.dtype == torch.float16
            self._weights[stored.name] = weights.to(memory_format=torch.channels_last) if for_tensor_cores else weights
        self._steps: dict[int, list[tuple[Any, ...]]] = {}

    def __call__(self, pixels: Tensor) -> Tensor:
        values = {self._graph.input[0].name: pixels}
        with torch.autocast(pixels.device.type, enabled=False):
            if len(pixels) not in self._steps:
                self._steps[len(pixels)] = self._fold(pixels)
            for function, inputs, output, spent in self._steps[len(pixels)]:
                values[output] = function(*[values[one] if isinstance(one, str) else one for one in inputs])
                for name in spent:
                    del values[name]
        return values[self._graph.output[0].name]

    def _fold(self, pixels: Tensor) -> list[tuple[Any, ...]]:
        """The steps that depend on the pixels: a function, its inputs or their names, its output, and what to free."""
        known: dict[str, Any] = {"": None, **self._weights}
        varying, steps = {self._graph.input[0].name: pixels}, []
        last_user = {name: node.output[0] for node in self._graph.node for name in node.input}
        last_user.pop(self._graph.output[0].name, None)
        for node in self._graph.node:
            kind, output = node.op_type, node.output[0]
            attributes = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
            inputs = [name if name in varying else known.get(name, name) for name in node.input]
            try:
                function = partial(_OPERATORS[kind], **{k: v for k, v in attributes.items() if _DEFAULTS.get(k) != v})
                if kind.startswith(_TAKE_NUMBERS):
                    inputs[1:] = [one if one is None else one.tolist() for one in inputs[1:]]
                result = function(*[varying[one] if isinstance(one, str) else one for one in inputs])
            except torch.OutOfMemoryError:
                raise
            except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
                raise NotImplementedError(f"it has no such form of the operator {kind} ({error!r})") from error
            names = {one for one in inputs if isinstance(one, str)}
            spent = [name for name in names if last_user.get(name) == output]
            if names and kind != "Shape":
                varying[output] = result
                steps.append((function, inputs, output, spent))
            else:
                known[output] = result
            for name in spent:
                del varying[name]
        return steps
