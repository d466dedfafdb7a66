"""`fpad onboard`: a fine-tuned pipeline for one more reader, and a true account of how good it is."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, overload

from attrs import evolve, frozen

from fpad_sdk._support.outputs import MODEL, REPORT, check_outputs
from fpad_sdk.datasets.load import Data, load_dataset
from fpad_sdk.datasets.load import sources as sources_of
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.errors import DatasetError, SettingError
from fpad_sdk.evaluation.evidence import today
from fpad_sdk.evaluation.report.page import write_report
from fpad_sdk.evaluation.report.verdict import Verdict, verdict_of
from fpad_sdk.evaluation.trials import UNKNOWN_MATERIAL, Trial
from fpad_sdk.model.file import ModelPath, check_writable, holds_model, load_model, model_to_bytes, update_model
from fpad_sdk.model.merge import base_model, describe, overlay, updated_against, validated_readers_lost
from fpad_sdk.model.schema import Model, SensorProfile
from fpad_sdk.model.validation import excess_errors, objections
from fpad_sdk.registry import Registry
from fpad_sdk.scoring.preparation import extractor_of
from fpad_sdk.sensor import Sensor
from fpad_sdk.training.data.folds import held_out_unit, scarce_classes
from fpad_sdk.training.data.inputs import DataChecker, dropped_updates, id_of, refuse_simulated_beside_real
from fpad_sdk.training.data.intake import Inventory, names_of, take_inventory
from fpad_sdk.training.final_check import check_exported
from fpad_sdk.training.job import Job, labelled
from fpad_sdk.training.learn import discard_checkpoints, learn, rehearse
from fpad_sdk.training.onboarding_recipe import nearest_reader, onboarding_recipe, working_dpi
from fpad_sdk.training.run import Run

_REHEARSAL_VIEWS = 200


@frozen
class OnboardingResult:
    """What `onboard` did.

    Attributes:
        model: The model as written.
        reader: The new reader's profile, with its `measured` errors.
        trials: The held-out captures behind those errors.
        notes: What was set aside or replaced, and what the estimate does not cover.
        verdict: Whether the reader is fit for use, and what to do next.
    """

    model: Model
    reader: SensorProfile
    trials: tuple[Trial, ...]
    notes: tuple[str, ...]
    verdict: Verdict


@overload
def onboard(data: Data, output: ModelPath | None = None, *, dry_run: Literal[True], **options: Any) -> Inventory: ...
@overload
def onboard(data: Data, output: ModelPath, *, dry_run: Literal[False] = False, **options: Any) -> OnboardingResult: ...
@overload
def onboard(data: Data, output: ModelPath | None, *, dry_run: bool, **options: Any) -> OnboardingResult | Inventory: ...
def onboard(  # type: ignore[misc]
    data: Data,
    output: ModelPath | None = None,
    *,
    sensor: str | Sensor,
    model: ModelPath | None = None,
    dpi: float | None = None,
    seed: int = 0,
    live_only: bool = False,
    dry_run: bool = False,
    source: Data | None = None,
    adapter: str | None = None,
    arl: bool = False,
    settings: Mapping[str, Any] | None = None,
    terms: Sequence[str] = (),
    report: str | os.PathLike[str] | None = None,
    pictures: bool = False,
    sheets: str | os.PathLike[str] | None = None,
    registry: Registry | None = None,
    progress: bool = False,
) -> OnboardingResult | Inventory:
    """Fine-tune a model for one reader, and add that reader to a model file. No other reader's scores change.

    Args:
        data: At least 25 captures of the reader: 13 live and 12 spoofs. Its training split is read.
        output: The file to write, which may be `model`. Its other readers are kept. A dry run needs none.
        sensor: The reader's id, or a `Sensor` that declares it.
        model: The file whose base is fine-tuned. By default `output` if that exists, and else the starter model.
        dpi: Declares a reader that has no plugin.
        seed: The same seed reproduces the run.
        live_only: Do with 25 live captures and no spoofs. The reader is then not validated.
        dry_run: Write nothing, and return an `Inventory` of the captures within seconds. It holds the refusals below,
            which are then not raised.
        source: Other readers' captures to train on as well.
        adapter: The id of a generator that gives `source` this reader's look.
        arl: Train the features to hide which reader a patch came from. It needs `source`.
        settings: Changes to keys of the recipe, such as `{"steps": 200}`.
        terms: Terms of use to store, beside those of the base.
        report: An HTML file to write, also when the captures or the result are refused.
        pictures: Put the worst errors' fingerprints in the report.
        sheets: A folder for pictures of a generator's work. They show real prints.
        registry: The plugins. By default, the installed ones.
        progress: Whether to show progress bars.

    Raises:
        DatasetError: The captures are too few, the estimate does not validate the reader, `live_only` would
            replace a validated reader in `output`, or that reader was updated against a material that `data` lacks.
            No model is written.
    """
    if (adapter or arl) and source is None:
        raise SettingError("--adapter and --arl need other readers' captures. Give them with --source DATA.")
    if output is not None:
        check_writable(output)
    elif not dry_run:
        raise SettingError("Name the model file to write, with -o FILE. Only a dry run needs none.")
    check_outputs((output, MODEL), (report, REPORT), inputs=[*sources_of(data), *sources_of(source or [])])
    registry = registry or Registry()
    present = load_model(output) if output is not None and holds_model(output) else None
    base = present if present and model is None else load_model(model)
    origin = base_model(base)
    parent = origin.pipeline(origin.base)
    extractor = extractor_of(parent, registry)
    checker = DataChecker(registry, [sensor], {**base.sensors, **(present or base).sensors}, progress)
    reader = checker.declare(id_of(sensor), dpi)
    given = checker.training_split(load_dataset(data, [reader.id]))
    sources = [] if source is None else _sources(checker.training_split(load_dataset(source)), reader.id, given)
    resolution = working_dpi(parent.dpi, reader, (one.sensor for one in origin.readers if one.pipeline == parent.id))
    found = take_inventory(given, reader, resolution, extractor, live_only=live_only)
    refusals = [*found.refusals, *dropped_updates(present, found.usable, output)]
    if live_only and present and (held := present.reader(reader.id)) and held.validated:
        refusals.insert(0, _would_lose(output, reader.id))
    page = _Report(report, reader, pictures)
    if refusals and dry_run:
        return evolve(found, refusals=tuple(refusals))
    if refusals:
        error = DatasetError(" ".join([*refusals, *found.notes]))
        page.write(_refusal(reader, error))
        raise error
    samples, notes = [*found.usable, *found.poor], list(found.notes)
    parent, kin = nearest_reader(base, reader, samples, registry) or (parent, None)
    seen = len({sample.digest for sample in samples} & set(parent.provenance.captures))
    plugins = {"generator": adapter, "objective": "arl" if arl else None}
    resolution, long = parent.dpi if kin else resolution, bool(seen or sources)
    teaching = list(zip(sources, labelled(sources), strict=True))
    job = Job(
        recipe=onboarding_recipe(parent, samples, settings, registry, dpi=resolution, long=long, **plugins),
        samples=[*samples, *(sample for sample, teaches in teaching if teaches)],
        readers=[reader.id],
        sensors=checker.sensors,
        seed=seed,
        domains=[sample for sample, teaches in teaching if not teaches],
        target=reader.id,
        parent=None if seen else parent,
        kin=kin,
        terms=terms,
    )
    refuse_simulated_beside_real(job.captures, checker.sensors)
    notes += _caveats(job, live_only, seen)
    if dry_run:
        return _rehearsed(evolve(found, notes=tuple(notes)), job, registry)
    assert output is not None
    run = Run(seed, job.checkpoints(output), progress, None if sheets is None else Path(sheets))
    learned = learn(job, run, registry)
    if job.parent and not (live_only or job.recipe.is_frozen or learned.model.readers[0].validated):
        # Few captures can lead fine-tuning astray. The closed form is steadier, and has to pass on its own estimate.
        steadier = learn(_closed_form(job, job.recipe.views), Run(seed, None, progress), registry)
        if steadier.model.readers[0].validated:
            first = learned.model.readers[0].measured
            notes.append(
                f"Fine-tuning did not validate the reader ({'; '.join(objections(first))}), so heads were fitted to "
                "the base's features instead. The estimate is thus the better of two: confirm it on other people."
            )
            learned = steadier
    profile, trials = learned.model.readers[0], learned.trials[reader.id]
    inherited = learned.model.pipeline(profile.pipeline).provenance.terms
    try:
        if not live_only and not profile.validated:
            raise _not_validated(profile, trials)
        notes += check_exported(learned.model, samples, registry, checker.sensors)
    except DatasetError as error:
        discard_checkpoints(run)
        if run.is_main:
            verdict = _refusal(reader, error) if profile.validated else verdict_of(trials, reader, None, estimated=True)
            page.write(verdict, profile, trials, [*notes, *inherited])
        raise

    def added(current: Model | None) -> Model:
        # The file may have gained readers since this run began. Where it and the base differ, it is kept.
        if validated_readers_lost(current, learned.model):
            raise DatasetError(_would_lose(output, reader.id))
        current = current or base
        notes.extend(_replacement(current.reader(reader.id) or base.reader(reader.id), profile))
        return overlay(current.base, [current, base, current, learned.model])

    written = update_model(output, added) if run.is_main else added(None)
    run.wait_for_everyone()
    discard_checkpoints(run)
    verdict = verdict_of(trials, reader, hashlib.sha256(model_to_bytes(written)).hexdigest(), estimated=True)
    if run.is_main:
        page.write(verdict, profile, trials, [*notes, *inherited])
    return OnboardingResult(written, profile, tuple(trials), tuple(notes), verdict)


@frozen
class _Report:
    """The report, if one was asked for. A refused run writes it too, so no earlier one is left to mislead."""

    path: str | os.PathLike[str] | None
    sensor: Sensor
    pictures: bool

    def write(
        self,
        verdict: Verdict,
        profile: SensorProfile | None = None,
        trials: Sequence[Trial] = (),
        notes: Sequence[str] = (),
    ) -> None:
        if self.path is None:
            return
        method = [f"Estimated by {profile.measured.method}."] if profile and profile.measured else []
        write_report(
            self.path,
            trials,
            title=f"Onboarding of {self.sensor.id}",
            verdicts=[verdict],
            notes=[*method, *notes],
            pictures=self.pictures,
            sensors={self.sensor.id: self.sensor},
            thresholds={self.sensor.id: profile.threshold} if profile else {},
        )


def _sources(samples: Sequence[Sample], reader: str, given: Sequence[Sample]) -> list[Sample]:
    """Other readers' captures. The new reader's own would leak into its estimate."""
    own = {sample.digest for sample in given}
    if others := [sample for sample in samples if sample.sensor != reader and sample.digest not in own]:
        return others
    raise DatasetError(f"--source holds no captures of a reader other than '{reader}'. Give a manifest that does.")


def _would_lose(output: ModelPath | None, reader: str) -> str:
    return (
        f"{output} has a validated reader '{reader}', and --live-only would replace it with one that gives no "
        "decisions. Add spoofs, or name another output."
    )


def _refusal(sensor: Sensor, error: DatasetError) -> Verdict:
    next_step = "Mend that, and run `fpad onboard` again."
    return Verdict(
        sensor=sensor.id,
        fit=False,
        headline="not onboarded",
        grounds=str(error),
        next_step=next_step,
        model=None,
        date=today(),
    )


def _not_validated(profile: SensorProfile, trials: Sequence[Trial]) -> DatasetError:
    verdict = verdict_of(trials, profile.sensor, None, estimated=True)
    wrong = [trial.sample for trial in trials if trial.is_error]
    errors = f" The errors: {names_of(wrong)}." if wrong else ""
    return DatasetError(f"No model was written. {verdict.grounds} {verdict.next_step}{errors}")


def _closed_form(job: Job, views: int) -> Job:
    """The job with the reader's own captures alone, and heads that are fitted to the base's features as they are."""
    recipe = evolve(job.recipe, steps=0, epochs=0, views=views, heads="per-reader", generator=None, objective=None)
    return evolve(job, recipe=recipe, samples=[one for one in job.samples if one.sensor in job.readers], domains=())


def _rehearsed(found: Inventory, job: Job, registry: Registry) -> Inventory:
    """With the closed form's estimate, which takes no training."""
    if not job.parent:
        return found
    own = _closed_form(job, _REHEARSAL_VIEWS)
    profile, trials = rehearse(own, Run(job.seed), registry)
    assert profile.measured
    advice, wrong = found.advice, tuple(trial.sample for trial in trials if trial.is_error)
    if excess := excess_errors(profile.measured):
        doubt = f"More captures like those in error, once their labels are checked: {'; '.join(excess)} so far."
        advice = (doubt, *advice)
    return evolve(found, forecast=profile.measured, wrong=wrong, advice=advice)


