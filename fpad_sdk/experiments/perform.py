"""Making and testing one task's model."""

import copy
import time
import traceback
from collections.abc import Iterator, Sequence
from functools import partial
from types import SimpleNamespace

import numpy as np
import torch
from attrs import evolve

from fpad_sdk._support.threads import in_order
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.engine import PadEngine
from fpad_sdk.errors import DatasetError, FpadError
from fpad_sdk.evaluation.held_out import score_samples
from fpad_sdk.evaluation.stress.runner import StressRow, stress_test
from fpad_sdk.evaluation.trials import Trial
from fpad_sdk.experiments.records import LIVE_REJECTED, grouped
from fpad_sdk.experiments.tasks import Folder, ModelTask, Outcome, load_outcome, save_outcome
from fpad_sdk.hookspecs import hookimpl
from fpad_sdk.model.file import load_model, save_model
from fpad_sdk.model.schema import FUSION, Model, Pipeline
from fpad_sdk.network import SHARED_HEAD, PadNetwork, live_output, load_network
from fpad_sdk.recipes import Recipe
from fpad_sdk.registry import Registry
from fpad_sdk.scoring.pooling import pool, sigmoid
from fpad_sdk.scoring.preparation import extractor_of, prepare
from fpad_sdk.training.generators.shared import SharedGenerator
from fpad_sdk.training.learn import discard_checkpoints, learn
from fpad_sdk.training.loop import predict
from fpad_sdk.training.onboard import onboard
from fpad_sdk.training.run import Run


def perform(task: ModelTask, folder: Folder, registry: Registry, progress: bool = False) -> Outcome:
    """Run a task and save its outcome. A failure is saved with its traceback, and the next run tries it again."""
    try:
        registry = _overriding(registry, "fpad_sensors", task.sensors.values())
        if task.base and not folder.model(task.base).exists():
            raise FpadError(f"Its base failed ({task.base.name}).")
        made = folder.model(task).with_name("training.json")
        if not (folder.model(task).exists() and (outcome := load_outcome(made))):
            save_outcome(made, task.name, outcome := _train(task, folder, registry, progress))
        if not outcome.refused:
            outcome = _test(task, folder, registry, outcome)
    except Exception as error:  # Whatever ends one task, such as a full GPU, must not end the others.
        why = str(error) if isinstance(error, FpadError) else repr(error)
        outcome = Outcome(failed=why, traceback=traceback.format_exc())
    save_outcome(folder.result(task), task.name, outcome)
    return outcome


def _overriding(registry: Registry, hook: str, answer: object) -> Registry:
    own = copy.copy(registry)
    own.register(SimpleNamespace(**{hook: hookimpl(lambda: answer)}), f"experiment-{hook}", override=True)
    return own


def _train(task: ModelTask, folder: Folder, registry: Registry, progress: bool) -> Outcome:
    job, path, shared = task.job, folder.model(task), None
    resumed, started = path.parent.exists(), time.monotonic()
    path.parent.mkdir(parents=True, exist_ok=True)
    if task.shares_generator and job.recipe.generator:
        shared = SharedGenerator(job, registry, folder.root / "generators")
        registry = _overriding(registry, "fpad_generators", {job.recipe.generator.id: lambda **_: shared})
    try:
        if task.base and task.onboard is not None:
            verb = partial(onboard, seed=job.seed, settings=task.onboard, progress=progress, registry=registry)
            live_only = all(sample.live for sample in job.samples)
            verb(job.samples, path, sensor=job.readers[0], model=folder.model(task.base), live_only=live_only)
        else:
            if task.base:
                base = load_model(folder.model(task.base))
                job = evolve(job, parent=base.pipeline(base.base))
            run = Run(job.seed, job.checkpoints(path), progress, folder.sheets(task))
            save_model(learn(job, run, registry).model, path)
            discard_checkpoints(run)
    except DatasetError as error:
        if not task.refusable:
            raise
        return Outcome(refused=str(error))
    aces = {one.sensor.id: one.measured.ace for one in load_model(path).readers if one.measured}
    return Outcome(
        seconds=None if resumed else time.monotonic() - started + (shared.seconds_owed if shared else 0),
        device=torch.cuda.get_device_name() if torch.cuda.is_available() else f"CPU, {torch.get_num_threads()} threads",
        budget=_budget(job.recipe),
        estimates={key: (ace.value, ace.low, ace.high) for key, ace in aces.items() if ace and key in job.readers},
        translation=shared.translation if shared else None,
    )


