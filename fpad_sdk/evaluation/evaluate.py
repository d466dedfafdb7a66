"""`evaluate`: a model's error rates on labelled captures, through the engine that a host would use."""

import json as json_format
import math
import numbers
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve

from fpad_sdk._support.checks import whole_number
from fpad_sdk._support.outputs import METRICS, REPORT, SCORES, OutputPath, check_outputs, write_output
from fpad_sdk._support.processes import Processes
from fpad_sdk._support.text import percent
from fpad_sdk.datasets.load import Data, load_dataset, sources
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.engine import PadEngine
from fpad_sdk.errors import SettingError
from fpad_sdk.evaluation.held_out import checked_split, look_up_readers, refuse_seen, score_samples
from fpad_sdk.evaluation.intervals import as_rate
from fpad_sdk.evaluation.metrics import summarise
from fpad_sdk.evaluation.report.bob_scores import write_scores
from fpad_sdk.evaluation.report.deployment_tables import stress_name
from fpad_sdk.evaluation.report.page import write_report
from fpad_sdk.evaluation.report.verdict import Verdict, verdict_of
from fpad_sdk.evaluation.results import Evaluation
from fpad_sdk.evaluation.stress.runner import StressRow, stress_test
from fpad_sdk.evaluation.system.errors import check_comparisons, system_errors
from fpad_sdk.evaluation.system.matches import Comparison, read_matches
from fpad_sdk.evaluation.system.transactions import check_attempts, transactions_of
from fpad_sdk.evaluation.thresholds import errors_by_threshold
from fpad_sdk.evaluation.trials import LOWEST_THRESHOLD, Trial, by_reader, distinct
from fpad_sdk.model.file import ModelPath
from fpad_sdk.model.validation import MAX_RATE
from fpad_sdk.registry import Registry
from fpad_sdk.scoring.catalogue import Entry


