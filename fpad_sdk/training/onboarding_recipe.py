"""The recipe that onboarding trains with."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve

from fpad_sdk.datasets.sample import Sample
from fpad_sdk.datasets.splits import fold_unit
from fpad_sdk.errors import SettingError
from fpad_sdk.model.schema import Pipeline
from fpad_sdk.recipes import Recipe, load_budget, load_recipe
from fpad_sdk.registry import Registry


def onboarding_tables() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("onboarding.toml").read_text(encoding="utf-8"))


def onboarding_recipe(
    parent: Pipeline | Recipe,
    samples: Sequence[Sample],
    options: Sequence[str],
    adapter: str | None,
    settings: Mapping[str, Any] | None,
    registry: Registry | None = None,
) -> Recipe:
    """The default recipe with onboarding's changes, and the plugins' own budgets.

    Args:
        parent: The base, or the recipe that trains it. It fixes the extractor, the encoder and the highest dpi.
    """
    tables, registry = onboarding_tables(), registry or Registry()
    changes = {key: value for name in ("always", *options) for key, value in tables.get(name, {}).items()}
    plugins = {"generator": adapter, "objective": next((name for name in options if name not in tables), None)}
    for kind, key in plugins.items():
        if key:
            changes[kind] = {"id": key, "settings": load_budget(key, "onboard", registry)}
    # More captures repay more training, up to half as much again from 200 captures on.
    growth = min(max(len(samples) / 50, 1) ** 0.3, 1.5)
    changes |= {key: round(changes[key] * growth) for key in ("steps", "views")}
    # Holding people apart is worth one fold less.
    most = changes["folds"]
    changes["folds"] = next((count for count in (most, most - 1) if fold_unit(samples, count) == "subject"), most)
    fixed: dict[str, Any] = {"dpi": parent.dpi, "extractor": parent.extractor, "encoder": parent.encoder}
    recipe = evolve(load_recipe("default", changes, registry), description="Onboarding", **fixed)
    recipe = load_recipe(recipe, settings)
    if changed := [key for key, value in fixed.items() if getattr(recipe, key) != value]:
        raise SettingError(f"The base model fixes the {changed[0]}. To change it, use `fpad train`.")
    return recipe