def _caveats(job: Job, live_only: bool, seen: int) -> list[str]:
    notes = []
    if seen:
        notes.append(
            f"The base model trained on {seen} of these captures, which would flatter the estimate, so this "
            "reader's network starts from nothing. Fresh captures would let it start from the base."
        )
    if job.kin and job.kin.sensor.id != job.readers[0]:
        notes.append(f"This looks like another unit of '{job.kin.sensor.id}', so it starts from that reader.")
        if (taught := updated_against(job.kin)) and not job.kept_gates:
            notes.append(f"What `fpad update` taught that reader ({', '.join(taught)}) does not carry over.")
    if live_only:
        notes.append(
            "Without spoofs the APCER is unknown, and may be high. This reader decides only under "
            "allow_unvalidated=True. Onboard it again with spoofs to validate it."
        )
    if held_out_unit(job, job.readers[0]) != "subject":
        notes.append(
            "The captures name too few people, or only one in a class, so the estimate is not for new people. "
            "File them as live/<person>/ and spoof/<material>/<person>/."
        )
    elif scarce := scarce_classes(job):
        what = "captures" if True in scarce else "spoofs"
        notes.append(
            f"So few people gave so few {what} that those were held out by finger, and not by person. Other people's "
            "may fare worse: read the interval, or add more people."
        )
    return notes


def _replacement(earlier: SensorProfile | None, profile: SensorProfile) -> list[str]:
    if earlier is None:
        return []
    note = f"This replaces the model's earlier entry for '{profile.sensor.id}' ({describe(earlier)})."
    if earlier.calibrated_on:
        note += " What `fpad calibrate` and `fpad update` did to that one does not carry over: run them again."
    known = {UNKNOWN_MATERIAL, *(profile.measured.materials if profile.measured else ())}
    if untested := [name for name in (earlier.measured.materials if earlier.measured else ()) if name not in known]:
        note += f" That one was tested on {', '.join(untested)}, and this one is not."
    return [note]
