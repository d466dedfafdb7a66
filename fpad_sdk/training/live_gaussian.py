"""A Gaussian model of a reader's live captures in a trained network's features, for the distance gate."""

import numpy as np
from numpy.typing import NDArray
from sklearn.covariance import LedoitWolf

from fpad_sdk.network import PadNetwork, gate_output
from fpad_sdk.patches import NONE, PatchSet
from fpad_sdk.training.loop import features_of

_MOST_GROUPS, _GROUP = 500, 12
# The outputs stay small, so that half precision keeps them within a back end's tolerance.
_SCALE = 0.02


def distance_outputs(sensor_id: str, outputs: tuple[str, ...]) -> list[str]:
    """Those of a network's outputs that are this reader's whitened features."""
    return [output for output in outputs if output.rpartition(":")[0] == gate_output("distance", sensor_id)]


def add_live_gaussian(network: PadNetwork, patches: PatchSet, rows: NDArray[np.intp], sensor_id: str) -> None:
    """Append outputs that whiten the features, so that the length of a finger's mean is its Mahalanobis distance."""
    labels = patches.labels[rows]
    own = (labels["sensor"] == patches.sensors.index(sensor_id)) & (labels["material"] == NONE)
    live = rows[own & ~labels["degraded"] & ~labels["generated"]]
    # Neighbouring rows come from one view of one capture, so their mean varies as a finger's does.
    size = min(_GROUP, max(1, len(live) // len(np.unique(labels["capture"][own]))))
    groups = live[: len(live) // size * size].reshape(-1, size)
    groups = groups[np.unique(np.linspace(0, len(groups) - 1, _MOST_GROUPS).astype(int))]
    means = features_of(network, patches.pixels[groups.ravel()]).reshape(len(groups), size, -1).mean(1, dtype=float)
    gaussian = LedoitWolf(store_precision=False).fit(means)
    variances, axes = np.linalg.eigh(gaussian.covariance_)
    whitening = _SCALE * axes.T / np.sqrt(np.maximum(variances, 1e-3 * variances.mean() + 1e-8))[:, None]
    names = [f"{gate_output('distance', sensor_id)}:{number}" for number in range(len(whitening))]
    network.add_outputs(names, whitening, -whitening @ gaussian.location_)
