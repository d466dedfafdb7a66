"""The options that declare a reader: one for each fact of a `Sensor`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, get_args

from attrs import evolve, frozen
from typer import Option

from fpad_sdk.capture.packing import Packing
from fpad_sdk.errors import ModelError, SettingError, UnknownSensorError
from fpad_sdk.model.file import load_model
from fpad_sdk.registry import Registry
from fpad_sdk.sensor import Sensor


def _size(text: str) -> dict[str, int | None]:
    width, by, height = text.lower().partition("x")
    return {"width": int(width), "height": int(height) if by else None}


# Each option's value (none for a switch), its parser and its help.
_FACTS: dict[str, tuple[str, Callable[[str], Any], str]] = {
    "dpi": ("N", float, "Declare a reader that has no plugin, with its true resolution."),
    "inverted": ("", bool, "The reader gives light ridges on a dark ground."),
    "flip_horizontal": ("", bool, "The reader mirrors left and right."),
    "flip_vertical": ("", bool, "The reader mirrors top and bottom."),
    "bits": ("N", int, "The depth of the reader's pixels, 2 to 16."),
    "size": ("WxH", _size, "The size of its frames in pixels, or W alone if their height varies."),
    "packing": ("NAME", str, f"How a raw frame holds its pixels: {', '.join(get_args(Packing))}."),
    "stride": ("N", int, "The bytes from the start of a raw frame's row to the next."),
    "header_bytes": ("N", int, "The bytes before a raw frame's first row."),
}


@frozen
class Declaration:
    """What the command line says about a reader, as keyword arguments of `Sensor`."""

    facts: Mapping[str, Any]

    def reader(self, key: str, *models: Path | None) -> str | Sensor:
        """As `sensor`, or the bare id if nothing is declared."""
        return self.sensor(key, *models) if self.facts else key

    def sensor(self, key: str, *models: Path | None) -> Sensor:
        """The reader with these facts. A plugin or one of the `models` may know it already."""
        stored: dict[str, Sensor] = {}
        for path in filter(None, reversed(models)):
            with suppress(ModelError):  # An output need not exist yet, and the command reports a bad model.
                stored |= load_model(path).sensors
        try:
            known = Registry().sensor(key, stored)
        except UnknownSensorError:
            if "dpi" not in self.facts:
                raise
            return Sensor(key, **self.facts)
        sensor = evolve(known, **self.facts)
        if differences := sensor.differences(known):
            raise SettingError(
                f"The reader '{key}' is known at {known.dpi:g} dpi, and the options disagree with its specification "
                f"({'; '.join(differences)}). Leave them out, or give this reader an id of its own."
            )
        return sensor

    def readers(self, keys: Sequence[str]) -> tuple[Sequence[str | Sensor], float | None]:
        """The `sensors` and `dpi` of a call that takes several readers. The facts go to those that have no plugin."""
        if self.facts.keys() <= {"dpi"}:
            return keys, self.facts.get("dpi")
        if not keys:
            raise SettingError("Name the reader that these options declare, with --sensor ID.")
        unknown = set(keys) - set(Registry().ids("sensor"))
        return [self.reader(key) if key in (unknown or keys) else key for key in keys], None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _declaration(given: Mapping[str, Any]) -> Declaration:
    facts: dict[str, Any] = {}
    for name, text in given.items():
        form, parse, _ = _FACTS[name]
        try:
            facts |= parse(text) if name == "size" else {name: parse(text)}
        except ValueError:
            raise SettingError(f"{_flag(name)} takes {form}, in digits, not '{text}'.") from None
    return Declaration(facts)


def _declarations(given: Mapping[str, list[str]]) -> dict[str, Declaration]:
    readers: dict[str, dict[str, str]] = {}
    for name, texts in given.items():
        form = _FACTS[name][0]
        for text in texts:
            key, _, value = text.rpartition("=") if form else (text, "", "on")
            if not key:
                raise SettingError(f"Here {_flag(name)} names its reader, as in {_flag(name)} my-reader={form}.")
            readers.setdefault(key, {})[name] = value
    return {key: _declaration(texts) for key, texts in readers.items()}


def _option(name: str, by_id: bool) -> inspect.Parameter:
    form, _, text = _FACTS[name]
    if by_id:
        kind: Any = list[str] | None
        option = Option(_flag(name), metavar=f"ID={form}" if form else "ID", help=f"{text} Repeatable.")
    else:
        kind, option = (str if form else bool) | None, Option(_flag(name), metavar=form, help=text)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])


def _with_options(command: Callable[..., None], by_id: bool) -> Callable[..., None]:
    @wraps(command)
    def call(**arguments: Any) -> None:
        given = {name: value for name in _FACTS if (value := arguments.pop(name)) is not None}
        command(**arguments, declared=_declarations(given) if by_id else _declaration(given))

    # Typer reads a command's options from its signature.
    own = [one for one in inspect.signature(command).parameters.values() if one.name != "declared"]
    vars(call)["__signature__"] = inspect.Signature([*own, *(_option(name, by_id) for name in _FACTS)])
    return call


# Decorators that fill a command's parameter `declared`: with a `Declaration`, or with one for each reader's id.
declares_reader = partial(_with_options, by_id=False)
declares_readers = partial(_with_options, by_id=True)
