"""Outputs that are linear in a trained network's features, and have a closed form."""

from collections.abc import Callable

import numpy as np
from attrs import frozen
from numpy.typing import NDArray
from sklearn.covariance import ledoit_wolf, shrunk_covariance

Rows = NDArray[np.intp]
Matrix = NDArray[np.floating]
# Every layer's features of some rows of a job's patches.
Features = Callable[[Rows], Matrix]

# What a trained head gives a typical live patch. Closed forms are scaled to match, so that one set of floors fits both.
LIVE_LOGIT = 4.0
_BAG = 4
# The outputs stay small, so that half precision keeps them within a back end's tolerance.
_WHITENED_SCALE = 0.02


@frozen(eq=False)
class Linear:
    """A row of `weight` and a `bias` for each output."""

    weight: Matrix
    bias: Matrix

    def __call__(self, features: Matrix) -> NDArray[np.float32]:
        return np.asarray(features @ self.weight.T + self.bias, np.float32)


def discriminant(live: Matrix, others: Matrix, shrinkage: float = 0.03, boundary: float = 0.5) -> Linear:
    """Fisher's discriminant. It is 0 at the share `boundary` of the way from the others' mean to the live patches'.

    Neighbouring patches come from one view, and are averaged in bags first: a finger is judged by a mean too.
    """
    scale = _scale(np.concatenate([live, others]))
    classes = [bag_means(patches, min(_BAG, len(patches))) / scale for patches in (live, others)]
    covariance = shrunk_covariance(np.mean([np.cov(one.T, bias=True) for one in classes], 0), shrinkage)
    centre, gap = classes[0].mean(0), classes[0].mean(0) - classes[1].mean(0)
    weight = np.linalg.solve(covariance + 1e-6 * np.eye(len(gap)), gap)
    weight *= LIVE_LOGIT / (1 - boundary) / max(weight @ gap, 1e-9)
    return Linear((weight / scale)[None], np.array([LIVE_LOGIT - weight @ centre]))


def whitening(fingers: Matrix) -> Linear:
    """Outputs whose length is the Mahalanobis distance from these fingers' mean features."""
    scale = _scale(fingers)
    variances, axes = np.linalg.eigh(ledoit_wolf(fingers / scale)[0])
    weight = _WHITENED_SCALE * axes.T / np.sqrt(np.maximum(variances, 1e-3 * variances.mean() + 1e-8))[:, None] / scale
    return Linear(weight, -weight @ fingers.mean(0))


def bag_means(patches: Matrix, size: int) -> Matrix:
    means: Matrix = patches[: len(patches) // size * size].reshape(-1, size, patches.shape[1]).mean(1, dtype=float)
    return means


def _scale(features: Matrix) -> Matrix:
    # The floor keeps a feature that hardly varies here from getting a weight that rounding could upset.
    deviations = features.std(0, dtype=float)
    return np.asarray(np.maximum(deviations, 0.1 * deviations.mean() + 1e-6))
