"""Onboarding's estimate from few people, against the true errors of a simulated population."""

from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

from fpad_sdk import Sensor
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.model.file import load_model
from fpad_sdk.patches import Patches
from fpad_sdk.recipes import Recipe
from fpad_sdk.scoring.preparation import Prepared
from fpad_sdk.training.data.folds import folds_of, held_out_unit, scarce_classes
from fpad_sdk.training.estimate import estimate
from fpad_sdk.training.gates.linear import discriminant
from fpad_sdk.training.gates.operating_point import HeldOut
from fpad_sdk.training.job import Job

PIPELINE = evolve(load_model().pipelines[0], outputs=("live:a",), pooling="mean-logit")
PREPARED = Prepared(Patches(np.empty((0, 0, 0), np.uint8), np.zeros((1, 2))), None)
FEATURES, PATCHES, DRAWS = 8, 12, 60


def collect(rng, live, spoofs, people, own_kind):
    """Captures and their patches' features. People differ, and each one's casts differ from the rest by `own_kind`."""
    skins, kinds = rng.normal(0, 0.5, (people, FEATURES)), rng.normal(0, own_kind, (people, FEATURES))
    kinds[:, 0] += 4
    samples, means = [], []
    for number in range(live + spoofs):
        is_live = number < live
        person = number % (people if is_live else people - 1)
        names = {"subject": f"p{person}", "finger": f"{number % 3}", "digest": str(number)}
        samples.append(Sample(path=Path(str(number)), sensor="a", live=is_live, **names))
        means.append(skins[person] + kinds[person] * (not is_live) + rng.normal(0, 0.6, FEATURES))
    return samples, np.array(means)[:, None] + rng.normal(0, 2, (len(means), PATCHES, FEATURES))


def job_of(samples, parent=PIPELINE):
    recipe = Recipe(cross_validate=True)
    return Job(recipe=recipe, samples=samples, readers=["a"], sensors={"a": Sensor("a", 500)}, parent=parent)


def onboarded(samples, features, parent=PIPELINE):
    """The profile and the final head. As in `onboard`, a second method gets a try if the first is refused."""
    job, live = job_of(samples, parent), np.array([one.live for one in samples])
    folds = folds_of(job)
    for shrinkage in (0.01, 0.9):

        def head(chosen, shrinkage=shrinkage):
            return discriminant(*(features[chosen & side].reshape(-1, FEATURES) for side in (live, ~live)), shrinkage)

        heads = {fold: head(folds != fold) for fold in set(folds)}
        captures = zip(samples, folds.tolist(), features, strict=True)
        held = [HeldOut(one, fold, heads[fold](own).mean(0, keepdims=True), PREPARED) for one, fold, own in captures]
        if (profile := estimate(job, PIPELINE, held)[0]).validated:
            break
    return profile, head(folds >= 0)


@pytest.mark.parametrize(("live", "spoofs", "own_kind"), [(13, 12, 1.2), (25, 25, 2.0)])
def test_a_written_models_interval_covers_its_errors_on_new_people_with_casts_of_their_own(live, spoofs, own_kind):
    rng, covered = np.random.default_rng(0), []
    others, their_features = collect(rng, 1000, 1000, 1000, own_kind)
    are_live = np.array([one.live for one in others])
    for _ in range(DRAWS):
        profile, head = onboarded(*collect(rng, live, spoofs, 5, own_kind))
        wrong = (
            profile.calibration.slope * head(their_features.mean(1))[:, 0] + profile.calibration.offset >= 0
        ) != are_live
        truths = {"ace": wrong.mean(), "apcer": wrong[~are_live].mean(), "bpcer": wrong[are_live].mean()}
        if profile.validated:
            rates = {name: getattr(profile.measured, name) for name in truths}
            covered.append([rates[name].low <= truth <= rates[name].high for name, truth in truths.items()])
    print(f"{len(covered)} of {DRAWS} written; coverage of the ACE, APCER and BPCER: {np.mean(covered, 0)}")
    assert len(covered) >= 0.85 * DRAWS and np.mean(covered, 0).min() >= 0.94


def test_shuffled_labels_are_refused():
    rng = np.random.default_rng(0)
    for _ in range(20):
        samples, features = collect(rng, 13, 12, 5, 1.2)
        assert not onboarded(samples, rng.permutation(features))[0].validated


def test_scarce_casts_are_held_out_whole_and_live_captures_by_person():
    samples = collect(np.random.default_rng(0), 25, 24, 5, 1)[0]
    places = {
        (one.live, one.subject, one.finger, fold) for one, fold in zip(samples, folds_of(job_of(samples)), strict=True)
    }
    assert len({(person, fold) for live, person, _, fold in places if live}) == 5
    assert (
        len({(person, fold) for live, person, _, fold in places if not live}) == sum(not one[0] for one in places) == 12
    )
    assert held_out_unit(job_of(samples), "a") == "subject"


@pytest.mark.parametrize(
    ("spoofs", "people", "parent"), [(41, 5, PIPELINE), (24, 7, PIPELINE), (24, 5, None)], ids=range(3)
)
def test_people_stay_whole_where_they_or_their_spoofs_are_many_and_in_train(spoofs, people, parent):
    assert not scarce_classes(job_of(collect(np.random.default_rng(0), 25, spoofs, people, 1)[0], parent))


def test_a_dozen_live_captures_are_held_out_by_finger_and_the_method_says_so():
    profile, _ = onboarded(*collect(np.random.default_rng(0), 13, 12, 5, 1))
    assert "by finger" in profile.measured.method and "people were not held apart" in profile.measured.method


def test_people_stay_whole_where_the_person_would_give_the_label_away():
    samples = collect(np.random.default_rng(0), 13, 12, 5, 1)[0]
    assert not scarce_classes(job_of([evolve(one, subject=f"{one.subject}{one.live}") for one in samples]))
