"""Where the gates' floors lie, from held-out live captures."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from fpad_sdk.model.schema import Calibration, Gate, Pooling

Values = NDArray[np.float64]
Role = Literal["skin", "distance", "partial", "quality"]

POOLINGS: Mapping[Role, Pooling] = {
    "skin": "mean-logit",
    "distance": "mean-logit",
    "partial": "worst-quarter",
    "quality": "mean-logit",
}
# Degraded captures lie far from live ones, and a plain spoof that fails the quality gate gets another try. So
# that gate takes little of the budget.
_PARTS: Mapping[Role, float] = {"skin": 1.0, "distance": 1.0, "partial": 1.0, "quality": 0.1}
# Near each head's own boundary. Above it, a floor from a few easy people would only turn away the next hard one.
_HIGHEST_FLOORS: Mapping[Role, float] = {"skin": 0.5, "partial": -2.0, "quality": 0.5}
# A log squared distance this far above the median always passes. Few people understate how much people differ.
_DISTANCE_MARGIN, _FEW_PEOPLE_MARGIN = 0.8, 3.0
# The part of the budget that the gates get even if the threshold has used it all.
_LEAST_PART = 1 / 3
_LIVE_LOGIT, _STEEPEST = 5.0, 3.0


def gates_within(
    budget: float,
    live: Mapping[Role, Values],
    passing: NDArray[np.bool_],
    outputs: Mapping[Role, Sequence[str]],
    people: int,
) -> tuple[Gate, ...]:
    """The strictest gates that, together with the threshold, turn away at most the share `budget` of live captures."""
    allowed = max(budget, np.mean(~passing) + _LEAST_PART * budget)
    highest = dict(_HIGHEST_FLOORS)
    if "distance" in live:
        highest["distance"] = float(np.median(live["distance"])) - _DISTANCE_MARGIN - _FEW_PEOPLE_MARGIN / people
    for share in budget * np.geomspace(1, 0.1, 12):
        floors = {role: min(lower_limit(live[role], share * _PARTS[role]), highest[role]) for role in live}
        if np.mean(~np.all([passing, *(live[role] >= floor for role, floor in floors.items())], axis=0)) <= allowed:
            break
    return tuple(
        Gate(
            role=role,
            output=outputs[role][0],
            width=len(outputs[role]),
            pooling=POOLINGS[role],
            floor=floor,
            degraded=role == "quality",
            calibration=score_cap(live[role], floor) if role in ("skin", "partial") else None,
        )
        for role, floor in floors.items()
    )


def score_cap(live: Values, floor: float, threshold: float = 0.5) -> Calibration:
    """The calibration that gives the floor the score `threshold`, and a typical live capture a high one."""
    slope = min(_LIVE_LOGIT / max(float(np.median(live)) - floor, 1e-3), _STEEPEST)
    return Calibration(slope, float(np.log(threshold / max(1 - threshold, 1e-12))) - slope * floor)


def lower_limit(live: Values, share: float) -> float:
    """The value below which about this share of new live captures will lie.

    It is a normal prediction limit on the lower half of the sample, so it also serves with a dozen captures.
    """
    count, median = len(live), float(np.median(live))
    spread = float(np.sqrt(2 * np.mean(np.minimum(live - median, 0) ** 2)))
    return float(median + stats.t.ppf(share, max(count - 1, 2)) * spread * (1 + 1 / count) ** 0.5)
