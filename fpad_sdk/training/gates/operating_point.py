"""A reader's calibration, gates and error estimate, from the logits of captures that a network did not train on."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from fpad_sdk.datasets.sample import Sample
from fpad_sdk.datasets.splits import group_of
from fpad_sdk.evaluation.trials import LOWEST_THRESHOLD, Trial
from fpad_sdk.model.schema import Calibration, Pipeline, Pooling, SensorProfile
from fpad_sdk.recipes import Recipe
from fpad_sdk.result import Quality
from fpad_sdk.scoring.decision import DecisionRule
from fpad_sdk.scoring.fusion import judge
from fpad_sdk.scoring.pooling import pool_outputs
from fpad_sdk.scoring.preparation import Prepared
from fpad_sdk.training.gates.floors import floors_within, lower_limit
from fpad_sdk.training.gates.kinds import Values, gates_of

_PRIOR_PEOPLE = 30
_MOST_LIVE_SCORES = 200


@frozen(eq=False)
class HeldOut:
    """A capture with the logits of a network that did not train on it. `prepared` needs no pixels."""

    sample: Sample
    fold: int
    logits: NDArray[np.float32]
    prepared: Prepared

    def pooled(self, column: int, pooling: Pooling, width: int = 1) -> float:
        """A gate's or a head's outputs, pooled over the capture's worst finger."""
        rows = [span for one in self.prepared.fingers for span in one.segments or [one.rows] if span.stop > span.start]
        return min(pool_outputs(self.logits[part], column, width, pooling) for part in rows or [slice(None)])

    def trial(self, profile: SensorProfile, pipeline: Pipeline) -> Trial:
        """What the engine would answer."""
        rule = DecisionRule(profile, pipeline.outputs, pipeline.pooling, None, pipeline.id)
        found, lenient = (
            Trial.of(self.sample, judge(rule, self.prepared, self.logits, threshold))
            for threshold in (None, LOWEST_THRESHOLD)
        )
        return evolve(found, gated=lenient.gated)


def operating_point(
    profile: SensorProfile,
    pipeline: Pipeline,
    held: Sequence[HeldOut],
    recipe: Recipe,
    live_only_bpcer: tuple[float, float],
) -> tuple[SensorProfile, list[Trial]]:
    """The profile calibrated on all of `held`, and the trials that estimate its errors.

    Each fold is judged at the operating point that the other folds give, so the estimate covers the
    threshold's own error too. A lone fold has to be judged at its own. Without spoofs, the threshold is the head's
    own boundary, moved so far that the share of live captures below it lies within `live_only_bpcer`.
    """
    calibrated = partial(_calibrated, profile, pipeline, recipe, live_only_bpcer)
    trials = []
    for fold in sorted({one.fold for one in held}):
        others = [one for one in held if one.fold != fold]
        point = calibrated(others if _classes(others) == _classes(held) else held)
        trials += [one.trial(point, pipeline) for one in held if one.fold == fold]
    return _with_live_statistics(calibrated(held), held, trials), trials


def _with_live_statistics(profile: SensorProfile, held: Sequence[HeldOut], trials: Sequence[Trial]) -> SensorProfile:
    """The profile with what `fpad monitor` measures drift against."""
    scores = sorted(trial.score for trial in trials if trial.sample.live and trial.score is not None)
    step = len(scores) // _MOST_LIVE_SCORES + 1
    qualities = [one.prepared.quality for one in held if one.sample.live and one.prepared.quality]
    medians = dict(zip(Quality._fields, np.median(qualities, 0).tolist(), strict=True)) if qualities else {}
    return evolve(profile, live_scores=tuple(scores[step // 2 :: step]), live_quality=medians)


def _classes(held: Sequence[HeldOut]) -> set[bool]:
    return {one.sample.live for one in held if len(one.logits)}


def _calibrated(
    profile: SensorProfile, pipeline: Pipeline, recipe: Recipe, bpcer: tuple[float, float], held: Sequence[HeldOut]
) -> SensorProfile:
    held = [one for one in held if len(one.logits)]
    live = np.array([one.sample.live for one in held])

    def values(outputs: Sequence[str], pooling: Pooling) -> Values:
        return np.array([one.pooled(pipeline.outputs.index(outputs[0]), pooling, len(outputs)) for one in held])

    main = values([profile.output], pipeline.pooling)
    if live.all():
        lowest, highest = (lower_limit(main, share) for share in bpcer)
        calibration = Calibration(1.0, -min(max(0.0, lowest), highest))
    else:
        calibration = platt(main, live)
        if pipeline.pooling == "mean-logit":
            # The network's own boundary is 0, and a threshold from few people is noisier than that.
            people = len({group_of(one.sample) for one in held})
            calibration = evolve(calibration, offset=calibration.offset * people / (people + _PRIOR_PEOPLE))
    passing = (calibration.slope * main + calibration.offset >= 0)[live]
    outputs = {kind: kind.outputs(profile, pipeline) for kind in gates_of(recipe)}
    pooled = {kind: values(names, kind.pooling)[live] for kind, names in outputs.items() if names}
    people = len({group_of(one.sample) for one in held if one.sample.live})
    floors = floors_within(recipe.live_budget, pooled, passing, people, priors=not recipe.is_frozen)
    gates = [kind.gate(outputs[kind], floor, pooled[kind]) for kind, floor in floors.items()]
    return evolve(profile, calibration=calibration, gates=(*gates, *profile.gates))


def platt(values: Values, live: NDArray[np.bool_]) -> Calibration:
    """Platt scaling with the two classes weighted alike, so that 0.5 is the threshold of the lowest ACE."""
    counts = np.where(live, live.sum(), (~live).sum())
    # Each capture also counts a little for the other class. That keeps the fit finite when the classes don't overlap.
    doubt = 1 / (len(live) / 2 + 2)
    weights = np.concatenate([(1 - doubt) / counts, doubt / counts]) * len(live)
    fitted = LogisticRegression(alpha=1e-4).fit(np.tile(values, 2)[:, None], np.concatenate([live, ~live]), weights)
    slope, offset = float(fitted.coef_[0, 0]), float(fitted.intercept_[0])
    # A network that ranks spoofs above live fingers has learnt nothing, and turning it over would hide that.
    return Calibration(slope, offset) if slope > 0 else Calibration()
