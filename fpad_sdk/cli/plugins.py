"""`fpad sensors`, `fpad plugins` and `fpad new-plugin`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from fpad_sdk._support.extras import pip_command
from fpad_sdk.cli import options
from fpad_sdk.cli.declaration import Declaration, declares_reader
from fpad_sdk.cli.doctor import plugin_problems
from fpad_sdk.cli.output import say, say_table, warn
from fpad_sdk.errors import FpadError
from fpad_sdk.registry import Registry
from fpad_sdk.scaffold import write_plugin
from fpad_sdk.scoring.catalogue import ModelFile, look_up


def sensors(model: options.Model = None) -> None:
    """List the readers, and whether the model is onboarded for each."""
    file, registry = ModelFile.read(model), Registry()
    rows = []
    for key in sorted({*registry.ids("sensor"), *file.model.sensors}):
        try:
            entry = look_up(key, file, registry, vendor_models=model is None)
        except FpadError as error:
            rows.append([key, "-", "-", "-", "error", "-", str(error)])
            continue
        sensor, provider = entry.sensor, registry.provider("sensor", key)
        size = f"{sensor.width or '?'} x {sensor.height or '?'}" if sensor.width or sensor.height else "-"
        technology = "simulated" if sensor.simulated else sensor.technology or "-"
        onboarded = "no" if not entry.onboarded else "yes" if entry.reader.validated else "live only"
        onboarded += "" if entry.file is file else ", own model"
        package = provider.package if provider else "the model"
        rows.append([key, f"{sensor.dpi:g}", size, technology, onboarded, package, sensor.name])
    say_table(["id", "dpi", "size", "technology", "onboarded", "from", "name"], rows)
    say("", "Being listed doesn't mean that a reader was tested. Only an onboarded one gets decisions.")
    for plugin in registry.plugins:
        if plugin.error:
            warn(f"Warning: the plugin '{plugin.name}' of '{plugin.package}' failed to load. Run `fpad doctor`.")


def plugins() -> None:
    """List the plugins, their packages and what each provides."""
    registry = Registry()
    for plugin in registry.plugins:
        say(f"{plugin.name} from {plugin.package} {plugin.version}" + (": failed to load" if plugin.error else ""))
        for kind, provided in plugin.provides.items():
            if provided:
                say(f"  {kind}s: {', '.join(sorted(provided))}")
        for path in plugin.models:
            say(f"  model: {path}")
    for problem in plugin_problems(registry):
        say(f"Problem: {problem.text}")


@declares_reader
def new_plugin(
    name: Annotated[Path, typer.Argument(metavar="NAME", help="The reader's id, which is also the folder to make.")],
    declared: Declaration,
) -> None:
    """Write an installable package for a new reader, with its tests. Its resolution is 500 dpi by default."""
    facts = {"dpi": 500, **declared.facts}
    module = write_plugin(name, **facts)
    folder = shlex.quote(str(name.absolute()))
    say(
        f"Wrote a plugin for the reader '{name.name}' at {facts['dpi']:g} dpi. Check its facts in {module}, then run:",
        "  " + pip_command(f"install -e {folder} pytest"),
        f"  {shlex.quote(sys.executable)} -m pytest {folder}",
    )
