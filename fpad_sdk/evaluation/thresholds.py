"""The table of thresholds: what a stricter or a more lenient one would cost."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from fpad_sdk.datasets.splits import group_of
from fpad_sdk.evaluation.intervals import mean_of, rate_of
from fpad_sdk.evaluation.metrics import rates_by_material
from fpad_sdk.evaluation.trials import Trial
from fpad_sdk.model.measurement import Rate

_THRESHOLDS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)


@frozen(kw_only=True)
class ThresholdRow:
    """The errors at one threshold, named as in `Summary`. Each is None where its class had no captures."""

    threshold: float
    ace: Rate | None
    apcer: Rate | None
    apcer_pooled: Rate | None
    rejected: Rate | None


def errors_by_threshold(trials: Sequence[Trial], in_use: float) -> tuple[ThresholdRow, ...]:
    """The errors at fixed thresholds from 0.01 to 0.99. Gated and unscored captures are stopped at each."""
    groups = np.unique([group_of(trial.sample) for trial in trials], return_inverse=True)[1]
    scores = np.array([trial.gated_score for trial in trials])
    live = np.array([trial.sample.live for trial in trials])
    materials = np.array([trial.material for trial in trials])

    def row(threshold: float) -> ThresholdRow:
        wrong = (scores >= threshold) != live
        pooled, rejected = (rate_of(wrong[own], groups[own]) if own.any() else None for own in (~live, live))
        by_material = rates_by_material(wrong, groups, materials).values()
        return ThresholdRow(
            threshold=threshold,
            ace=mean_of(pooled, rejected) if pooled and rejected else None,
            apcer=max(by_material, key=lambda rate: (rate.value, rate.high), default=None),
            apcer_pooled=pooled,
            rejected=rejected,
        )

    return tuple(row(threshold) for threshold in sorted({*_THRESHOLDS, in_use}))