def evaluate(
    data: Data,
    model: ModelPath | None = None,
    *,
    sensors: Sequence[str] = (),
    max_apcer: float | str | None = None,
    max_bpcer: float | str | None = None,
    threshold: float | None = None,
    attempts: int | None = None,
    matches: str | os.PathLike[str] | None = None,
    match_threshold: float | None = None,
    stress: bool = False,
    backend: str = "onnxruntime",
    backend_options: Mapping[str, Any] | None = None,
    allow_unvalidated: bool = False,
    registry: Registry | None = None,
    workers: Processes = 1,
    json: OutputPath | None = None,
    scores: OutputPath | None = None,
    report: OutputPath | None = None,
    pictures: bool = False,
    progress: bool = False,
) -> Evaluation:
    """Measure a model's errors on captures that it has never seen, and say whether it is fit for use.

    Args:
        data: A manifest, a folder or a LivDet tree, or a list of them. Its test split is scored, or all of it
            if it has no splits.
        model: A `.fpad` file. By default the starter model.
        sensors: The readers to pick from `data`, or the one reader of a plain folder.
        max_apcer: The share of each material's spoofs that may get in, as 0.01 or "1%". The upper end of each
            95% interval is held to it, and `Evaluation.within_limits` has the answer.
        max_bpcer: The same for the live captures that are turned away, those with no decision included.
        threshold: Replaces each reader's own; above 0 and at most 1.
        attempts: Adds the rates for a transaction of up to this many tries with one finger.
        matches: A CSV of the host matcher's scores, with the columns `probe` and `score`, and `reference` or
            `mated`. Adds IAPAR, RIAPAR, FNMR and FMR with and without PAD, and the best pair of thresholds.
        match_threshold: The matcher's threshold. By default, the lowest with an FMR of at most 0.1% in `matches`.
        stress: Adds the errors on processed, partial and foreign captures, which takes many scores a capture.
        backend: The id of the back end that runs the network.
        backend_options: Keyword arguments for that back end's factory.
        allow_unvalidated: Gives decisions for readers that the model is not validated for.
        registry: The plugins to use. By default those that are installed.
        workers: The most processes to use, this one included, or "all" for one a core. By default none is started.
        json: A file to write the metrics to.
        scores: A file to write the scores to, as bob.pad.base's CSV.
        report: A file to write the HTML report to.
        pictures: Shows the worst errors' fingerprints in the report.
        progress: Shows progress bars in a terminal.

    Raises:
        DatasetError: The data or the matches can't be used, or the model was trained or calibrated on a capture.
        SettingError: An argument makes no sense, or an output would replace a file of another kind.

    Example:
        >>> evaluation = fpad_sdk.evaluate("manifest.csv", "site.fpad", max_apcer="5%")  # doctest: +SKIP
        >>> evaluation.within_limits  # doctest: +SKIP
        True
    """
    if pictures and report is None:
        raise SettingError("Pictures go into the HTML report. Name one with --report, or leave --pictures out.")
    max_apcer, max_bpcer = (None if rate is None else as_rate(rate) for rate in (max_apcer, max_bpcer))
    match_threshold = _match_threshold(match_threshold, matches is not None)
    attempts = None if attempts is None else whole_number("attempts", attempts)
    workers = workers if workers == "all" else whole_number("workers", workers)
    everything = load_dataset(data, sensors)
    inputs = [model, matches, *sources(data), *(sample.path for sample in everything)]
    check_outputs((json, METRICS), (scores, SCORES), (report, REPORT), inputs=inputs)
    new_engine = partial(PadEngine, model, backend=backend, backend_options=backend_options, registry=registry)
    with new_engine(allow_unvalidated=allow_unvalidated) as engine:
        entries = look_up_readers(engine, everything)
        samples = checked_split(engine, everything, "test", sensors, progress, workers)
        refuse_seen(samples, {key: entry.pipeline.provenance.captures for key, entry in entries.items()}, "trained")
        refuse_seen(samples, {key: entry.reader.calibrated_on for key, entry in entries.items()}, "calibrated")
        if attempts is not None:
            check_attempts(samples, attempts)
        comparisons, match_notes = _comparisons(matches, data, everything, samples, match_threshold)
        trials = score_samples(engine, samples, progress, threshold, workers)
        silent = {key for key, entry in entries.items() if not (allow_unvalidated or entry.reader.validated)}
        deciding = [sample for sample in samples if sample.sensor not in silent]
        stressed = stress_test(engine, deciding, progress, threshold=threshold, workers=workers) if stress else {}
    if undecided := [sample for sample in samples if sample.sensor in silent]:
        # The reader's own reason hides its gates, which the curves and the exported scores must still show.
        with new_engine(allow_unvalidated=True) as forced:
            gated = {t.sample: t.gated for t in score_samples(forced, undecided, progress, LOWEST_THRESHOLD, workers)}
        trials = [evolve(trial, gated=gated.get(trial.sample, trial.gated)) for trial in trials]

    own = by_reader(distinct(trials))
    thresholds = {key: entries[key].reader.threshold if threshold is None else float(threshold) for key in own}
    notes = [*_notes(entries, samples, allow_unvalidated), *match_notes]
    if stress:
        notes += [f"'{key}' gives no decisions, so it had no stress test." for key in own if key not in stressed]
    evaluation = Evaluation(
        verdicts={
            key: _verdict(own[key], entries[key], thresholds[key], stressed.get(key, ()), max_apcer, max_bpcer)
            for key in own
        },
        readers={key: summarise(own[key], simulated=entries[key].sensor.simulated) for key in own},
        thresholds=thresholds,
        models={key: entries[key].file.digest for key in own},
        backend=backend,
        by_threshold={key: errors_by_threshold(own[key], thresholds[key]) for key in own},
        transactions={key: transactions_of(own[key], attempts) for key in own} if attempts else {},
        system={
            key: system_errors(rows, by_reader(trials)[key], thresholds[key], match_threshold, attempts)
            for key, rows in comparisons.items()
        },
        stress=stressed,
        notes=tuple(notes),
        trials=tuple(trials),
    )
    if json is not None:
        write_output(json, METRICS, json_format.dumps(evaluation.to_dict(), indent=2, allow_nan=False) + "\n")
    if scores is not None:
        write_scores(scores, trials)
    if report is not None:
        write_report(
            report,
            distinct(trials),
            title="Evaluation",
            verdicts=list(evaluation.verdicts.values()),
            notes=[f"Model: {model or 'the starter model'}, run by {backend}.", *notes],
            pictures=pictures,
            sensors={key: entry.sensor for key, entry in entries.items()},
            thresholds=thresholds,
            reader_tables={key: evaluation.tables(key) for key in own},
        )
    return evaluation