def _budget(recipe: Recipe) -> str:
    length = f"{recipe.epochs:g} epochs" if recipe.epochs else f"{recipe.steps} steps"
    repeats, made = f"{recipe.folds + 1} x " if recipe.cross_validate else "", recipe.generator
    text = f"{repeats}{length} of {recipe.batch}"
    return f"{text}, {made.id} {made.settings['steps']} steps" if made and "steps" in made.settings else text


def _test(task: ModelTask, folder: Folder, registry: Registry, made: Outcome) -> Outcome:
    trials, stress = {}, {}
    if "raw" in task.scorings:
        trials["raw"] = list(_raw_trials(task, load_model(folder.model(task)), registry))
    # A reader that isn't validated still decides, or there would be nothing to measure.
    with PadEngine(folder.model(task), allow_unvalidated=True, registry=registry) as engine:
        if "engine" in task.scorings:
            trials["engine"] = score_samples(engine, task.tests, False)
        if task.stressed:
            stress = stress_test(engine, task.stressed, families=task.families)
    answers = {
        scoring: [(one.score, one.decision.value, one.reason and one.reason.value, one.gated) for one in found]
        for scoring, found in trials.items()
    }
    return evolve(made, answers=answers, stress={key: _shares(rows) for key, rows in stress.items()})


def _shares(rows: Sequence[StressRow]) -> dict[str, float]:
    counts = {name: [(row.spoofs_in, row.spoofs) for row in own] for name, own in grouped(rows, "family").items()}
    counts[LIVE_REJECTED] = [(row.live_out, row.live) for row in rows if row.family == "handling"]
    totals = {name: np.sum([(0, 0), *found], axis=0) for name, found in counts.items()}
    return {name: float(errors / total) for name, (errors, total) in totals.items() if total}


def _raw_trials(task: ModelTask, model: Model, registry: Registry) -> Iterator[Trial]:
    """The pooled probability against 0.5. Only a capture without patches has no score."""
    pipeline = model.pipeline(model.base)
    network = network_on_device(pipeline, registry)
    unlisted = live_output(SHARED_HEAD) if live_output(SHARED_HEAD) in pipeline.outputs else FUSION
    for sample, pixels in zip(task.tests, ungated_patches(task, task.tests, pipeline, registry), strict=True):
        profile, score = model.reader(sample.sensor), None
        if len(pixels):
            logits = predict(network, pixels)[:, pipeline.outputs.index(profile.output if profile else unlisted)]
            score = float(sigmoid(pool(logits, pipeline.pooling)))
        yield Trial.at(sample, score)


def network_on_device(pipeline: Pipeline, registry: Registry) -> PadNetwork:
    return load_network(pipeline, registry).to("cuda" if torch.cuda.is_available() else "cpu")


def ungated_patches(
    task: ModelTask, samples: Sequence[Sample], pipeline: Pipeline, registry: Registry
) -> Iterator[Grey]:
    extractor = extractor_of(pipeline, registry)

    def cut(sample: Sample) -> Grey:
        capture = read_capture(sample.path, task.sensors[sample.sensor])
        return prepare(capture, pipeline.dpi, extractor, even_if_stopped=True).patches.pixels

    return in_order(lambda chunk: [cut(sample) for sample in chunk], samples)
