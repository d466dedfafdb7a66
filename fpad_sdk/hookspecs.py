"""The hooks that a plugin may implement, in a module named by an entry point of the group `fpad_sdk`.

Hooks hand over light factories, so listing plugins imports nothing heavy: see `lazy`.
"""

# mypy: disable-error-code=empty-body

import os
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pluggy

from fpad_sdk.interfaces import Backend, Encoder, Generator, Objective, PatchExtractor, Sensor

GROUP = "fpad_sdk"
hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


def lazy(target: str) -> Callable[..., Any]:
    """A factory that imports its target when it is first called.

    Args:
        target: The real factory, as `"package.module:name"`.
    """

    def factory(*args: Any, **settings: Any) -> Any:
        return pkgutil.resolve_name(target)(*args, **settings)

    factory.__module__ = target.partition(":")[0]
    return factory


@hookspec
def fpad_sensors() -> Iterable[Sensor]:
    """The readers that this plugin declares."""


@hookspec
def fpad_models() -> Iterable[str | os.PathLike[str]]:
    """Paths of `.fpad` files. A plain `PadEngine()` uses them for the readers of the same package alone."""


@hookspec
def fpad_extractors() -> Mapping[str, Callable[..., PatchExtractor]]:
    """Patch extractor factories by id."""


@hookspec
def fpad_encoders() -> Mapping[str, Callable[..., Encoder]]:
    """Encoder factories by id."""


@hookspec
def fpad_backends() -> Mapping[str, Callable[..., Backend]]:
    """Back end factories by id."""


@hookspec
def fpad_generators() -> Mapping[str, Callable[..., Generator]]:
    """Generator factories by id."""


@hookspec
def fpad_objectives() -> Mapping[str, Callable[..., Objective]]:
    """Objective factories by id."""


@hookspec
def fpad_recipes() -> Mapping[str, str | os.PathLike[str]]:
    """Paths of recipes' TOML files, by the name that `--recipe` and `extends` take."""


@hookspec
def fpad_budgets() -> Mapping[str, str | os.PathLike[str]]:
    """Paths of TOML files, by the id of the generator, objective or recipe whose settings they hold.

    The table `[onboard]` applies in `fpad onboard`, and one named for an experiment's preset in that preset.
    """
