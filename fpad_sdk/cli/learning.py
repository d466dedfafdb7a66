"""`fpad train` and `fpad onboard`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

import fpad_sdk
from fpad_sdk.cli import options
from fpad_sdk.cli.declaration import Declaration, declares_reader
from fpad_sdk.cli.inventory import say_inventory
from fpad_sdk.cli.output import say, warn
from fpad_sdk.cli.readers import say_reader, say_terms
from fpad_sdk.recipes import describe_recipes, parse_settings


class ListsRecipes(TyperCommand):
    """Reads the recipes only when help is asked for."""

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Recipes"):
            formatter.write_dl(list(describe_recipes().items()))


@declares_reader
def train(
    data: Annotated[list[Path], Argument(metavar="DATA", help=options.DATA_HELP)],
    output: options.Output,
    declared: Declaration,
    sensors: options.Sensors = None,
    recipe: Annotated[str, Option(metavar="NAME_OR_TOML", help="The method: see below.")] = "default",
    settings: options.Settings = None,
    seed: options.Seed = 0,
    target: Annotated[str | None, Option(metavar="ID", help="The reader that a generator adapts to.")] = None,
    domains: Annotated[
        Path | None, Option(metavar="DATA", help="More captures, which feed only generators and adversaries.")
    ] = None,
    terms: options.Terms = None,
    sheets: options.Sheets = None,
) -> None:
    """Train a model on the training split of DATA.

    The output's other readers are kept. An interrupted run resumes when the same command is given again.
    """
    arguments = options.given(locals(), declared=None, settings=parse_settings(settings or []), progress=True)
    arguments["sensors"], arguments["dpi"] = declared.readers(sensors or ())
    with _resumable():
        model = fpad_sdk.train(**arguments)
    if _is_main_process():
        for profile in model.readers:
            if profile.pipeline == model.base:
                say_reader(profile)
            else:
                say(f"Kept the reader {profile.sensor.id}, with its own network and that network's terms.")
        say(f"Wrote {output}")


@declares_reader
def onboard(
    data: options.Data,
    sensor: options.Sensor,
    declared: Declaration,
    output: options.OutputUnlessDry = None,
    model: options.StartingModel = None,
    seed: options.Seed = 0,
    live_only: Annotated[
        bool, Option("--live-only", help="Do with 25 live captures. The reader decides only with --allow-unvalidated.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Write nothing. Say within seconds what was found, and what to collect next.")
    ] = False,
    source: Annotated[
        Path | None, Option(metavar="DATA", help="Other readers' captures, for --adapter and --arl.")
    ] = None,
    adapter: Annotated[
        str | None, Option(metavar="umg|stargan", help="The generator that gives --source this reader's look.")
    ] = None,
    arl: Annotated[bool, Option("--arl", help="Train the features to hide which reader a patch came from.")] = False,
    settings: options.Settings = None,
    terms: options.Terms = None,
    report: options.Report = None,
    pictures: options.Pictures = False,
    sheets: options.Sheets = None,
) -> None:
    """Teach a model a new reader from at least 25 of its captures: 13 live and 12 spoofs.

    No other reader's scores change. If the estimated error is too high, no model is written.
    """
    arguments = options.given(locals(), declared=None, settings=parse_settings(settings or []), progress=True)
    arguments["sensor"] = declared.reader(sensor, model, output)
    with _resumable():
        done: Any = fpad_sdk.onboard(**arguments)
    if dry_run:
        say_inventory(done)
    elif _is_main_process():
        say(*done.verdict.lines(), "")
        say_reader(done.reader)
        say_terms(done.model.pipeline(done.reader.pipeline))
        say(*(f"Note: {note}" for note in done.notes), *(f"Wrote {path}" for path in (output, report) if path))


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        warn("", "Interrupted. Give the same command again to resume from the last checkpoint.")
        raise


def _is_main_process() -> bool:
    """Under torchrun every process gets the result, and one is enough to print it."""
    return os.environ.get("RANK", "0") == "0"
