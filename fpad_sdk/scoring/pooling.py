"""From the logits of a capture's patches to its score. Scoring and calibration share this."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fpad_sdk.model.schema import Pooling

_SURE = -3.0


def sigmoid(logits: ArrayLike) -> NDArray[np.float64]:
    # Clipped so that scores stay strictly between 0 and 1: a threshold of 1 lets nothing in.
    clipped = np.minimum(np.maximum(np.asarray(logits, np.float64), -30.0), 30.0)
    scores: NDArray[np.float64] = 1 / (1 + np.exp(-clipped))
    return scores


def pool(logits: Sequence[float] | NDArray[np.float32], pooling: Pooling) -> float:
    """One logit for a finger.

    `mean` is the papers' mean of the patches' probabilities, and `mean-logit` that of their logits. `worst-half` and
    `worst-quarter` are the mean of that share of the logits, so that live skin around a small spoof can't outvote
    it. A quarter is so few that one smudge could fail a live finger, so there what lies below -3 counts a tenth.
    """
    if pooling == "mean":
        return float(np.log(sigmoid(logits).sum() / sigmoid(np.negative(logits)).sum()))
    kept: list[float] = sorted(logits.tolist() if isinstance(logits, np.ndarray) else logits)
    if pooling == "worst-half":
        kept = kept[: (len(kept) + 1) // 2]
    elif pooling == "worst-quarter":
        kept = [max(logit, _SURE + (logit - _SURE) / 10) for logit in kept[: (len(kept) + 3) // 4]]
    return sum(kept) / len(kept)


def pool_outputs(logits: NDArray[np.float32], first: int, width: int, pooling: Pooling) -> float:
    """One value for a finger, from `width` columns of its patches' logits. Higher is more live.

    Several columns are features, whitened by the live captures' Gaussian. The length of their mean is then a
    Mahalanobis distance, and the value is minus the logarithm of its square.
    """
    if width == 1:
        return pool(logits[:, first].tolist(), pooling)
    total = logits[:, first : first + width].sum(0)
    return -math.log(float(total @ total) / len(logits) ** 2 + 1e-12)
