"""`fpad experiment`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option
from typer.core import TyperCommand

import fpad_sdk
from fpad_sdk.cli import options
from fpad_sdk.cli.declaration import Declaration, declares_readers
from fpad_sdk.cli.output import FAILED, say, say_table, warn
from fpad_sdk.errors import SettingError
from fpad_sdk.experiments.presets import PRESETS
from fpad_sdk.recipes import parse_settings


class ListsPresets(TyperCommand):
    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Presets"):
            formatter.write_dl([(name, preset.description) for name, preset in PRESETS.items()])


def _many(flag: str, metavar: str, text: str) -> Any:
    return Option(flag, metavar=metavar, help=f"{text} Repeatable.")


@declares_readers
def experiment(
    preset: Annotated[str, Argument(metavar="PRESET", help="The protocol: see below.")],
    data: Annotated[list[Path], Argument(metavar="DATA", help=options.DATA_HELP)],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where results and models are kept.")],
    declared: dict[str, Declaration],
    sensors: options.Sensors = None,
    sources: Annotated[list[str] | None, _many("--source", "ID", "Use this reader as the source.")] = None,
    targets: Annotated[list[str] | None, _many("--target", "ID", "Use this reader as the target.")] = None,
    domains: Annotated[Path | None, Option(metavar="DATA", help="More readers, whose labels are not used.")] = None,
    unseen: Annotated[list[str] | None, _many("--unseen", "ID=DATA", "A reader's spoofs to report on.")] = None,
    methods: Annotated[list[str] | None, _many("--method", "M", "Run this method, or recipe, alone.")] = None,
    captures: Annotated[list[str] | None, _many("--captures", "LIVE+SPOOF", "A draw's size, as in 25+25.")] = None,
    settings: Annotated[
        list[str] | None, _many("--set", "[PART.]KEY=VALUE", "Change a budget or a setting, as in umg.steps=500.")
    ] = None,
    draws: Annotated[int | None, Option(min=1, metavar="N", help="How many draws of the target's captures.")] = None,
    folds: Annotated[int, Option(min=2, metavar="K", help="The folds of cross-validation.")] = 5,
    validate: Annotated[bool, Option("--validate", help="Also cross-validate inside the training split.")] = False,
    stress: Annotated[int | None, Option(min=0, metavar="N", help="Stress-test N captures of each class.")] = None,
    families: Annotated[list[str] | None, _many("--family", "NAME", "Run this family of the stress test.")] = None,
    seed: options.Seed = 0,
    jobs: Annotated[int, Option(min=1, metavar="N", help="Run this many tasks at once, on one thread each.")] = 1,
    sheets: Annotated[bool, Option("--sheets", help="Keep pictures of the generators' work: real prints.")] = False,
    saved_only: Annotated[bool, Option("--saved-only", help="Train nothing: report the tasks that ended.")] = False,
) -> None:
    """Train and test the models of a protocol, and report its tables.

    An interrupted experiment goes on where it was when the same command is given again.
    """
    arguments = options.given(locals(), declared=None, settings=parse_settings(settings or []))
    spoofs: dict[str, list[Path]] = {}
    for reader, _, path in (text.partition("=") for text in unseen or []):
        if not path:
            raise SettingError("--unseen names its reader, as in --unseen my-reader=spoofs.")
        spoofs.setdefault(reader, []).append(Path(path))
    arguments |= {"unseen": spoofs, "dpi": {key: one.sensor(key) for key, one in declared.items()}}
    done = fpad_sdk.experiment(**arguments, progress=True, announce=say)
    for table in done.tables:
        say("", table.title)
        say_table(table.columns, table.rows, "  ")
        say(*filter(None, [table.caption]))
    say("", *(f"Note: {note}" for note in done.notes), f"Wrote {done.json}", f"Wrote {done.report}")
    if done.failures:
        warn(*(f"No result for {name}: {why}" for name, why in done.failures.items()))
        raise Exit(FAILED)
