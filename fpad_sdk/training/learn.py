"""From labelled captures to a calibrated model. `train`, `onboard` and the experiments all come through here."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from attrs import evolve, frozen

from fpad_sdk.evaluation.trials import Trial
from fpad_sdk.model.schema import Model, Provenance, SensorProfile
from fpad_sdk.network import PadNetwork
from fpad_sdk.recipes import recipe_as_dict
from fpad_sdk.registry import Registry
from fpad_sdk.training.data.corpus import Corpus, open_corpus
from fpad_sdk.training.data.folds import folds_of, folds_to_hold_out, training_part
from fpad_sdk.training.estimate import estimate
from fpad_sdk.training.export import export_pipeline
from fpad_sdk.training.gates.operating_point import HeldOut
from fpad_sdk.training.job import Job
from fpad_sdk.training.loop import predict
from fpad_sdk.training.run import Run
from fpad_sdk.training.trainer import Trainer


@frozen
class Learned:
    """`trials` are the held-out captures of each reader, judged as the engine would judge them."""

    model: Model
    trials: dict[str, list[Trial]]


def learn(job: Job, run: Run, registry: Registry) -> Learned:
    recipe = job.recipe
    with _started(job, run, registry) as (corpus, trainer):
        held, network = _held_out(job, corpus, trainer, run)
        if recipe.cross_validate:
            run.stage = "final"
            # Fine-tuning is short of steps, so its last network goes on from the last fold's. That raises the
            # live scores, which only a threshold between two classes can bear.
            continued = job.parent and not job.recipe.is_frozen and not all(one.sample.live for one in held)
            network = trainer.train(np.ones(len(job.captures), bool), start=network if continued else None)
        pipeline = export_pipeline(
            network,
            dpi=recipe.dpi,
            extractor=recipe.extractor,
            encoder=recipe.encoder,
            pooling=recipe.pooling,
            provenance=_provenance(job),
            registry=registry,
            check_on=corpus.patches.pixels[:: len(corpus.patches.pixels) // 16 + 1],
        )
    found = {key: estimate(job, pipeline, [one for one in held if one.sample.sensor == key]) for key in job.readers}
    model = Model(base=pipeline.id, pipelines=(pipeline,), readers=tuple(reader for reader, _ in found.values()))
    return Learned(model, {key: trials for key, (_, trials) in found.items()})


def rehearse(job: Job, run: Run, registry: Registry) -> tuple[SensorProfile, list[Trial]]:
    """The estimate for the one reader of a job that has a parent, with no final network and no export."""
    assert job.parent
    with _started(job, run, registry) as (corpus, trainer):
        held, network = _held_out(job, corpus, trainer, run)
    return estimate(job, evolve(job.parent, outputs=network.outputs, pooling=job.recipe.pooling), held)


@contextmanager
def _started(job: Job, run: Run, registry: Registry) -> Iterator[tuple[Corpus, Trainer]]:
    with (
        torch.random.fork_rng(devices=[run.device] if run.device.type == "cuda" else []),
        torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
    ):
        job.check(registry)
        with open_corpus(job, job.create("extractor", registry), run) as corpus:
            yield corpus, Trainer(job, corpus, run, registry)


def _held_out(job: Job, corpus: Corpus, trainer: Trainer, run: Run) -> tuple[list[HeldOut], PadNetwork]:
    """Each held-out capture with its fold's logits, and the last fold's network."""
    recipe, captures, folds, held = job.recipe, job.captures, folds_of(job), []
    for fold in folds_to_hold_out(job, folds, corpus):
        run.stage = f"fold {fold + 1} of {recipe.folds}" if recipe.cross_validate else ""
        network = trainer.train(training_part(fold, folds, captures), recipe.fold_steps * recipe.cross_validate)
        for index in np.flatnonzero(folds == fold):
            pixels = corpus.patches.pixels[corpus.plain[index]]
            logits = predict(network, pixels) if len(pixels) else np.empty((0, 0), np.float32)
            held.append(HeldOut(captures[index], fold, logits, corpus.prepared[index]))
    return held, network


def discard_checkpoints(run: Run) -> None:
    if run.folder and run.is_main:
        shutil.rmtree(run.folder, ignore_errors=True)


def _provenance(job: Job) -> Provenance:
    inherited = job.parent.provenance if job.parent else Provenance(recipe={}, seed=0, data="", captures=())
    counts = Counter((sample.sensor, sample.live) for sample in job.captures)
    data = [
        f"{key}: {counts[key, True]} live, {counts[key, False]} spoof" + " (simulated)" * job.sensors[key].simulated
        for key in sorted({key for key, _ in counts})
    ]
    terms = [*inherited.terms, *([job.terms] if isinstance(job.terms, str) else job.terms)]
    if job.recipe.pretrained and not job.parent:
        source = f"{job.recipe.encoder.id} ({Path(job.recipe.pretrained).name})"
        terms.append(f"Trained from the pretrained weights of {source}, whose own terms apply.")
    return Provenance(
        recipe=recipe_as_dict(job.recipe),
        seed=job.seed,
        data="; ".join(data),
        captures=tuple(sorted({*inherited.captures, *(sample.digest for sample in job.captures)})),
        parent=job.parent.id if job.parent else None,
        terms=tuple(dict.fromkeys(terms)),
    )
