"""Reading and scoring captures that a model has never seen. Evaluation and calibration share this."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from attrs import evolve

from fpad_sdk._support.processes import Processes
from fpad_sdk._support.progress import tracked
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.faults import describe, refuse
from fpad_sdk.datasets.sample import Sample, Split
from fpad_sdk.datasets.splits import select
from fpad_sdk.datasets.verify import digested, verify
from fpad_sdk.engine import PadEngine, results_at
from fpad_sdk.errors import DatasetError, UnknownSensorError
from fpad_sdk.evaluation.trials import LOWEST_THRESHOLD, Trial
from fpad_sdk.scoring.catalogue import Entry
from fpad_sdk.sensor import Sensor


def look_up_readers(engine: PadEngine, samples: Sequence[Sample]) -> dict[str, Entry]:
    """How the engine scores each of the samples' readers, by id."""
    ids = sorted({sample.sensor for sample in samples})
    try:
        return {sensor: engine.look_up(sensor) for sensor in ids}
    except UnknownSensorError as error:
        if len(ids) == 1:
            raise
        raise UnknownSensorError(
            f"{error} Or pick some of the data's readers with --sensor: {', '.join(ids)}."
        ) from None


def checked_split(
    engine: PadEngine,
    samples: Sequence[Sample],
    split: Split,
    asked: Collection[str],
    progress: bool,
    workers: Processes = 1,
) -> list[Sample]:
    """One split, once the whole data set has passed its checks. Each reader that was `asked` for must be in it."""
    sensors = {key: entry.sensor for key, entry in look_up_readers(engine, samples).items()}
    present = {sample.sensor for sample in select(samples, split)}
    if absent := [sensor for sensor in sensors if sensor in asked and sensor not in present]:
        raise DatasetError(f"The {split} split has no captures of '{absent[0]}'. Add some, or leave that reader out.")
    read = None if workers == 1 else engine.map(partial(_digested, sensors), samples, processes=workers)
    return select(verify(samples, sensors, progress, read), split)


def _digested(sensors: Mapping[str, Sensor], _engine: PadEngine, sample: Sample) -> Sample | str:
    return digested(sample, sensors)


def refuse_seen(samples: Sequence[Sample], seen: dict[str, Collection[str]], how: str) -> None:
    """Raise `DatasetError` if the model knows any of these captures."""
    digests = {sensor: frozenset(known) for sensor, known in seen.items()}
    known = [describe(sample) for sample in samples if sample.digest in digests[sample.sensor]]
    refuse(
        f"The model was {how} on {len(known):,} of these captures, so its errors on them would flatter it",
        known,
        "Use captures that it has never seen, best from other people.",
    )


def score_samples(
    engine: PadEngine,
    samples: Sequence[Sample],
    progress: bool,
    threshold: float | None = None,
    workers: Processes = 1,
) -> list[Trial]:
    """The engine's answer for each capture, and whether a gate would stop it at any threshold."""
    sensors = {key: entry.sensor for key, entry in look_up_readers(engine, samples).items()}
    trials = engine.map(partial(_trial, sensors, threshold), samples, processes=workers)
    return list(tracked(trials, "Scoring", len(samples), progress))


def _trial(sensors: Mapping[str, Sensor], threshold: float | None, engine: PadEngine, sample: Sample) -> Trial:
    capture = read_capture(sample.path, sensors[sample.sensor])
    if threshold == LOWEST_THRESHOLD:
        return Trial.of(sample, engine.score(capture, sample.sensor, threshold=threshold))
    result, lenient = results_at(engine, capture, sample.sensor, threshold, LOWEST_THRESHOLD)
    return evolve(Trial.of(sample, result), gated=Trial.of(sample, lenient).gated, failed=lenient.failed)
