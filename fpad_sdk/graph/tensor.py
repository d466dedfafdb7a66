"""Symbolic arrays, which record the ONNX operators that would compute them.

ndonnx and ONNX Script do this too, but take from half a second up to import, and an engine traces as it starts.
"""

import builtins
from collections.abc import Callable, Sequence
from itertools import count
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

type Operand = Tensor | ArrayLike

# ONNX's code for each element type.
ELEMENT_TYPES: dict[np.dtype[Any], int] = {
    np.dtype(name): code
    for name, code in {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7, "bool": 9}.items()
}
_serials = count()
_END = 2**31 - 1


def _binary(
    name: str, fold: np.ufunc | None = None, dtype: DTypeLike | None = None, *, swapped: bool = False
) -> Callable[[Tensor, Operand], Tensor]:
    def apply(self: Tensor, other: Operand) -> Tensor:
        left, right = (self, constant(other, self.dtype))[:: -1 if swapped else 1]
        known = [one.value for one in (left, right) if one.value is not None]
        if fold and len(known) == 2:
            return constant(fold(*known), self.dtype)
        if fold and right.value is not None and right.value.tolist() in (fold.identity, [fold.identity]):
            return left
        return Tensor(name, [left, right], dtype or self.dtype)

    return apply


def _reduction(name: str) -> Callable[..., Tensor]:
    def apply(self: Tensor, *axes: int) -> Tensor:
        return self.apply(name, constant(axes, np.int64))

    return apply


class Tensor:
    """The result of `operator` on `inputs`. It broadcasts as NumPy does, and a number beside it takes its type.

    Each operator costs a runtime about half a microsecond, which outweighs most of the work here. So reductions and
    whole indices keep their axes, and no operator is spent on adding them again.
    """

    __array_ufunc__ = None  # NumPy then leaves `array * tensor` to this class.

    def __init__(self, operator: str, inputs: Sequence[Tensor], dtype: DTypeLike, /, **attributes: Any) -> None:
        self.operator, self.inputs, self.attributes = operator, tuple(inputs), attributes
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.value: NDArray[Any] | None = attributes.get("value")
        self.serial = next(_serials)

    __add__ = __radd__ = _binary("Add", np.add)
    __mul__ = __rmul__ = _binary("Mul", np.multiply)
    __sub__, __rsub__ = _binary("Sub", np.subtract), _binary("Sub", np.subtract, swapped=True)
    __truediv__, __rtruediv__ = _binary("Div", np.divide), _binary("Div", np.divide, swapped=True)
    __matmul__, __rmatmul__ = _binary("MatMul", np.matmul), _binary("MatMul", np.matmul, swapped=True)
    __lt__, __le__ = _binary("Less", dtype=bool), _binary("LessOrEqual", dtype=bool)
    __gt__, __ge__ = _binary("Greater", dtype=bool), _binary("GreaterOrEqual", dtype=bool)
    __and__, __or__ = _binary("And"), _binary("Or")
    at_least, at_most = _binary("Max", np.maximum), _binary("Min", np.minimum)
    sum, mean, max, min = map(_reduction, ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"))

    def __invert__(self) -> Tensor:
        return self.apply("Not")

    def __abs__(self) -> Tensor:
        return self.apply("Abs")

    def __bool__(self) -> bool:
        raise TypeError("A tensor has no value until its graph runs: use `where`.")

    def __getitem__(self, key: tuple[EllipsisType, *tuple[slice | builtins.int, ...]]) -> Tensor:
        """Slices of the last axes, with a step of 1, as in `tensor[..., 2:]`."""
        spans = [
            (part.start or 0, part.stop or _END, axis) if isinstance(part, slice) else (part, part + 1 or _END, axis)
            for axis, part in enumerate(key[1:], 1 - len(key))
        ]
        return self.apply("Slice", *(constant(row, np.int64) for row in zip(*spans, strict=True)))

    def apply(self, operator: str, *others: Tensor, **attributes: Any) -> Tensor:
        """Any operator whose result has this tensor's type."""
        return Tensor(operator, (self, *others), self.dtype, **attributes)

    def astype(self, dtype: DTypeLike) -> Tensor:
        if self.value is not None:
            return constant(self.value, dtype)
        return self if self.dtype == dtype else Tensor("Cast", [self], dtype, to=ELEMENT_TYPES[np.dtype(dtype)])

    def float(self) -> Tensor:
        return self.astype(np.float32)

    def int(self) -> Tensor:
        return self.astype(np.int32)

    def length(self, axis: builtins.int) -> Tensor:
        """The length of an axis that is counted from the front, as an int32 of shape [1]."""
        return Tensor("Shape", [self], np.int64, start=axis, end=axis + 1).int()

    def reshape(self, *shape: Tensor | builtins.int) -> Tensor:
        """A 0 keeps the axis at that place, and a tensor of shape [1] gives a length."""
        lengths = concat(
            [one.astype(np.int64) if isinstance(one, Tensor) else constant([one], np.int64) for one in shape], 0
        )
        if self.value is not None and lengths.value is not None:
            return constant(self.value.reshape(lengths.value), self.dtype)
        return self.apply("Reshape", lengths)

    def cumsum(self, axis: builtins.int) -> Tensor:
        return self.apply("CumSum", constant(axis, np.int64))

    def argmax(self, axis: builtins.int) -> Tensor:
        return Tensor("ArgMax", [self], np.int64, axis=axis)

    def lowest(self, number: Operand) -> Tensor:
        """The lowest values along the last axis. `number` has the shape [1]."""
        return self.apply("TopK", constant(number, np.int64).astype(np.int64), largest=0)

    def take(self, rows: Tensor) -> Tensor:
        """NumPy's `self[rows]`."""
        return self.apply("Gather", rows)

    def take_along(self, places: Tensor, axis: builtins.int) -> Tensor:
        return self.apply("GatherElements", places, axis=axis)


def placeholder(dtype: DTypeLike, *shape: int | str) -> Tensor:
    """An input of a graph. An axis of any length has a name."""
    return Tensor("input", [], dtype, shape=shape)


def constant(value: Operand, dtype: DTypeLike = np.float32) -> Tensor:
    return value if isinstance(value, Tensor) else Tensor("constant", [], dtype, value=np.asarray(value, dtype))


def arange(stop: Tensor) -> Tensor:
    """0 up to an int32 of shape [1], as floats."""
    if stop.value is not None:
        return constant(np.arange(stop.value.item()))
    return Tensor("Range", [constant(0, np.int32), stop.apply("Squeeze"), constant(1, np.int32)], np.int32).float()


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    values = [part.value for part in parts if part.value is not None]
    if len(values) == len(parts):
        return constant(np.concatenate(values, axis), parts[0].dtype)
    return parts[0].apply("Concat", *parts[1:], axis=axis)


def where(condition: Tensor, yes: Operand, no: Operand) -> Tensor:
    """Of floats."""
    return Tensor("Where", [condition, constant(yes), constant(no)], np.float32)


def only_if(needed: Tensor, compute: Callable[[], Tensor], otherwise: Tensor) -> Tensor:
    """For each frame, `compute()` where it is `needed`. A CPU skips that work if no frame of the batch needs it."""
    condition = needed.float().apply("ReduceMax", keepdims=0) > 0
    first = next(_serials)
    result = where(needed, compute(), otherwise)
    return Tensor("If", [condition, result, otherwise], np.float32, first=first)


def inline(network: bytes, patches: Tensor) -> Tensor:
    """The one output of a stored ONNX graph that has one input."""
    return Tensor("inline", [patches], np.float32, network=network)
