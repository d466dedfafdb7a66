"""The errors at other thresholds, and the threshold at which captures show a rate with 95% confidence."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from attrs import frozen

from fpad_sdk.datasets.splits import group_of, unit_of
from fpad_sdk.errors import DatasetError
from fpad_sdk.evaluation.evidence import shows_a_finger
from fpad_sdk.evaluation.intervals import captures_needed, effective_size, upper_bound
from fpad_sdk.evaluation.trials import Trial, class_rates
from fpad_sdk.model.measurement import Rate
from fpad_sdk.result import Decision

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


def threshold_for_bpcer(trials: Sequence[Trial], rate: float) -> float:
    """The strictest threshold at which these captures show a BPCER of at most `rate`.

    A live capture that a gate calls an attack is an error at every threshold. Those with no decision come on top.
    """
    live = sorted((trial for trial in trials if trial.sample.live and shows_a_finger(trial)), key=_live_score)
    threshold = _live_score(live[_errors_allowed(live, rate, "a BPCER", "live captures")])
    if not threshold:
        stopped = sum(not _live_score(trial) for trial in live)
        raise DatasetError(
            f"No threshold shows a BPCER of {rate * 100:g}%: {stopped} of these {len(live):,} live captures are called "
            "attacks at every threshold. Ask for a higher rate, check their labels, or onboard the reader again."
        )
    return threshold


def threshold_for_apcer(trials: Sequence[Trial], rate: float) -> float:
    """The most lenient threshold at which these captures show an APCER of at most `rate` for each material."""
    materials: dict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        if not trial.sample.live:
            materials[trial.sample.material] += [trial] if shows_a_finger(trial) else []
    highest = 0.0
    for material, spoofs in sorted(materials.items()) or [("", [])]:
        # A gate's catch is not credited: spoofs that the gates all stop would take the threshold down to nothing.
        spoofs.sort(key=lambda trial: -(trial.score or 0.0))
        allowed = _errors_allowed(spoofs, rate, "an APCER", f"spoofs of '{material}'" if material else "spoofs")
        highest = max(highest, spoofs[allowed].score or 0.0)
    return math.nextafter(highest, 1.0)


def _live_score(trial: Trial) -> float:
    return 0.0 if trial.decision is Decision.ATTACK else trial.score or 0.0


def _errors_allowed(worst_first: Sequence[Trial], rate: float, metric: str, what: str) -> int:
    """How many of these may be errors, with the rate's upper bound still at or below `rate`."""
    count = len(worst_first)
    groups = np.unique([group_of(trial.sample) for trial in worst_first], return_inverse=True)[1]

    def size(errors: int) -> float:
        return effective_size(np.arange(count) < errors, groups) if count else 0.0

    def bound(errors: int) -> float:
        return upper_bound(errors / max(count, 1) * size(errors), size(errors))

    if bound(0) <= rate:
        return bisect_right(range(count), rate, key=bound) - 1
    needed, least = captures_needed(rate), math.ceil(bound(0) * 1000) / 1000
    cure = f". Collect {needed - count:,} more"
    if size(0) < count:
        units = "people" if unit_of([trial.sample for trial in worst_first]) == "subject" else "fingers"
        cure = (
            f", which are worth {math.floor(size(0)):,} since they come from only {groups.max() + 1:,} {units}. "
            f"Collect from more {units}"
        )
    raise DatasetError(
        f"Showing {metric} of {rate * 100:g}% takes at least {needed:,} different {what} that can be scored, "
        f"and there are {count:,}{cure}{f', or ask for {least:g} or more' if least < 0.5 else ''}."
    )
