"""Recipes: the default one, those that plugins bring, and users' TOML files. Reading them imports no torch."""

import json
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import cattrs

from fpad_sdk.errors import FpadError, SettingError
from fpad_sdk.recipes.schema import Recipe
from fpad_sdk.registry import Registry

__all__ = ["Recipe", "RecipeLike", "describe_recipes", "load_budget", "load_recipe", "parse_settings", "recipe_as_dict"]

RecipeLike = str | os.PathLike[str] | Recipe
_FOLDER = Path(__file__).parent
_RENAMED = {"odd_share": "degraded_share", "forged_share": "synthetic_share"}
_PLUGINS = ("extractor", "encoder", "generator", "objective")


def _exactly(value: object, kind: type[Any]) -> object:
    # A cast would turn 0.5 steps into 0, and "false" into True.
    if not (type(value) is kind or (kind is float and type(value) is int)):
        raise ValueError(f"expected {kind.__name__}, not {value!r}")
    return kind(value)


_converter = cattrs.Converter(forbid_extra_keys=True)
for _kind in (bool, int, float, str):
    _converter.register_structure_hook(_kind, _exactly)


def describe_recipes(registry: Registry | None = None) -> dict[str, str]:
    """The named recipes, each with one line on what it is."""
    registry, lines = registry or Registry(), {}
    for name in _names(registry):
        try:
            lines[name] = load_recipe(name, registry=registry).description
        except FpadError as error:  # One plugin's bad recipe must not take `fpad train --help` down.
            lines[name] = str(error)
    return lines


def load_budget(key: str, use: str, registry: Registry) -> dict[str, Any]:
    """The settings that a plugin gives its method for one use. Empty if it gives none."""
    plugin = registry.provider("budget", key)
    return dict(_read(Path(plugin.provides["budget"][key])).get(use, {})) if plugin else {}


def load_recipe(
    recipe: RecipeLike, settings: Mapping[str, Any] | None = None, registry: Registry | None = None
) -> Recipe:
    """A recipe with settings on top. Raises `SettingError` for an unknown key or a bad value.

    Args:
        registry: The plugins that may bring named recipes. By default, the installed ones.
    """
    given = (
        recipe_as_dict(recipe) if isinstance(recipe, Recipe) else _resolve(recipe, Path(), (), registry or Registry())
    )
    values = _overlaid(recipe_as_dict(Recipe()), given)
    for dotted, value in (settings or {}).items():
        for key in reversed(dotted.split(".")):
            value = {key: value}
        values = _overlaid(values, value)
    for part in _PLUGINS:
        if values[part] is False:  # TOML has no null.
            del values[part]
        elif not isinstance(values[part], Mapping | None):
            raise SettingError(f"The recipe's `{part}` has an `id` and `settings`: set {part}.id={values[part]}.")
    try:
        json.dumps(values, allow_nan=False)  # The model file will hold it.
    except (TypeError, ValueError) as error:
        raise SettingError(f"A recipe holds plain numbers, texts, lists and tables: {error}.") from error
    try:
        return _converter.structure(values, Recipe)
    except cattrs.BaseValidationError as error:
        faults = cattrs.transform_error(error, "recipe", _described)
        raise SettingError(f"The recipe is invalid: {'; '.join(faults)}. docs/training.md lists the keys.") from error


def _described(fault: BaseException, _: object) -> str:
    if isinstance(fault, cattrs.ForbiddenExtraKeysError):
        keys = (f"{key} (now {_RENAMED[key]})" if key in _RENAMED else key for key in sorted(fault.extra_fields))
        return f"unknown key {', '.join(keys)}"
    # An attrs validator adds its own workings after the message.
    return f"missing key {fault}" if isinstance(fault, KeyError) else str(fault.args[0])


def recipe_as_dict(recipe: Recipe) -> dict[str, Any]:
    """The plain values that a model file stores."""
    return dict(_converter.unstructure(recipe))


def parse_settings(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts as settings."""
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SettingError(f"'{assignment}' is not of the form KEY=VALUE, such as steps=200.")
        try:
            settings[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key.strip()] = text
    return settings


def _names(registry: Registry) -> list[str]:
    return sorted({*_own(), *registry.ids("recipe")})


def _own() -> dict[str, Path]:
    return {path.stem: path for path in _FOLDER.glob("*.toml")}


def _read(path: Path, cure: str = "") -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingError(f"Can't read the recipe {path}: {error.strerror}.{cure}") from error
    except ValueError as error:
        raise SettingError(f"The recipe {path} is not valid TOML in UTF-8: {error}") from error


def _resolve(
    recipe: str | os.PathLike[str], folder: Path, seen: tuple[Path, ...], registry: Registry
) -> dict[str, Any]:
    name = str(recipe)
    plugin = registry.provider("recipe", name)
    path = _own().get(name) or (Path(plugin.provides["recipe"][name]) if plugin else folder / recipe)
    if path.resolve() in seen:
        raise SettingError(f"The recipe {path} extends itself.")
    values = _read(path, f" Give a TOML file, or one of: {', '.join(_names(registry))}.")
    if not values:
        raise SettingError(f'The recipe {path} is empty. Start it with: extends = "default"')
    if "extends" not in values:
        return values
    return _overlaid(_resolve(str(values.pop("extends")), path.parent, (*seen, path.resolve()), registry), values)


def _overlaid(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    if "id" in under and over.get("id", under["id"]) != under["id"]:  # Another plugin has other settings.
        return dict(over)
    merged = dict(under)
    for key, value in over.items():
        nested = isinstance(value, Mapping) and isinstance(under.get(key), Mapping)
        merged[key] = _overlaid(under[key], value) if nested else value
    return merged
