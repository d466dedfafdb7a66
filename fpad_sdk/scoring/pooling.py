"""From the logits of a finger's patches to one value. Scoring, calibration and the exported graph share this."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fpad_sdk.graph.serialise import serialise
from fpad_sdk.graph.session import Session
from fpad_sdk.graph.tensor import Tensor, constant, placeholder
from fpad_sdk.model.schema import Pooling

_SURE = -3.0
# In single precision, a score then stays strictly between 0 and 1: a threshold of 1 lets nothing in.
_LARGEST_LOGIT = 16.0


def trace_sigmoid(logits: Tensor) -> Tensor:
    # The runtimes' own operator is an approximation, which reaches 0 and 1.
    return 1 / (1 + logits.apply("Clip", *map(constant, (-_LARGEST_LOGIT, _LARGEST_LOGIT))).apply("Neg").apply("Exp"))


def trace_pool(logits: Tensor, first: int, width: int, pooling: Pooling) -> Tensor:
    """N x 1 x 1 values, from `width` outputs of N x patches x outputs logits. Higher is more live.

    `mean` is the papers' mean of the patches' probabilities, and `mean-logit` that of their logits. `worst-half` and
    `worst-quarter` are the mean of that share of the logits, so that live skin around a small spoof can't outvote
    it. A quarter is so few that one smudge could fail a live finger, so there what lies below -3 counts a tenth.

    Several outputs are features, whitened by the live captures' Gaussian. The length of their mean is then a
    Mahalanobis distance, and the value is minus the logarithm of its square.
    """
    if width > 1:
        mean = logits[..., first : first + width].mean(1)
        return ((mean * mean).sum(2) + 1e-11).apply("Log").apply("Neg")
    column = patch_logits(logits, first)
    if pooling == "mean":
        return (trace_sigmoid(column).sum(2) / trace_sigmoid(column.apply("Neg")).sum(2)).apply("Log")
    if pooling == "worst-half":
        column = column.lowest((logits.length(1) + 1) / 2)
    elif pooling == "worst-quarter":
        column = column.lowest((logits.length(1) + 3) / 4)
        column = column.at_least((column - _SURE) / 10 + _SURE)
    return column.mean(2)


def patch_logits(logits: Tensor, output: int) -> Tensor:
    """N x 1 x patches."""
    return logits[..., output].reshape(0, 1, -1)


def pool_outputs(logits: NDArray[np.float32], first: int, width: int, pooling: Pooling) -> float:
    """`trace_pool` for one finger's patches x outputs."""
    return float(
        _pool_session(width, pooling)(np.asarray(logits[None, :, first : first + width], np.float32))[0].item()
    )


def pool(logits: Sequence[float] | NDArray[np.float32], pooling: Pooling) -> float:
    """`trace_pool` for one finger's logits of one output."""
    return pool_outputs(np.asarray(logits, np.float32)[:, None], 0, 1, pooling)


def sigmoid(logits: ArrayLike) -> NDArray[np.float64]:
    values = np.asarray(logits, np.float32)
    return _sigmoid_session()(values.ravel())[0].reshape(values.shape).astype(np.float64)


@cache
def _pool_session(width: int, pooling: Pooling) -> Session:
    logits = placeholder(np.float32, 1, "patches", width)
    return Session(serialise({"logits": logits}, {"pooled": trace_pool(logits, 0, width, pooling)}), any_size=True)


@cache
def _sigmoid_session() -> Session:
    logits = placeholder(np.float32, "logits")
    return Session(serialise({"logits": logits}, {"scores": trace_sigmoid(logits)}), any_size=True)
