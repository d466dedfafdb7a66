"""From tensors to the bytes of an ONNX file."""

from collections.abc import Iterable, Mapping
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from itertools import count
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from fpad_sdk.errors import BackendError, ModelError
from fpad_sdk.graph.tensor import ELEMENT_TYPES, Tensor

OPSET = 18
# Products of smaller weights are subnormal, and Intel CPUs take a slow path for each of those.
LEAST_WEIGHT = 1e-12


def _messages() -> Any:
    """ONNX's protobuf classes alone. The rest of its package would make every start a third slower."""
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx.onnx_ml_pb2", package.submodule_search_locations)
    if not (spec and spec.loader):
        raise ModuleNotFoundError("No module named 'onnx'", name="onnx")
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


_onnx = _messages()


def without_subnormals(network: bytes) -> bytes:
    """A stored network with every weight below `LEAST_WEIGHT` set to zero."""
    try:
        model = _onnx.ModelProto.FromString(network)
    except DecodeError as error:
        raise BackendError(f"The model's network can't be loaded: {error}") from error
    for tensor in model.graph.initializer:
        if tensor.data_type == _onnx.TensorProto.FLOAT and tensor.raw_data:
            tensor.raw_data = _flushed(np.frombuffer(tensor.raw_data, np.float32)).tobytes()
    return bytes(model.SerializeToString())


def _flushed(weights: NDArray[np.float32]) -> NDArray[np.float32]:
    # A lone number may be a guard against dividing by zero.
    return np.where(np.abs(weights) < LEAST_WEIGHT, np.float32(0), weights) if weights.size > 1 else weights


def serialise(
    inputs: Mapping[str, Tensor],
    outputs: Mapping[str, Tensor],
    *,
    shape: tuple[int | str, ...] | None = None,
    branches: bool = True,
    metadata: Mapping[str, str] | None = None,
) -> bytes:
    """The graph of all that the outputs depend on.

    Args:
        shape: That of each output, to declare it.
        branches: Without them, `only_if` always computes, which suits a GPU.
    """
    model = _onnx.ModelProto(ir_version=10, producer_name="fpad-sdk", opset_import=[{"version": OPSET}])
    model.graph.name = "fpad"
    writer = _Writer(model, {tensor: name for name, tensor in inputs.items()}, branches)
    writer.write(model.graph, outputs.values())
    for name, tensor in inputs.items():
        model.graph.input.append(_declaration(name, tensor, tensor.attributes["shape"]))
    for name, tensor in outputs.items():
        model.graph.node.add(op_type="Identity", input=[writer.names[tensor]], output=[name])
        model.graph.output.append(_declaration(name, tensor, shape))
    for key, value in (metadata or {}).items():
        model.metadata_props.add(key=key, value=value)
    return bytes(model.SerializeToString(deterministic=True))


def _declaration(name: str, tensor: Tensor, shape: tuple[int | str, ...] | None = None) -> Any:
    kind: dict[str, Any] = {"elem_type": ELEMENT_TYPES[tensor.dtype]}
    if shape is not None:
        kind["shape"] = {"dim": [{"dim_param" if isinstance(one, str) else "dim_value": one} for one in shape]}
    return _onnx.ValueInfoProto(name=name, type={"tensor_type": kind})


class _Writer:
    def __init__(self, model: Any, names: dict[Tensor, str], branches: bool) -> None:
        self.names, self._model, self._branches = names, model, branches
        self._known: dict[tuple[Any, ...], str] = {}
        self._numbers = count()

    def write(self, graph: Any, outputs: Iterable[Tensor]) -> None:
        """Add the nodes that are still missing. Those that `only_if` traced go into its branch."""
        needed, pending = set(), [(tensor, np.inf) for tensor in outputs]
        seen = set(pending)
        while pending:
            tensor, branch = pending.pop()
            if tensor in self.names:
                continue
            if tensor.serial < branch:
                needed.add(tensor)
                branch = tensor.attributes["first"] if tensor.operator == "If" and self._branches else np.inf
            fresh = {(one, branch) for one in tensor.inputs} - seen
            seen |= fresh
            pending += fresh
        for tensor in sorted(needed, key=lambda tensor: tensor.serial):
            self.names[tensor] = self._add(graph, tensor, f"t{next(self._numbers)}")

    def _add(self, graph: Any, tensor: Tensor, name: str) -> str:
        if tensor.operator == "constant":
            value = tensor.attributes["value"]
            value = _flushed(value) if value.dtype == np.float32 else value
            key = value.dtype, value.shape, value.tobytes()
            if key not in self._known:
                self._known[key] = name
                code = ELEMENT_TYPES[value.dtype]
                self._model.graph.initializer.add(name=name, data_type=code, dims=value.shape, raw_data=key[2])
            return self._known[key]
        if tensor.operator == "inline":
            return self._add_network(graph, tensor.attributes["network"], self.names[tensor.inputs[0]], f"{name}/")
        if tensor.operator == "If":
            return self._add_branch(graph, tensor, name) if self._branches else self.names[tensor.inputs[1]]
        # Equal work is done once, if it lies in this graph and not in another's branch.
        sources = [self.names[one] for one in tensor.inputs]
        work = graph.name, tensor.operator, *sources, *tensor.attributes.items()
        if (earlier := self._known.setdefault(work, name)) != name:
            return earlier
        results = [name, f"{name}/places"] if tensor.operator == "TopK" else [name]
        node = graph.node.add(op_type=tensor.operator, input=sources, output=results)
        for setting, value in tensor.attributes.items():
            kind, field = ("INT", "i") if isinstance(value, int) else ("INTS", "ints")
            node.attribute.add(name=setting, type=kind, **{field: value})
        return name

    def _add_branch(self, graph: Any, tensor: Tensor, name: str) -> str:
        condition, *results = tensor.inputs
        node = graph.node.add(op_type="If", input=[self.names[condition]], output=[name])
        for side, result in zip(("then_branch", "else_branch"), results, strict=True):
            branch = node.attribute.add(name=side, type="GRAPH").g
            branch.name = f"{name}/{side}"
            self.write(branch, [result])
            branch.node.add(op_type="Identity", input=[self.names[result]], output=[branch.name])
            branch.output.append(_declaration(branch.name, result))
        return name

    def _add_network(self, graph: Any, stored: bytes, patches: str, prefix: str) -> str:
        network = _onnx.ModelProto.FromString(without_subnormals(stored))
        nested = any(attribute.HasField("g") for node in network.graph.node for attribute in node.attribute)
        if nested or network.functions or [(one.domain, one.version) for one in network.opset_import] != [("", OPSET)]:
            raise ModelError(f"Its network is no plain graph of ONNX's standard operators, in opset {OPSET}.")
        special = {"": "", network.graph.input[0].name: patches}
        for node in network.graph.node:
            node.ClearField("name")
            for names in (node.input, node.output):
                names[:] = [special.get(name, prefix + name) for name in names]
        for weights in network.graph.initializer:
            weights.name = prefix + weights.name
        graph.node.extend(network.graph.node)
        graph.initializer.extend(network.graph.initializer)
        return str(prefix + network.graph.output[0].name)