def _match_threshold(value: float | None, has_matches: bool) -> float | None:
    if value is None:
        return None
    if not has_matches:
        raise SettingError("--match-threshold applies to the matcher's scores. Give them with --matches CSV.")
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise SettingError(f"`match_threshold` must be a finite number, not {value!r}.")
    return float(value)


def _comparisons(
    matches: str | os.PathLike[str] | None,
    data: Data,
    everything: Sequence[Sample],
    tested: Sequence[Sample],
    match_threshold: float | None,
) -> tuple[dict[str, list[Comparison]], list[str]]:
    if matches is None:
        return {}, []
    folders = [path if path.is_dir() else path.parent for path in sources(data)]
    comparisons, notes = read_matches(Path(matches), everything, tested, folders)
    for rows in comparisons.values():
        check_comparisons(rows, match_threshold)
    absent = sorted({sample.sensor for sample in tested} - comparisons.keys())
    return comparisons, [*notes, *(f"The matches have no probe of '{key}'." for key in absent)]


def _notes(entries: Mapping[str, Entry], samples: Sequence[Sample], forced: bool) -> list[str]:
    present = sorted({sample.sensor for sample in samples})
    notes = [f"'{key}' has no captures in the test split." for key in entries if key not in present]
    effect = (
        "its decisions were forced with --allow-unvalidated"
        if forced
        else "its curves, thresholds and exported scores show what --allow-unvalidated would give"
    )
    notes += [
        f"'{key}' is not validated for this model: {effect}." for key in present if not entries[key].reader.validated
    ]
    if copies := len(samples) - len({(sample.sensor, sample.digest) for sample in samples}):
        notes.append(f"Copies of another capture: {copies:,}. Each image counts once.")
    return notes


def _verdict(
    trials: Sequence[Trial],
    entry: Entry,
    threshold: float,
    stressed: Sequence[StressRow],
    max_apcer: float | None,
    max_bpcer: float | None,
) -> Verdict:
    """The rule's verdict, with what the options of this run add to it."""
    profile = entry.reader
    verdict = verdict_of(
        trials, entry.sensor, entry.file.digest, validated=profile.validated, max_apcer=max_apcer, max_bpcer=max_bpcer
    )
    if threshold != profile.threshold:
        aside = (
            f"This is at the threshold {threshold:g}, which the host must pass: the model's is {profile.threshold:.4g}."
        )
        verdict = evolve(verdict, grounds=f"{verdict.grounds} {aside}")
    if telling := [row for row in stressed if row.spoofs]:
        worst = max(telling, key=lambda row: row.spoofs_in / row.spoofs)
        share = worst.spoofs_in / worst.spoofs
        found = (
            f"up to {percent(share)} of spoofs (pooled) got in ({stress_name(worst)})" if share else "no spoof got in"
        )
        verdict = evolve(verdict, grounds=f"{verdict.grounds} Under stress, {found}.")
        if verdict.fit and share > min(MAX_RATE, max_apcer or 1):
            verdict = evolve(
                verdict,
                headline=f"{verdict.headline}, but weak under stress",
                next_step="See the stress table, and use it only where an attacker can't make the worst changes there.",
            )
    return verdict
