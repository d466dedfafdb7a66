"""The list of commands, and how each way of failing ends."""

import io
import os
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any, NamedTuple, cast

import typer
from typer.core import TyperGroup

from fpad_sdk.cli.output import FAILED, WRONG_CALL, say, warn
from fpad_sdk.errors import DatasetError, FpadError, ImageError

_BROKEN_PIPE = 141  # What a shell reports for a process that SIGPIPE ended.


class _Command(NamedTuple):
    module: str
    function: str
    summary: str  # Here, so that `fpad --help` imports no command.
    own_class: str | None = None


_COMMANDS = {
    "score": _Command("score", "score", "Tell whether captures come from live fingers."),
    "serve": _Command("serve", "serve", "Score captures over HTTP."),
    "monitor": _Command("monitor", "monitor", "Report rates and drift from audit logs."),
    "onboard": _Command("learning", "onboard", "Teach a model a new reader."),
    "update": _Command("update", "update", "Teach a reader to stop a new material."),
    "train": _Command("learning", "train", "Train a model.", "ListsRecipes"),
    "evaluate": _Command("measuring", "evaluate", "Measure a model's errors."),
    "calibrate": _Command("calibrate", "calibrate", "Set readers' thresholds."),
    "info": _Command("models", "info", "Show a model's readers, errors, origin and terms."),
    "merge": _Command("models", "merge", "Join model files."),
    "sensors": _Command("plugins", "sensors", "List the readers."),
    "plugins": _Command("plugins", "plugins", "List the plugins."),
    "new-plugin": _Command("plugins", "new_plugin", "Write a package for a new reader."),
    "doctor": _Command("doctor", "doctor", "Explain what is missing or broken."),
    "compile": _Command("compile", "compile_plans", "Build a model's GPU engines ahead of time."),
    "export": _Command("export", "export", "Write one ONNX file for a host without Python."),
    "build-c": _Command("build_c", "build_c", "Build the C library."),
    "livdet": _Command("livdet", "livdet", "Behave as a LivDet competition executable."),
    "experiment": _Command("experiment", "experiment", "Train and test the models of a protocol.", "ListsPresets"),
}
# Without rich's markup, help starts faster and keeps its square brackets.
_PLAIN: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None}


class _LazyCommands(Mapping[str, Any]):
    """Imports a command when it is asked for, so that none slows another's start."""

    def __getitem__(self, name: str) -> Any:
        command = _COMMANDS[name]
        members = vars(import_module(f"fpad_sdk.cli.{command.module}"))
        single = typer.Typer(**_PLAIN)
        single.command(name, cls=members[command.own_class] if command.own_class else None)(members[command.function])
        return typer.main.get_command(single)

    def __iter__(self) -> Iterator[str]:
        return iter(_COMMANDS)

    def __len__(self) -> int:
        return len(_COMMANDS)


class _Commands(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = cast(Any, _LazyCommands())

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, command.summary) for name, command in _COMMANDS.items()])

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except FpadError as error:
            warn(*f"Error: {error}".split("\n"))
            raise typer.Exit(FAILED if isinstance(error, DatasetError | ImageError) else WRONG_CALL) from error
        except BrokenPipeError as error:
            # Python flushes once more at exit, and would complain of the same pipe.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(_BROKEN_PIPE) from error
        except OSError as error:
            warn(f"Error: {error}")
            raise typer.Exit(FAILED) from error


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    **_PLAIN,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"fpad-sdk {version('fpad-sdk')}")
        raise typer.Exit


@app.callback()
def _fpad(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Tell live fingers from spoofs. Start with: fpad score IMAGE --sensor ID"""


def main() -> None:
    """Run the command that `sys.argv` names."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name that the terminal can't show must not end the run.
    app(prog_name="fpad")
