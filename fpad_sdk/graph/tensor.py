"""Symbolic arrays, which record the ONNX operators that would compute them.

ndonnx and ONNX Script do this too, but take from half a second up to import, and an engine traces as it starts.
"""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

type Operand = Tensor | ArrayLike

# ONNX's code for each element type.
ELEMENT_TYPES: dict[np.dtype[Any], int] = {
    np.dtype(name): code for name, code in {"float32": 1, "uint8": 2, "int32": 6, "int64": 7, "bool": 9}.items()
}
_serials = count()


def _binary(name: str, dtype: DTypeLike | None = None, *, swapped: bool = False) -> Callable[[Tensor, Operand], Tensor]:
    def apply(self: Tensor, other: Operand) -> Tensor:
        operands = self, constant(other, self.dtype)
        return Tensor(name, operands[::-1] if swapped else operands, dtype or self.dtype)

    return apply


def _reduction(name: str) -> Callable[..., Tensor]:
    def apply(self: Tensor, *axes: int, keepdims: bool = False) -> Tensor:
        return self.apply(name, constant(axes, np.int64), keepdims=int(keepdims))

    return apply


class Tensor:
    """The result of `operator` on `inputs`. It broadcasts as NumPy does, and a number beside it takes its type."""

    __array_ufunc__ = None  # NumPy then leaves `array * tensor` to this class.

    def __init__(self, operator: str, inputs: Sequence[Tensor], dtype: DTypeLike, /, **attributes: Any) -> None:
        self.operator, self.inputs, self.attributes = operator, tuple(inputs), attributes
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.serial = next(_serials)

    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swapped=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", swapped=True)
    __matmul__, __rmatmul__ = _binary("MatMul"), _binary("MatMul", swapped=True)
    __lt__, __le__ = _binary("Less", bool), _binary("LessOrEqual", bool)
    __gt__, __ge__ = _binary("Greater", bool), _binary("GreaterOrEqual", bool)
    __and__, __or__, equals = _binary("And"), _binary("Or"), _binary("Equal", bool)
    at_least, at_most = _binary("Max"), _binary("Min")
    sum, mean, max, min = map(_reduction, ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"))

    def __invert__(self) -> Tensor:
        return self.apply("Not")

    def __abs__(self) -> Tensor:
        return self.apply("Abs")

    def __bool__(self) -> bool:
        raise TypeError("A tensor has no value until its graph runs: use `where`.")

    def __getitem__(self, key: tuple[slice | int | None, ...]) -> Tensor:
        """NumPy's basic indexing, with a step of 1."""
        parts = [part for part in key if part is not None]
        spans = [
            (part.start or 0, 2**31 - 1 if part.stop is None else part.stop, axis)
            if isinstance(part, slice)
            else (part, part + 1 or 2**31 - 1, axis)
            for axis, part in enumerate(parts)
            if part != slice(None)
        ]
        result = self.apply("Slice", *(constant(row, np.int64) for row in zip(*spans, strict=True))) if spans else self
        if dropped := [axis for axis, part in enumerate(parts) if isinstance(part, int)]:
            result = result.apply("Squeeze", constant(dropped, np.int64))
        kept = [part for part in key if not isinstance(part, int)]
        added = [axis for axis, part in enumerate(kept) if part is None]
        return result.apply("Unsqueeze", constant(added, np.int64)) if added else result

    def apply(self, operator: str, *others: Tensor, **attributes: Any) -> Tensor:
        """Any operator whose result has this tensor's type."""
        return Tensor(operator, (self, *others), self.dtype, **attributes)

    def astype(self, dtype: DTypeLike) -> Tensor:
        return self if self.dtype == dtype else Tensor("Cast", [self], dtype, to=ELEMENT_TYPES[np.dtype(dtype)])

    def float(self) -> Tensor:
        return self.astype(np.float32)

    def int(self) -> Tensor:
        return self.astype(np.int32)

    def length(self, axis: Any) -> Tensor:
        """The length of an axis that is counted from the front, as an int32 of shape [1]."""
        return Tensor("Shape", [self], np.int64, start=axis, end=axis + 1).int()

    def reshape(self, *shape: Operand) -> Tensor:
        """A 0 keeps the axis at that place, and a tensor of shape [1] gives a length."""
        if not any(isinstance(length, Tensor) for length in shape):
            return self.apply("Reshape", constant(np.array(shape), np.int64))
        lengths = [one.astype(np.int64) if isinstance(one, Tensor) else constant([one], np.int64) for one in shape]
        return self.apply("Reshape", concat(lengths, 0))

    def cumsum(self, axis: Any) -> Tensor:
        return self.apply("CumSum", constant(axis, np.int64))

    def argmax(self, axis: Any) -> Tensor:
        return Tensor("ArgMax", [self], np.int64, axis=axis, keepdims=0).int()

    def lowest(self, number: Operand) -> Tensor:
        """The lowest values along the last axis, in ascending order. `number` has the shape [1]."""
        return self.apply("TopK", constant(number, np.int64).astype(np.int64), largest=0)

    def take(self, rows: Tensor) -> Tensor:
        """NumPy's `self[rows]`."""
        return self.apply("Gather", rows)

    def take_along(self, places: Tensor, axis: Any) -> Tensor:
        return self.apply("GatherElements", places, axis=axis)


def placeholder(dtype: DTypeLike, *shape: int | str) -> Tensor:
    """An input of a graph. An axis of any length has a name."""
    return Tensor("input", [], dtype, shape=shape)


def constant(value: Operand, dtype: DTypeLike = np.float32) -> Tensor:
    return value if isinstance(value, Tensor) else Tensor("constant", [], dtype, value=np.asarray(value, dtype))


def arange(stop: Tensor) -> Tensor:
    """0 up to an int32 of shape [1], as floats."""
    return Tensor("Range", [constant(0, np.int32), stop[0,], constant(1, np.int32)], np.int32).float()


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    return parts[0].apply("Concat", *parts[1:], axis=axis)


def where(condition: Tensor, yes: Operand, no: Operand) -> Tensor:
    """Of floats."""
    return Tensor("Where", [condition, constant(yes), constant(no)], np.float32)


def only_if(needed: Tensor, compute: Callable[[], Tensor], otherwise: Tensor) -> Tensor:
    """For each frame, `compute()` where it is `needed`. A CPU skips that work if no frame of the batch needs it."""
    condition = needed.float().max(0) > 0
    first = next(_serials)
    result = where(needed, compute(), otherwise)
    return Tensor("If", [condition, result, otherwise], np.float32, first=first)


def inline(network: bytes, patches: Tensor) -> Tensor:
    """The one output of a stored ONNX graph that has one input."""
    return Tensor("inline", [patches], np.float32, network=network)
