"""Where onboarding starts from, and the recipe that it trains with."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve

from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.datasets.splits import fold_unit
from fpad_sdk.errors import SettingError
from fpad_sdk.model.merge import base_model
from fpad_sdk.model.schema import Model, Pipeline, SensorProfile
from fpad_sdk.network import load_network
from fpad_sdk.recipes import Recipe, load_budget, load_recipe
from fpad_sdk.registry import Registry
from fpad_sdk.scoring.preparation import extractor_of, prepare
from fpad_sdk.sensor import Sensor
from fpad_sdk.training.gates.kinds import DISTANCE
from fpad_sdk.training.gates.operating_point import HeldOut
from fpad_sdk.training.loop import predict

# Every base knows this resolution. Two others are alike within this factor.
_USUAL_DPI, _ALIKE = 500, 1.2
# Another unit's typical capture may lie this far below the floor of its reader's distance gate.
_UNIT_MARGIN = 0.8
_COMPARED = 12
_USUAL_CAPTURES, _MOST_GROWTH = 50, 4


def nearest_reader(
    model: Model, sensor: Sensor, samples: Sequence[Sample], registry: Registry
) -> tuple[Pipeline, SensorProfile] | None:
    """The validated reader of which these captures seem to show another unit, and its pipeline.

    It has the same resolution, and its live captures lie near these. A network that trained on them does not count.
    """
    live, digests, found = [one for one in samples if one.live], {one.digest for one in samples}, []
    base = base_model(model)
    candidates = [(base.pipeline(base.base), one) for one in base.readers if one.pipeline == base.base]
    # An earlier onboarding under this very id is being replaced, and is no start for its successor.
    others = [one for one in model.readers if one.pipeline != model.base and one.sensor.id != sensor.id]
    for pipeline, profile in (*candidates, *((model.pipeline(one.pipeline), one) for one in others)):
        gate = next((gate for gate in profile.gates if gate.role == DISTANCE.role), None)
        alike = (profile.sensor.dpi, profile.sensor.simulated) == (sensor.dpi, sensor.simulated)
        if not (gate and alike and profile.validated and digests.isdisjoint(pipeline.provenance.captures)):
            continue
        network, extractor, values = load_network(pipeline, registry), extractor_of(pipeline, registry), []
        for sample in live[:: len(live) // _COMPARED + 1]:
            prepared = prepare(read_capture(sample.path, sensor), pipeline.dpi, extractor, sensor=sensor)
            if len(prepared.patches.pixels):
                one = HeldOut(sample, 0, predict(network, prepared.patches.pixels), prepared)
                values.append(one.pooled(pipeline.outputs.index(gate.output), gate.pooling, gate.width))
        if values and (nearness := float(np.median(values)) - gate.floor) > -_UNIT_MARGIN:
            found.append((nearness, pipeline, profile))
    return max(found, key=lambda one: one[0])[1:] if found else None


def working_dpi(highest: float, sensor: Sensor, known: Iterable[Sensor]) -> float:
    """The base's `highest` resolution if it has trained on a reader about as fine as this one, and else the usual one.

    At a resolution that it has never seen, what the base knows of spoofs is of no use.
    """
    familiar = any(1 / _ALIKE <= one.dpi / sensor.dpi <= _ALIKE for one in known)
    return highest if familiar else min(highest, _USUAL_DPI)


def onboarding_recipe(
    parent: Pipeline | Recipe,
    samples: Sequence[Sample],
    settings: Mapping[str, Any] | None = None,
    registry: Registry | None = None,
    *,
    dpi: float | None = None,
    long: bool = False,
    generator: str | None = None,
    objective: str | None = None,
) -> Recipe:
    """The default recipe with onboarding's changes, and the plugins' own budgets.

    `parent` is the base, or the recipe that trains it. It fixes the extractor, the encoder and the highest dpi.
    """
    tables = tomllib.loads(Path(__file__).with_name("onboarding.toml").read_text(encoding="utf-8"))
    registry, live_only = registry or Registry(), all(sample.live for sample in samples)
    changes = tables["always"] | (tables["long"] if long else {}) | (tables["live-only"] if live_only else {})
    for kind, key in (("generator", generator), ("objective", objective)):
        if key:
            changes[kind] = {"id": key, "settings": load_budget(key, "onboard", registry)}
    growth = min(max(len(samples) / _USUAL_CAPTURES, 1), _MOST_GROWTH)
    changes["views"] = round(changes["views"] * growth**0.5)
    for key in ("steps", "fold_steps"):
        # Without spoofs, fine-tuning gains nothing over heads that are fitted to the base's features as they are.
        changes[key] = round(changes[key] * (growth**0.3 if long else 0 if live_only else growth**0.7))
    # Holding people apart is worth one fold less.
    most = changes["folds"]
    changes["folds"] = next((count for count in (most, most - 1) if fold_unit(samples, count) == "subject"), most)
    fixed: dict[str, Any] = {"extractor": parent.extractor, "encoder": parent.encoder}
    recipe = evolve(load_recipe("default", changes, registry), description="Onboarding", dpi=dpi or parent.dpi, **fixed)
    recipe = load_recipe(recipe, settings)
    changed = [key for key, value in fixed.items() if getattr(recipe, key) != value]
    if changed := changed + ["dpi"] * (recipe.dpi not in (dpi, parent.dpi)):
        raise SettingError(f"The base model fixes the {changed[0]}. To change it, use `fpad train`.")
    return recipe
