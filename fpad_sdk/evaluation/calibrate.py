"""`calibrate`: move a reader's threshold to the operating point that a site wants."""

import math
from collections.abc import Callable, Sequence

from attrs import evolve, frozen

from fpad_sdk._support.processes import Processes
from fpad_sdk.datasets.load import Data, load_dataset
from fpad_sdk.engine import PadEngine
from fpad_sdk.errors import DatasetError, ModelError, SettingError
from fpad_sdk.evaluation.evidence import measure, with_trials
from fpad_sdk.evaluation.held_out import checked_split, look_up_readers, refuse_seen, score_samples
from fpad_sdk.evaluation.intervals import as_rate
from fpad_sdk.evaluation.thresholds import threshold_for_apcer, threshold_for_bpcer
from fpad_sdk.evaluation.trials import LOWEST_THRESHOLD, Trial, by_reader
from fpad_sdk.model.file import ModelPath, check_writable, holds_model, load_model, update_model
from fpad_sdk.model.measurement import Measurement, Rate
from fpad_sdk.model.merge import overlay, put_readers
from fpad_sdk.model.schema import Model, SensorProfile
from fpad_sdk.model.validation import (
    MIN_FINGERS,
    MIN_OF_CLASS,
    excess_errors,
    is_validated,
    missing_evidence,
    working_materials,
)
from fpad_sdk.registry import Registry


@frozen(kw_only=True)
class ThresholdChange:
    """A reader before and after its calibration, with the errors on the given captures at each threshold."""

    before: SensorProfile
    after: SensorProfile
    errors_before: Measurement
    errors_after: Measurement


def calibrate(
    data: Data,
    model: ModelPath | None,
    output: ModelPath | None,
    *,
    sensors: Sequence[str] = (),
    bpcer: float | str | None = None,
    apcer: float | str | None = None,
    dry_run: bool = False,
    on_change: Callable[[ThresholdChange], None] | None = None,
    registry: Registry | None = None,
    workers: Processes = 1,
    progress: bool = False,
) -> Model:
    """Set each reader's threshold so that one error rate is at most that given, with 95% confidence.

    A threshold goes down only on evidence from spoofs, and a validated reader is never moved past the limits of
    validation. Other readers, in `model` and in `output`, are kept.

    Args:
        data: Captures that the network did not train on. The training split is read, or all if there are no splits.
        model: A `.fpad` file, or None for the starter model.
        output: The file to write, which may be `model`. A dry run needs none.
        sensors: Picks readers from the data, or names the reader of a plain folder.
        bpcer: The share of live captures to turn away at most, as 0.01 or "1%".
        apcer: The share of each material's spoofs to let in at most. Give this or `bpcer`.
        dry_run: Do everything but write.
        on_change: Called for each reader with the errors before and after, also if the change is then refused.
        registry: The plugins. By default, the installed ones.
        workers: The most processes to use, this one included, or "all" for one a core. By default none is started.
        progress: Whether to show progress bars.

    Returns:
        The model as written, or as it would be.

    Raises:
        DatasetError: The captures can't show the rate, or the threshold for it is unsafe. Nothing is written.
    """
    given = [rate for rate in (bpcer, apcer) if rate is not None]
    if len(given) != 1:
        raise SettingError("Give either --bpcer or --apcer: a threshold can fix only one of them.")
    rate = as_rate(given[0], below=0.5)  # From a half upwards, it is far more likely a percentage without its sign.
    if output is not None:
        check_writable(output)
    elif not dry_run:
        raise SettingError("Name the file to write with --output, or only look with --dry-run.")
    present = load_model(output) if output is not None and holds_model(output) else None
    samples = load_dataset(data, sensors)
    with PadEngine(model, allow_unvalidated=True, registry=registry) as engine:
        entries = look_up_readers(engine, samples)
        samples = checked_split(engine, samples, "train", sensors, progress, workers)
        # A copy of a capture shows nothing more.
        samples = list({(sample.sensor, sample.digest): sample for sample in samples}.values())
        if strangers := sorted({sample.sensor for sample in samples if not entries[sample.sensor].onboarded}):
            raise ModelError(
                f"The model is not onboarded for '{strangers[0]}', and a threshold alone can't mend that. "
                "Run `fpad onboard` first, or pick other readers with --sensor."
            )
        refuse_seen(samples, {key: entry.pipeline.provenance.captures for key, entry in entries.items()}, "trained")
        # With a threshold that every score passes, each capture shows whether a gate would stop it.
        trials = by_reader(score_samples(engine, samples, progress, LOWEST_THRESHOLD, workers))

    start = Model(
        base=engine.model.base,
        pipelines=tuple(entries[key].pipeline for key in trials),
        readers=tuple(_as_deployed(entries[key].reader, present) for key in trials),
    )
    changes = [_change(profile, trials[profile.sensor.id], rate, bpcer is not None) for profile in start.readers]
    if on_change:
        for change in changes:
            on_change(change)
    for change in changes:
        _refuse_if_unsafe(change)
    source = overlay(start.base, [engine.model, start])
    changed = evolve(start, readers=tuple(change.after for change in changes))
    if dry_run or output is None:
        return put_readers(present, source, changed, output or "")
    return update_model(output, lambda current: put_readers(current, source, changed, output))


