"""The table of thresholds: what a stricter or a more lenient one would cost."""

from collections.abc import Sequence

from attrs import frozen

from fpad_sdk.evaluation.trials import Trial, class_rates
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

    def row(threshold: float) -> ThresholdRow:
        rates = class_rates(trials, [(trial.gated_score >= threshold) != trial.sample.live for trial in trials])
        return ThresholdRow(
            threshold=threshold, ace=rates.ace, apcer=rates.worst, apcer_pooled=rates.pooled, rejected=rates.live
        )

    return tuple(row(threshold) for threshold in sorted({*_THRESHOLDS, in_use}))
