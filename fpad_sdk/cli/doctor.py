"""`fpad doctor`."""

from typing import Annotated

import typer

from fpad_sdk.cli import options
from fpad_sdk.cli.diagnosis import Status, diagnose
from fpad_sdk.cli.output import FAILED, say


def doctor(
    model: options.Model = None,
    backends: Annotated[
        list[str] | None,
        typer.Option("--backend", metavar="ID", help="Check this back end alone, and require it. Repeatable."),
    ] = None,
) -> None:
    """Explain what is missing or broken.

    Each back end gets the known-answer check, and one whole score is timed on this CPU. The exit status is 1 if
    something is broken; a warning, or an optional part that is absent, doesn't count.
    """
    problems = 0
    for finding in diagnose(model, backends or ()):
        problems += finding.status is Status.PROBLEM
        say(f"{finding.status:<7}  {finding.subject}: {finding.text}")
    say("", f"Problems found: {problems}." if problems else "No problem found.")
    if problems:
        raise typer.Exit(FAILED)
