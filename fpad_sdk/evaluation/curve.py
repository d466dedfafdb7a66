"""The error rates at every threshold. A score at or above the threshold is bona fide."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike, NDArray

from fpad_sdk.errors import DatasetError, SettingError

Floats = NDArray[np.float64]


@frozen(eq=False)
class Curve:
    """Rates in 0..1 at rising `thresholds`: each distinct score, then one that lets nothing in.

    `apcer` is pooled over the materials, and `worst_apcer` is the highest of any one. The methods give a
    position in these arrays.
    """

    thresholds: Floats
    bpcer: Floats
    apcer: Floats
    worst_apcer: Floats

    def at_bpcer(self, rate: float) -> int:
        """The strictest threshold with a BPCER of at most `rate`; the most lenient, if none `reaches_bpcer`."""
        return max(0, int(np.count_nonzero(self.bpcer <= _ceiling(rate))) - 1)

    def reaches_bpcer(self, rate: float) -> bool:
        """False if the gates alone turn away more than `rate` of the live captures."""
        return bool(self.bpcer[0] <= _ceiling(rate))

    def at_apcer(self, rate: float) -> int:
        """The most lenient threshold at which no material's APCER is above `rate`."""
        return int(np.count_nonzero(self.worst_apcer > _ceiling(rate)))

    def at_equal_errors(self) -> int:
        """The threshold at which the pooled APCER and the BPCER are closest."""
        return int(np.argmin(np.abs(self.apcer - self.bpcer)))

    def mean_error(self, position: int) -> float:
        """The mean of the pooled APCER and the BPCER."""
        return float(self.apcer[position] + self.bpcer[position]) / 2


class Ranking:
    """Scores that are sorted once, so that a bootstrap can weigh them anew in linear time."""

    def __init__(
        self, live: ArrayLike, attack: ArrayLike, materials: Sequence[str] | None = None, *, gated: bool = False
    ) -> None:
        live, attack = as_scores(live), as_scores(attack)
        distinct, self._ranks = np.unique(np.concatenate([live, attack]), return_inverse=True)
        self._thresholds = np.append(distinct, np.inf)
        self._usable = slice(int(gated and distinct[0] == 0), None)
        kinds = np.unique(
            as_materials([""] * len(attack) if materials is None else materials, attack), return_inverse=True
        )[1]
        self._live = np.arange(len(live))
        self._materials = [len(live) + np.flatnonzero(kinds == kind) for kind in range(kinds.max() + 1)]

    def curve(self, weights: Floats | None = None) -> Curve:
        """`weights` has one for each live score and then each attack score, and leaves neither class empty."""
        weights = np.ones(len(self._ranks)) if weights is None else weights
        live = self._below(self._live, weights)
        stopped, worst = np.zeros_like(live), np.zeros_like(live)
        for members in self._materials:
            below = self._below(members, weights)
            if below[-1]:
                stopped += below
                np.maximum(worst, (below[-1] - below) / below[-1], out=worst)
        columns = self._thresholds, live / live[-1], (stopped[-1] - stopped) / stopped[-1], worst
        return Curve(*(column[self._usable] for column in columns))

    def _below(self, members: NDArray[np.intp], weights: Floats) -> Floats:
        counts = np.bincount(self._ranks[members] + 1, weights[members], len(self._thresholds))
        return np.cumsum(counts, dtype=np.float64)


def as_scores(values: ArrayLike) -> Floats:
    """A flat array of scores. Raises `DatasetError` if there is none, or one is not finite."""
    scores = np.asarray(values, np.float64).ravel()
    if not scores.size or not np.isfinite(scores).all():
        raise DatasetError("An error rate needs at least one score of its class, and every score must be finite.")
    return scores


def as_materials(materials: Sequence[str], attack: Floats) -> NDArray[np.str_]:
    """An array of names. Raises `DatasetError` unless there is one for each attack score."""
    names = np.array(materials, str)
    if names.shape != attack.shape:
        raise DatasetError(
            f"`materials` needs a name for each of the {attack.size:,} attack scores, not {names.size:,}."
        )
    return names


def _ceiling(rate: float) -> float:
    if not 0 <= rate <= 1:
        raise SettingError(f"A rate is a fraction from 0 to 1, such as 0.01 for 1%, not {rate!r}.")
    return rate + 1e-12  # Three errors in thirty must count as 10%, however the division rounds.
