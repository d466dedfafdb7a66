"""Training batches, balanced by reader and class, with what each of the network's outputs should say."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from attrs import frozen
from numpy.typing import NDArray
from torch import Tensor

from fpad_sdk.model.schema import FUSION
from fpad_sdk.network import SHARED_HEAD, live_output
from fpad_sdk.patches import NONE, PatchSet
from fpad_sdk.recipes import Recipe
from fpad_sdk.training.data.augment import augment
from fpad_sdk.training.gates.kinds import GATES

# Of degraded live captures and spoofs, for the live head. Given to spoofs alone, processing becomes their mark.
_DEGRADED_WEIGHTS = (0.25, 0.65)
# Where each reader has its own head, the fusion serves unlisted readers alone, and must not pull the heads about.
_SPARE_FUSION_WEIGHT = 0.1
_UNLABELLED_SHARE = 0.2


@frozen(eq=False)
class Batch:
    """`targets` and `weights` have a column for each output. A weight of 0 hides a patch from that output."""

    pixels: Tensor
    labels: NDArray[Any]
    targets: Tensor
    weights: Tensor


class Batches:
    def __init__(
        self, patches: PatchSet, rows: NDArray[np.intp], recipe: Recipe, outputs: Sequence[str], device: torch.device
    ) -> None:
        self._patches, self._recipe, self._outputs, self._device = patches, recipe, outputs, device
        labels = patches.labels[rows]
        usual, labelled = ~labels["degraded"] | labels["halved"], labels["live"] != NONE
        unlabelled_share = _UNLABELLED_SHARE if recipe.objective or recipe.synthetic_share else 0
        # Each part of a batch: how many patches, and the groups that share them equally.
        self._parts = [
            (round(share * recipe.batch) if chosen.any() else 0, _groups(rows[chosen], labels[chosen]))
            for share, chosen in (
                (recipe.synthetic_share, labels["imitated"]),
                (recipe.degraded_share, ~usual & ~labels["imitated"]),
                (unlabelled_share, usual & ~labelled),
            )
        ]
        rest = max(2, recipe.batch - sum(count for count, _ in self._parts))
        self._parts.append((rest, _groups(rows[usual & labelled], labels[usual & labelled])))

    def draw(self, rng: np.random.Generator) -> Batch:
        rows = np.concatenate([_balanced(count, groups, rng) for count, groups in self._parts if count])
        labels = self._patches.labels[rows]
        pixels = self._on_device(self._patches.pixels[rows]).float()
        targets, weights = self._on_device(self._targets(labels))
        return Batch(augment(pixels, self._recipe.augmentation), labels, targets, weights)

    def _targets(self, labels: NDArray[Any]) -> NDArray[np.float32]:
        live, degraded = labels["live"] == 1, labels["degraded"] & ~labels["imitated"] & ~labels["halved"]
        known = (labels["live"] != NONE) * np.where(degraded, np.where(live, *_DEGRADED_WEIGHTS), 1)
        columns = {
            live_output(SHARED_HEAD): (live, known),
            FUSION: (live, known * {"fused": 1.0, "shared": 0.0}.get(self._recipe.heads, _SPARE_FUSION_WEIGHT)),
        }
        for index, sensor in enumerate(self._patches.sensors):
            own = labels["sensor"] == index
            columns[live_output(sensor)] = (live, known * own)
            columns |= {kind.head(sensor): kind.targets(labels, own, self._recipe) for kind in GATES if kind.targets}
        table = np.array([columns[output] for output in self._outputs], np.float32).transpose(1, 2, 0).copy()
        table[0] += (1 - 2 * table[0]) * self._recipe.label_smoothing
        return table

    def _on_device(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device, non_blocking=True)


def _groups(rows: NDArray[np.intp], labels: NDArray[Any]) -> list[NDArray[np.intp]]:
    keys = (labels["sensor"].astype(np.int32) * 3 + labels["live"]) * 2 + labels["generated"]
    return [rows[keys == key] for key in np.unique(keys)]


def _balanced(count: int, groups: list[NDArray[np.intp]], rng: np.random.Generator) -> NDArray[np.intp]:
    shares = rng.permutation(np.bincount(np.arange(count) % len(groups), minlength=len(groups)))
    return np.concatenate([group[rng.integers(len(group), size=n)] for group, n in zip(groups, shares, strict=True)])
