"""Settings by part, so that one experiment can give each of its networks and plugins its own budget."""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import frozen

from fpad_sdk.errors import SettingError
from fpad_sdk.experiments.presets import PRESETS, Preset
from fpad_sdk.recipes import Recipe, RecipeLike, load_budget, load_recipe
from fpad_sdk.registry import Registry

_NETWORKS = {part for preset in PRESETS.values() for part in preset.networks}


@frozen
class Budgets:
    """`given` are PART.KEY, or a bare KEY for every network. They beat the budgets of the preset called `name`."""

    given: Mapping[str, Any]
    name: str
    preset: Preset
    registry: Registry

    def __attrs_post_init__(self) -> None:
        parts = [*self.preset.networks, *(self.plugins if "classifier" in self.preset.networks else ())]
        for key in self.given:
            part, dot, _ = key.partition(".")
            if part in (*_NETWORKS, *self.plugins) and not (dot and part in parts):
                raise SettingError(f"`{key}` sets nothing in this preset. Write PART.KEY, for: {', '.join(parts)}.")

    @property
    def plugins(self) -> list[str]:
        return [*self.registry.ids("generator"), *self.registry.ids("objective")]

    def of(self, network: str, generator: str | None = None, objective: str | None = None) -> dict[str, Any]:
        """Recipe settings for one network, and for the plugins that it trains with."""
        found = self._budget(network)
        for kind, key in (("generator", generator), ("objective", objective)):
            own = self._budget(key) | _under(self.given, key) if key else {}
            found |= {f"{kind}.settings.{name}": value for name, value in own.items()}
        parts = (*_NETWORKS, *self.plugins)
        bare = {key: value for key, value in self.given.items() if key.partition(".")[0] not in parts}
        return found | bare | _under(self.given, network)

    def recipe(self, recipe: RecipeLike, network: str = "classifier") -> Recipe:
        plain = load_recipe(recipe, registry=self.registry)
        plugins = (part.id if part else None for part in (plain.generator, plain.objective))
        return load_recipe(plain, self.of(network, *plugins))

    def _budget(self, part: str) -> dict[str, Any]:
        small = load_budget(part, "onboard", self.registry) if self.preset.small_budget else {}
        return small | load_budget(part, self.name, self.registry) | _under(self.preset.settings, part)


def picked(what: str, asked: Sequence[str], known: Sequence[str]) -> Sequence[str]:
    """What was asked for, or else all that is known."""
    if unknown := [one for one in asked if one not in known]:
        raise SettingError(f"There is no {what} '{unknown[0]}' here. Use one of: {', '.join(known)}.")
    return asked or known


def _under(settings: Mapping[str, Any], part: str) -> dict[str, Any]:
    return {key.removeprefix(f"{part}."): value for key, value in settings.items() if key.startswith(f"{part}.")}
