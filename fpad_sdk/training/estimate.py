"""A reader's profile and stored error estimate, from its held-out captures."""

from attrs import evolve

from fpad_sdk.evaluation.evidence import counted_trials, measure
from fpad_sdk.evaluation.trials import Trial
from fpad_sdk.model.file import specification
from fpad_sdk.model.schema import FUSION, Pipeline, SensorProfile
from fpad_sdk.model.validation import is_validated
from fpad_sdk.network import SHARED_HEAD, live_output
from fpad_sdk.training.data.folds import held_out_unit, scarce_classes
from fpad_sdk.training.gates.operating_point import HeldOut, operating_point
from fpad_sdk.training.job import Job

_MOST_LIVE_ONLY_BPCER = 0.25


def estimate(job: Job, pipeline: Pipeline, held: list[HeldOut]) -> tuple[SensorProfile, list[Trial]]:
    """The reader's profile, with its estimate and whether that validates it, and the trials that the estimate counts.

    Args:
        held: One reader's captures, each with the logits of a network that did not train on it.
    """
    recipe, sensor = job.recipe, job.sensors[held[0].sample.sensor]
    output = {"fused": FUSION, "shared": live_output(SHARED_HEAD)}.get(recipe.heads, live_output(sensor.id))
    distinct = list({one.sample.digest or one: one for one in held}.values())  # A copy shows nothing more.
    profile = SensorProfile(sensor=specification(sensor), pipeline=pipeline.id, output=output, gates=job.kept_gates)
    profile, trials = operating_point(profile, pipeline, distinct, recipe, _live_only_bpcer(job))
    scarce = scarce_classes(job)
    unit = "finger" if True in scarce else held_out_unit(job, sensor.id)
    method = f"{recipe.folds}-fold cross-validation by {unit}, with the folds' networks and not the final one"
    if not recipe.cross_validate:
        method = f"a validation split by {unit}, which also set the threshold"
    if unit != "subject":
        method += "; people were not held apart, so new people may fare worse"
    elif scarce:
        method += "; the few spoofs were held out by cast and not by person, so other people's casts may fare worse"
    if job.recipe.is_frozen:
        method += "; heads were fitted to the base's features, with no fine-tuning"
    measured = measure(trials, method)
    return evolve(profile, measured=measured, validated=is_validated(measured)), counted_trials(trials)


def _live_only_bpcer(job: Job) -> tuple[float, float]:
    """The least and the most of the live captures that a threshold may turn away where no spoof can place it."""
    if not job.recipe.is_frozen:  # A trained head's own boundary lies far below real spoofs.
        return _MOST_LIVE_ONLY_BPCER, _MOST_LIVE_ONLY_BPCER
    # A known reader's head has seen real spoofs, and keeps them far from live skin.
    return job.recipe.live_budget, job.recipe.live_budget if job.kin else _MOST_LIVE_ONLY_BPCER
