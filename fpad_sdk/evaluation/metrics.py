"""The metrics of ISO/IEC 30107-3, of LivDet and of the papers.

Scores are higher for more live, and one at or above the threshold is bona fide. Rates are fractions in 0..1.
`live` and `attack` are the scores of each class, and `materials` has a name for each attack score.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import asdict, field, frozen
from numpy.typing import ArrayLike, NDArray

from fpad_sdk.datasets.splits import Unit, group_of, unit_of
from fpad_sdk.errors import DatasetError, SettingError
from fpad_sdk.evaluation.curve import Curve, Ranking, as_materials, as_scores
from fpad_sdk.evaluation.intervals import complement, mean_of, rate_of, widened
from fpad_sdk.evaluation.trials import Trial, class_rates
from fpad_sdk.model.measurement import Rate, worst_of
from fpad_sdk.result import Decision

FDR = 0.002
APCER_POINTS = (0.1, 0.05, 0.01)
_CURVE_DRAWS = 200


def apcer(attack: ArrayLike, threshold: float = 0.5) -> float:
    """The share of these attack scores that pass, pooled over their materials."""
    return float(np.mean(_passes(attack, threshold)))


def apcer_by_material(attack: ArrayLike, materials: Sequence[str], threshold: float = 0.5) -> dict[str, float]:
    """The APCER of each material. The standard's overall APCER is the highest of these."""
    scores = as_scores(attack)
    names = as_materials(materials, scores)
    return {material: apcer(scores[names == material], threshold) for material in sorted(set(names.tolist()))}


def bpcer(live: ArrayLike, threshold: float = 0.5) -> float:
    """The share of these bona fide scores that are called attacks."""
    return float(np.mean(~_passes(live, threshold)))


def ace(live: ArrayLike, attack: ArrayLike, threshold: float = 0.5) -> float:
    """LivDet's average classification error: the mean of the pooled APCER and the BPCER."""
    return (apcer(attack, threshold) + bpcer(live, threshold)) / 2


def accuracy(live: ArrayLike, attack: ArrayLike, threshold: float = 0.5) -> float:
    """The share of all scores that fall on the right side of the threshold."""
    return float(np.mean(np.concatenate([_passes(live, threshold), ~_passes(attack, threshold)])))


def det_curve(live: ArrayLike, attack: ArrayLike, materials: Sequence[str] | None = None) -> Curve:
    """The error rates at every threshold."""
    return Ranking(live, attack, materials).curve()


def d_eer(live: ArrayLike, attack: ArrayLike) -> float:
    """The mean of the pooled APCER and the BPCER, at the threshold where they are closest."""
    curve = det_curve(live, attack)
    return curve.mean_error(curve.at_equal_errors())


def tdr_at_fdr(live: ArrayLike, attack: ArrayLike, fdr: float = FDR) -> float:
    """The share of attacks, pooled, stopped by the strictest threshold whose BPCER is at most `fdr`."""
    curve = det_curve(live, attack)
    return 1 - float(curve.apcer[curve.at_bpcer(fdr)])


def bpcer_at_apcer(live: ArrayLike, attack: ArrayLike, rate: float, materials: Sequence[str] | None = None) -> float:
    """The BPCER of the most lenient threshold at which no material's APCER is above `rate`."""
    curve = det_curve(live, attack, materials)
    return float(curve.bpcer[curve.at_apcer(rate)])


def _passes(scores: ArrayLike, threshold: float) -> NDArray[np.bool_]:
    if math.isnan(threshold):
        raise SettingError("The threshold is NaN, which no score can be compared with.")
    return as_scores(scores) >= threshold


