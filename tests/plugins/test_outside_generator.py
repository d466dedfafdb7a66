"""A method from a package of its own, written against docs/plugins.md alone."""

import importlib
import pickle
from types import SimpleNamespace

import pytest

from fpad_sdk import DatasetError, PadEngine, PluginError, Sensor, hookimpl, train
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.interfaces import TrainingContext
from fpad_sdk.recipes import describe_recipes, load_recipe
from fpad_sdk.registry import Registry
from fpad_sdk.simulator import write_dataset
from fpad_sdk.training.onboarding_recipe import onboarding_recipe
from fpad_sdk.training.run import Run
from vendors import install

READERS = [Sensor("a", 500), Sensor("b", 500)]
PLUGIN = """
    from pathlib import Path

    import torch

    from fpad_sdk.errors import DatasetError

    calls = []

    class Brighten:
        '''Learns the target's mean grey level, and moves the other readers' patches to it.'''

        def __init__(self, steps):
            self.steps = steps

        def check(self, outline, target):
            if target not in outline.sensors:
                raise DatasetError("Brighten needs a target.")

        def fit(self, patches, rows, target, run):
            own = rows[patches.labels["sensor"][rows] == patches.sensors.index(target)]
            run.seed_torch("brighten")
            self.level = torch.nn.Linear(1, 1).to(run.device)
            optimiser = torch.optim.SGD(self.level.parameters(), 0.4)
            for step, rng in run.steps("brighten", self.steps, {"level": self.level, "optimiser": optimiser}):
                with run.autocast():
                    loss = (self.level.bias - float(patches.pixels[rng.choice(own, 8)].mean())).square().sum()
                optimiser.zero_grad()
                loss.backward()
                run.average_gradients(self.level.parameters())
                optimiser.step()
                calls.append(step)
            run.wait_for_everyone()

        def generate(self, patches, rows, target, run):
            index = patches.sensors.index(target)
            rows = rows[patches.labels["sensor"][rows] != index]
            pixels, labels = patches.pixels[rows], patches.labels[rows]
            labels["sensor"], labels["generated"] = index, True
            calls.append("generate")
            yield (pixels - pixels.mean() + self.level.bias.item()).clip(0, 255).astype("uint8"), labels

    @hookimpl
    def fpad_generators():
        return {"brighten": Brighten}

    @hookimpl
    def fpad_recipes():
        return {"brightened": Path(__file__).with_name("brightened.toml")}

    @hookimpl
    def fpad_budgets():
        return {"brighten": Path(__file__).with_name("budgets.toml")}
"""
RECIPE = """
description = "Brightened."
steps = 4
batch = 16
folds = 2
generator = { id = "brighten", settings = { steps = 3 } }
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    file = install(tmp_path, monkeypatch, "acme-brighten", PLUGIN)
    file.with_name("brightened.toml").write_text(RECIPE)
    file.with_name("budgets.toml").write_text("[onboard]\nsteps = 7")
    return importlib.import_module(file.stem)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    root = tmp_path_factory.mktemp("captures")
    folders = {key: write_dataset(root / key, people=2, per_person=2, seed=n, look=n) for n, key in enumerate("ab")}
    return [sample for key, folder in folders.items() for sample in load_dataset(folder, [key])]


def test_training_runs_through_a_generator_that_only_the_registry_knows(package, samples, tmp_path):
    registry = Registry(plugins=[])
    registry.register(package)
    options = {"sensors": READERS, "recipe": "brightened", "registry": registry}
    with pytest.raises(DatasetError, match="needs a target"):
        train(samples, tmp_path / "model.fpad", **options)
    assert not package.calls
    model = train(samples, tmp_path / "model.fpad", target="b", **options)
    assert package.calls[:4] == [0, 1, 2, "generate"]
    assert model.pipeline(model.base).provenance.recipe["generator"]["id"] == "brighten"
    with PadEngine(tmp_path / "model.fpad", plugins=[], allow_unvalidated=True) as engine:
        assert engine.score(samples[-1].path, "b").score is not None


def test_an_installed_package_brings_its_recipe_and_its_budget(package, samples):
    assert describe_recipes()["brightened"] == "Brightened."
    assert "brightened" not in describe_recipes(Registry(plugins=[]))
    recipe = onboarding_recipe(load_recipe("default"), samples, long=True, generator="brighten", objective="arl")
    assert (recipe.generator.settings, recipe.objective.id) == ({"steps": 7}, "arl")


def test_a_run_is_all_that_the_protocol_promises():
    assert isinstance(Run(), TrainingContext)


def test_a_registered_module_reaches_other_processes(package):
    registry = Registry(plugins=[])
    registry.register(package, "acme")
    assert pickle.loads(pickle.dumps(registry)).provider("generator", "brighten").package == "acme"


def test_a_registered_object_replaces_nothing_unless_it_is_told_to():
    plugin = SimpleNamespace(fpad_sensors=hookimpl(lambda: [Sensor("virtual", 250)]))
    disputed, overridden = Registry(), Registry()
    disputed.register(plugin)
    overridden.register(plugin, override=True)
    assert overridden.sensor("virtual").dpi == 250
    with pytest.raises(PluginError, match="claimed by"):
        disputed.sensor("virtual")


@pytest.mark.parametrize(
    ("plugin", "name", "message"),
    [
        (SimpleNamespace(fpad_sensors=lambda: []), None, "@hookimpl"),
        (SimpleNamespace(fpad_sensor=hookimpl(lambda: [])), None, "fpad_sensor"),
        (SimpleNamespace(fpad_sensors=hookimpl(lambda: [Sensor("x", 500)])), "fpad_sdk", "loaded already"),
    ],
)
def test_a_plugin_that_cannot_be_registered_is_refused_at_once(plugin, name, message):
    with pytest.raises(PluginError, match=message):
        Registry().register(plugin, name)
