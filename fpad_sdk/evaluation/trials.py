"""A labelled capture with the answer that it got. Every metric and report is made from these."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence

from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from fpad_sdk.datasets.sample import Sample
from fpad_sdk.datasets.splits import group_of
from fpad_sdk.evaluation.intervals import ClassRates
from fpad_sdk.result import Decision, Reason, Result

UNKNOWN_MATERIAL = "unknown"
# Every score passes this threshold, so whatever the engine still stops at it was stopped by a gate.
LOWEST_THRESHOLD = sys.float_info.min
# These say nothing about the capture: they hold for all of a reader's.
READER_REASONS = (Reason.SENSOR_NOT_ONBOARDED, Reason.SENSOR_NOT_VALIDATED)


@frozen
class Trial:
    """One capture's outcome, with `score`, `decision`, `reason` and `failed` as in `Result`.

    `gated` says that a check other than the threshold stops this capture, so that no threshold lets it in.
    """

    sample: Sample
    score: float | None
    decision: Decision
    reason: Reason | None = None
    gated: bool = field()
    failed: tuple[str, ...] = ()

    @gated.default
    def _has_a_reason_of_its_own(self) -> bool:
        return self.score is None or self.reason not in (None, *READER_REASONS)

    @classmethod
    def of(cls, sample: Sample, result: Result) -> Trial:
        """The trial of an engine's result.

        A score below the threshold hides whether a gate would have stopped the capture too. `gated` is exact for
        a result at `LOWEST_THRESHOLD`, and in the trials of `held_out.score_samples`.
        """
        trial = cls(sample, result.score, result.decision, result.reason, failed=result.failed)
        overruled = result.decision is Decision.ATTACK and (result.score or 0.0) >= result.threshold
        return evolve(trial, gated=True) if overruled else trial

    @classmethod
    def at(cls, sample: Sample, score: float | None, threshold: float = 0.5) -> Trial:
        """The trial of a raw score, with none of the engine's gates. None counts as a poor capture."""
        if score is None:
            return cls(sample, None, Decision.NO_DECISION, Reason.POOR_CAPTURE)
        return cls(sample, score, Decision.BONA_FIDE if score >= threshold else Decision.ATTACK)

    def decided_at(self, threshold: float) -> Trial:
        """This trial at another threshold. A gated capture keeps its answer."""
        return self if self.gated else Trial.at(self.sample, self.score, threshold)

    @property
    def gated_score(self) -> float:
        """The score, or 0 for a gated capture. Thresholds lie above 0, so this alone decides who gets in."""
        return 0.0 if self.gated or self.score is None else self.score

    @property
    def let_in(self) -> bool:
        return self.decision is Decision.BONA_FIDE

    @property
    def is_error(self) -> bool:
        """An attack that got in, or a live finger that did not."""
        return self.let_in != self.sample.live

    @property
    def material(self) -> str:
        """Empty for bona fide alone."""
        return "" if self.sample.live else self.sample.material or UNKNOWN_MATERIAL


def class_rates(trials: Sequence[Trial], errors: ArrayLike | None = None) -> ClassRates:
    """How often each class is in error: by its decisions, unless `errors` says which trials are."""
    errors = [trial.is_error for trial in trials] if errors is None else errors
    return ClassRates.of(errors, [group_of(trial.sample) for trial in trials], [trial.material for trial in trials])


def distinct(trials: Iterable[Trial]) -> list[Trial]:
    """One trial of each image: a copy shows nothing more."""
    return list({(trial.sample.sensor, trial.sample.digest or trial.sample): trial for trial in trials}.values())


def by_reader(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    """The trials by their sensor's id, in the order of the ids."""
    readers = defaultdict(list)
    for trial in trials:
        readers[trial.sample.sensor].append(trial)
    return dict(sorted(readers.items()))
