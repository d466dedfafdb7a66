import numpy as np
import pytest
from attrs import evolve

from fpad_sdk import Sensor
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.datasets.names import person_named
from fpad_sdk.recipes import load_recipe
from fpad_sdk.registry import Registry
from fpad_sdk.training.data.folds import folds_of, held_out_unit
from fpad_sdk.training.job import Job
from fpad_sdk.training.learn import learn
from fpad_sdk.training.run import Run
from fpad_sdk.training.trainer import Trainer


def job_with(simulated, names_on_b, domain=False):
    """The reader `a` has the people p-0 to p-4. `names_on_b` names the people of `b`'s live captures and spoofs."""
    a, b = load_dataset(simulated[0], ["a"]), load_dataset(simulated[1], ["b"])
    a = [evolve(one, subject=f"p-{one.subject[-1]}") for one in a]
    b = [evolve(one, subject=(names := names_on_b[one.live])[int(one.subject) % len(names)]) for one in b]
    recipe = load_recipe("default", {"steps": 1, "batch": 8, "views": 0, "folds": 4})
    sensors = {key: Sensor(key, 500) for key in "ab"}
    if domain:
        return Job(recipe=recipe, samples=a, domains=b, readers=["a"], sensors=sensors)
    return Job(recipe=recipe, samples=a + b, readers=["a", "b"], sensors=sensors)


def trained_and_held(job, monkeypatch):
    """For each fold of `learn`, the captures that its network trains on, and those that it then scores."""
    parts, train = [], Trainer.train

    def spy(self, chosen, *others, **options):
        if chosen.all():
            raise InterruptedError
        parts.append(chosen)
        return train(self, chosen, *others, **options)

    monkeypatch.setattr(Trainer, "train", spy)
    with pytest.raises(InterruptedError):
        learn(job, Run(), Registry())
    captures, folds = np.array(job.captures), folds_of(job)
    return [(captures[part], captures[folds == fold]) for fold, part in zip(range(4), parts, strict=True)]


def people(samples):
    return {person_named(sample.subject) for sample in samples}


@pytest.mark.parametrize("domain", [False, True])
def test_a_person_is_held_out_of_every_reader_at_once(simulated, monkeypatch, domain):
    # With two people, `b` on its own would be divided by finger. It also spells their names differently.
    job = job_with(simulated, dict.fromkeys((True, False), ("P_00", "p1")), domain)
    for trained, held in trained_and_held(job, monkeypatch):
        assert people(held) and not people(held) & people(trained)
    assert {held_out_unit(job, reader) for reader in job.readers} == {"subject"}


def test_a_person_whom_one_reader_must_divide_is_left_out_of_the_others_estimate(simulated, monkeypatch):
    job = job_with(simulated, {True: ("p-0", "p-1"), False: ("p-0",)})
    for trained, held in trained_and_held(job, monkeypatch):
        assert not people(one for one in held if one.sensor == "a") & people(trained)
    assert [held_out_unit(job, reader) for reader in "ab"] == ["subject", "finger"]