def _as_deployed(profile: SensorProfile, present: Model | None) -> SensorProfile:
    """The output's own calibration of this reader, if it has one: that is the threshold which is about to move."""
    held = present and present.reader(profile.sensor.id)
    if not held or not held.calibrated_on:
        return profile
    calibration = {key: getattr(held, key) for key in ("threshold", "validated", "measured", "calibrated_on")}
    return held if evolve(profile, **calibration) == held else profile


def _change(profile: SensorProfile, trials: Sequence[Trial], rate: float, for_bpcer: bool) -> ThresholdChange:
    try:
        if for_bpcer:
            threshold = threshold_for_bpcer(trials, rate)
        else:
            threshold = max(threshold_for_apcer(trials, rate), _floor_of_earlier_spoofs(profile, rate))
    except DatasetError as error:
        raise DatasetError(f"{profile.sensor.id}: {error}") from None
    goal = f"{'a BPCER' if for_bpcer else 'an APCER'} of at most {rate * 100:g}%"
    method = f"on the captures that set the threshold for {goal}, none of them trained on"
    if profile.sensor.simulated:
        method += " (simulated captures)"
    decided = [trial.decided_at(threshold) for trial in trials]
    fresh, earlier = measure(decided, method), profile.measured
    moved = profile.threshold, threshold
    measured = with_trials(earlier, decided, method, moved=moved, counted=profile.calibrated_on)
    # An earlier BPCER that could not be counted again at a higher threshold is too low to validate a reader.
    stale = threshold > profile.threshold and not (earlier and earlier.scores) and not _enough(fresh.bpcer)
    after = evolve(
        profile,
        threshold=threshold,
        validated=(profile.validated or (is_validated(measured) and not stale)) and not _excess(fresh, measured),
        measured=measured,
        # The earlier captures still shape the stored errors.
        calibrated_on=tuple(sorted({*profile.calibrated_on, *(trial.sample.digest for trial in trials)})),
    )
    errors_before = measure([trial.decided_at(profile.threshold) for trial in trials], method)
    return ThresholdChange(before=profile, after=after, errors_before=errors_before, errors_after=fresh)


def _floor_of_earlier_spoofs(profile: SensorProfile, rate: float) -> float:
    """The APCER is to hold for every material, so easy spoofs must not take the threshold below the stored ones."""
    stored = profile.measured.scores if profile.measured else {}
    highest = [
        scores[-1 - math.floor(rate * len(scores))] for material, scores in stored.items() if material and scores
    ]
    return min(profile.threshold, math.nextafter(max(highest, default=0.0), 1.0))


def _enough(rate: Rate | None) -> bool:
    """A stray capture of one class says nothing about that class's rate."""
    return bool(rate and rate.total >= MIN_OF_CLASS)


def _excess(fresh: Measurement, stored: Measurement | None) -> list[str]:
    """The errors past the limits, on the new captures alone or else with the earlier ones."""
    for measured, where in ((fresh, "on these captures"), (stored, "with the reader's earlier evidence")):
        if measured is None:
            continue
        live, spoofs = _enough(measured.bpcer), _enough(measured.apcer)
        measured = evolve(
            measured, bpcer=measured.bpcer if live else None, ace=measured.ace if live and spoofs else None
        )
        if excess := excess_errors(measured):
            return [f"{where} {excess[0]}", *excess[1:]]
    return []


def _refuse_if_unsafe(change: ThresholdChange) -> None:
    before, after, fresh = change.before, change.after, change.errors_after
    lower = after.threshold < before.threshold
    move = f"{before.sensor.id}: the threshold would go from {before.threshold:.4g} to {after.threshold:.4g}"
    if lower and (missing := missing_evidence(fresh, live=False)):
        raise DatasetError(
            f"{move}, and {missing[0]}, so nothing was written. A threshold goes down only on evidence from spoofs: "
            f"add {MIN_OF_CLASS} or more, from {MIN_FINGERS} or more fingers, or ask for a rate that raises it."
        )
    excess = _excess(fresh, after.measured)
    for was, now in ((change.errors_before, fresh), (before.measured, after.measured)):
        if lower and was and now and not excess:
            opened = [name for name in working_materials(now) if name not in working_materials(was)]
            excess = [f"most spoofs of '{name}' would get in" for name in opened[:1]]
    if (lower or before.validated) and excess:
        spoofs = f" It would let in {fresh.apcer.errors} of these {fresh.apcer.total} spoofs." if fresh.apcer else ""
        raise DatasetError(
            f"{move}, where {'; '.join(excess)}.{spoofs} Nothing was written. Ask for a higher rate, or check the "
            "labels. A material that no threshold stops needs `fpad update`."
        )
