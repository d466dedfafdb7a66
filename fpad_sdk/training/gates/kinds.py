"""Each gate's one declaration. The network's outputs, their training, the floors and the stored `Gate` follow from it.

To add a gate, add a `GateKind` to `GATES`. Scoring, the exported graph and the reports read the stored record alone.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from fpad_sdk.model.schema import Calibration, Gate, Pipeline, Pooling, SensorProfile
from fpad_sdk.network import gate_output
from fpad_sdk.patches import NONE
from fpad_sdk.recipes import Recipe
from fpad_sdk.training.gates.linear import Features, Linear, Rows, bag_means, whitening

Labels = NDArray[Any]
Flags = NDArray[np.bool_]
Values = NDArray[np.float64]

_CAPPED_LIVE_LOGIT, _STEEPEST_CAP = 5.0, 3.0


@frozen(kw_only=True)
class GateKind:
    """A gate reads a head that trains with the network, or outputs that are fitted after it, or else the live head.

    Attributes:
        role: Its name in `Result.failed`.
        wanted: Whether a recipe has it.
        targets: For a head: from patches' labels, and which of them are the reader's own, each patch's target and
            weight. A weight of 0 hides a patch from the head.
        fit: For fitted outputs: from the features, the rows of the reader's live patches, and their labels.
        pooling: How its output is pooled over a finger.
        part: Its weight in the sharing of the live budget.
        bounds: From held-out live values and their number of people: the prior for its floor, and the highest floor.
            Above a head's own boundary, a floor from a few easy people would only turn away the next hard one.
        accuses: What it stops is an attack. Otherwise that gets no decision, unless another check accuses it.
        degraded: What it stops shows too little to accuse anyone, and gets no decision in any case.
    """

    role: str
    wanted: Callable[[Recipe], object] = lambda recipe: recipe.synthetic_share
    targets: Callable[[Labels, Flags, Recipe], tuple[Flags, Values]] | None = None
    fit: Callable[[Features, Rows, Labels], Linear] | None = None
    pooling: Pooling = "mean-logit"
    part: float = 1.0
    bounds: Callable[[Values, int], tuple[float, float]] = lambda live, people: (0.0, 0.5)
    accuses: bool = False
    degraded: bool = False

    def head(self, reader: str) -> str:
        return gate_output(self.role, reader)

    def outputs(self, profile: SensorProfile, pipeline: Pipeline) -> list[str]:
        """The outputs that it reads for this reader. None if it would only repeat the threshold."""
        head = self.head(profile.sensor.id)
        if self.fit:
            return [output for output in pipeline.outputs if output.rpartition(":")[0] == head]
        return [head] if self.targets else [profile.output] * (self.pooling != pipeline.pooling)

    def gate(self, outputs: list[str], floor: float, live: Values, threshold: float = 0.5) -> Gate:
        """The stored record. One that accuses gives its floor the score `threshold`, and live captures a high one."""
        slope = min(_CAPPED_LIVE_LOGIT / max(float(np.median(live)) - floor, 1e-3), _STEEPEST_CAP)
        cap = Calibration(slope, float(np.log(threshold / max(1 - threshold, 1e-12))) - slope * floor)
        return Gate(
            role=self.role,
            output=outputs[0],
            width=len(outputs),
            pooling=self.pooling,
            floor=floor,
            calibration=cap if self.accuses else None,
            degraded=self.degraded,
        )


def _skin_targets(labels: Labels, own: Flags, recipe: Recipe) -> tuple[Flags, Values]:
    """This reader's live skin against imitated casts, degraded views and other readers. Real spoofs are left out."""
    altered, spoof = labels["degraded"], labels["material"] != NONE
    weights = np.select([labels["halved"], labels["imitated"], altered, spoof], [0.0, 1.0, 0.35, 0.0], 1.0)
    # An objective such as ARL hides the reader from the features, so then no head may ask for it.
    foreign = 0.0 if recipe.objective else 0.5
    return own & ~spoof & ~altered, ~labels["generated"] * np.where(own, weights, foreign)


def _quality_targets(labels: Labels, own: Flags, recipe: Recipe) -> tuple[Flags, Values]:
    """Intact against degraded, of either class, since a filter can wipe out what gives a spoof away."""
    # Degraded patches are the fewer. A smeared cast is too like a blurred finger to count as intact.
    weights = np.select([labels["halved"], labels["imitated"], labels["degraded"]], [0.03, 0.0, 0.45], 0.12)
    return ~labels["degraded"], weights * (own & ~labels["generated"])


def _live_gaussian(features: Features, live: Rows, labels: Labels, most: int = 500, largest: int = 12) -> Linear:
    # Neighbouring rows come from one view of one capture, so their mean varies as a finger's does.
    size = min(largest, max(1, len(live) // len(np.unique(labels["capture"]))))
    groups = live[: len(live) // size * size].reshape(-1, size)
    groups = groups[np.unique(np.linspace(0, len(groups) - 1, most).astype(int))]
    return whitening(bag_means(features(groups.ravel()), size))


def _eased(prior: float, enough: int = 20) -> Callable[[Values, int], tuple[float, float]]:
    """Bounds whose prior is lower with a dozen captures, after which a head is unsure of some live fingers."""
    return lambda live, people: (prior - 1.2 * max(0, 1 - len(live) / enough), 0.5)


def _distance_bounds(live: Values, people: int) -> tuple[float, float]:
    """In minus the log of a squared distance. Few people or captures understate how much fingers differ."""
    floor = float(np.median(live)) - 0.8 - max(3 / people, 15 / len(live))
    return floor, floor


SKIN = GateKind(role="skin", targets=_skin_targets, accuses=True)
# Degraded captures lie far from live ones, so this gate needs little of the budget.
QUALITY = GateKind(
    role="quality",
    wanted=lambda recipe: recipe.degraded_share,
    targets=_quality_targets,
    part=0.3,
    bounds=_eased(0.0),
    degraded=True,
)
# No spoof on any part of the finger: the live head again, on the worst patches.
PARTIAL = GateKind(role="partial", pooling="worst-quarter", bounds=_eased(-2.5), accuses=True)
DISTANCE = GateKind(role="distance", fit=_live_gaussian, bounds=_distance_bounds)
GATES = (SKIN, QUALITY, PARTIAL, DISTANCE)
# Added by `fpad update`, which fits its head and its floor to one material's spoofs.
MATERIAL = GateKind(role="material", pooling="worst-half", accuses=True)


def gates_of(recipe: Recipe) -> list[GateKind]:
    return [kind for kind in GATES if kind.wanted(recipe)]
