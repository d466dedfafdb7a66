"""A gate against one new material: a linear head on a trained network's features, which stay as they are."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from fpad_sdk.model.schema import Gate, Pooling
from fpad_sdk.training.gate_floors import lower_limit, score_cap

POOLING: Pooling = "worst-half"
_REGULARISATION = 0.01
# The floor lies this far from the material towards live skin, since other casts of it will differ from these few.
_TOWARDS_LIVE = 0.6
_LIVE_BUDGET = 0.02


@frozen(eq=False)
class LinearHead:
    weight: NDArray[np.float32]
    bias: float

    def __call__(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray(features @ self.weight + self.bias, np.float32)


def fit_head(features: NDArray[np.float32], live: NDArray[np.bool_]) -> LinearHead:
    """Logistic regression with the classes weighted alike."""
    # The floor keeps a feature that hardly varies here from getting a weight that rounding could upset.
    mean, scale = features.mean(0), np.maximum(features.std(0), 0.1 * features.std())
    fitted = LogisticRegression(alpha=1 / _REGULARISATION, class_weight="balanced", max_iter=300)
    fitted.fit((features - mean) / scale, live)
    weight = np.asarray(fitted.coef_[0] / scale, np.float32)
    return LinearHead(weight, float(fitted.intercept_[0] - weight @ mean))


def material_gate(output: str, live: Sequence[float], spoofs: Sequence[float], threshold: float) -> Gate:
    """The gate for a head with these pooled logits on held-out captures. Its floor scores the reader's `threshold`."""
    typical, material = float(np.median(live)), float(np.median(spoofs))
    floor = min(material + _TOWARDS_LIVE * (typical - material), lower_limit(np.array(live), _LIVE_BUDGET))
    calibration = score_cap(np.array(live), floor, threshold)
    return Gate(role="material", output=output, pooling=POOLING, floor=floor, calibration=calibration)
