"""A reader's profile and stored error estimate, from its held-out captures."""

from attrs import evolve

from fpad_sdk.evaluation.evidence import counted_trials, measure
from fpad_sdk.evaluation.trials import Trial
from fpad_sdk.model.file import specification
from fpad_sdk.model.schema import FUSION, Pipeline, SensorProfile
from fpad_sdk.model.validation import is_validated
from fpad_sdk.network import SHARED_HEAD, live_output
from fpad_sdk.training.folds import held_out_unit
from fpad_sdk.training.job import Job
from fpad_sdk.training.operating_point import HeldOut, settle


def estimate(job: Job, pipeline: Pipeline, held: list[HeldOut]) -> tuple[SensorProfile, list[Trial]]:
    """The reader's profile, with its estimate and whether that validates it, and the trials that the estimate counts.

    Args:
        held: One reader's captures, each with the logits of a network that did not train on it.
    """
    recipe, sensor = job.recipe, job.sensors[held[0].sample.sensor]
    output = {"fused": FUSION, "shared": live_output(SHARED_HEAD)}.get(recipe.heads, live_output(sensor.id))
    distinct = list({one.sample.digest or one: one for one in held}.values())  # A copy shows nothing more.
    profile = SensorProfile(sensor=specification(sensor), pipeline=pipeline.id, output=output)
    profile, trials = settle(profile, pipeline, distinct, recipe.live_budget)
    unit = held_out_unit(job, sensor.id)
    method = f"{recipe.folds}-fold cross-validation by {unit}, with the folds' networks and not the final one"
    if not recipe.cross_validate:
        method = f"a validation split by {unit}, which also set the threshold"
    if unit != "subject":
        method += "; people were not held apart, so new people may fare worse"
    measured = measure(trials, method)
    return evolve(profile, measured=measured, validated=is_validated(measured)), counted_trials(trials)