@frozen(kw_only=True)
class Summary:
    """One reader's metrics. Each is None where a class that it needs had no captures.

    `rejected` is the share of live captures that did not get in: `bpcer` plus `bpnrr`. `ace` is the mean of it
    and `apcer_pooled`. `apcer` is the worst material's. `d_eer`, `tdr` (at FDR 0.2%) and `bpcer_at_apcer` don't
    depend on the decisions, and leave out the `unscored` captures. They count the `gated` ones, which have a score
    and are stopped all the same, as stopped at every threshold; `tdr` is None if those alone exceed its FDR.
    `subjects` counts what the intervals resample, which `unit` names.
    In `accuracy` and `tdr`, `errors` counts the misses.
    """

    live: int
    attacks: int
    subjects: int
    unit: Unit
    decided: int
    unscored: int
    gated: int
    reasons: dict[str, int]
    ace: Rate | None
    accuracy: Rate
    apcer: Rate | None
    apcer_pooled: Rate | None
    apcer_by_material: dict[str, Rate]
    worst_material: str | None
    apnrr: Rate | None
    apnrr_by_material: dict[str, Rate]
    bpcer: Rate | None
    bpnrr: Rate | None
    rejected: Rate | None
    d_eer: Rate | None = None
    tdr: Rate | None = None
    bpcer_at_apcer: dict[float, Rate] = field(factory=dict)
    simulated: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        plain = asdict(self)
        return {**plain, "bpcer_at_apcer": {str(rate): value for rate, value in plain["bpcer_at_apcer"].items()}}


def summarise(trials: Sequence[Trial], *, simulated: bool = False) -> Summary:
    """The metrics of one reader's trials, with 95% intervals. The same trials always give the same figures."""
    if not trials:
        raise DatasetError("There are no captures to compute metrics from.")
    groups = [group_of(trial.sample) for trial in trials]
    silent = [trial.decision is Decision.NO_DECISION for trial in trials]
    errors, undecided = class_rates(trials), class_rates(trials, silent)
    return Summary(
        live=sum(trial.sample.live for trial in trials),
        attacks=sum(not trial.sample.live for trial in trials),
        subjects=len(set(groups)),
        unit=unit_of([trial.sample for trial in trials]),
        decided=silent.count(False),
        unscored=sum(trial.score is None for trial in trials),
        gated=sum(trial.gated and trial.score is not None for trial in trials),
        reasons=dict(sorted(Counter(trial.reason.value for trial in trials if trial.reason).items())),
        ace=errors.ace,
        accuracy=complement(rate_of([trial.is_error for trial in trials], groups)),
        apcer=errors.worst,
        apcer_pooled=errors.pooled,
        apcer_by_material=errors.materials,
        worst_material=worst_of(errors.materials),
        apnrr=undecided.pooled,
        apnrr_by_material=undecided.materials,
        bpcer=class_rates(trials, [trial.decision is Decision.ATTACK for trial in trials]).live,
        bpnrr=undecided.live,
        rejected=errors.live,
        simulated=simulated,
        **_threshold_free(trials),
    )


def _threshold_free(trials: Sequence[Trial]) -> dict[str, Any]:
    live = [trial for trial in trials if trial.score is not None and trial.sample.live]
    attacks = [trial for trial in trials if trial.score is not None and not trial.sample.live]
    if not live or not attacks:
        return {}
    cut = len(live)
    scores = np.array([trial.gated_score for trial in (*live, *attacks)], np.float64)
    names, groups = np.unique([group_of(trial.sample) for trial in (*live, *attacks)], return_inverse=True)
    ranking = Ranking(scores[:cut], scores[cut:], [trial.material for trial in attacks], gated=True)

    # The threshold is read from the same scores, so each draw of subjects chooses its own.
    def readings(curve: Curve) -> list[float]:
        at_points = (curve.bpcer[curve.at_apcer(point)] for point in APCER_POINTS)
        return [curve.mean_error(curve.at_equal_errors()), curve.apcer[curve.at_bpcer(FDR)], *at_points]

    rng = np.random.default_rng(0)
    draws: list[list[float]] = []
    while len(draws) < _CURVE_DRAWS:
        weights = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names)).astype(float)[groups]
        if weights[:cut].any() and weights[cut:].any():
            draws.append(readings(ranking.curve(weights)))
    resampled, curve = np.transpose(draws), ranking.curve()

    def passed(position: int) -> Rate:
        return rate_of(scores[cut:] >= curve.thresholds[position], groups[cut:])

    def refused(position: int) -> Rate:
        return rate_of(scores[:cut] < curve.thresholds[position], groups[:cut])

    equal = curve.at_equal_errors()
    return {
        "d_eer": widened(mean_of(passed(equal), refused(equal)), resampled[0]),
        "tdr": complement(widened(passed(curve.at_bpcer(FDR)), resampled[1])) if curve.reaches_bpcer(FDR) else None,
        "bpcer_at_apcer": {
            point: widened(refused(curve.at_apcer(point)), values)
            for point, values in zip(APCER_POINTS, resampled[2:], strict=True)
        },
    }
