"""`fpad calibrate`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import fpad_sdk
from fpad_sdk._support.text import percent
from fpad_sdk.cli import options
from fpad_sdk.cli.output import say, say_table
from fpad_sdk.cli.readers import say_reader
from fpad_sdk.model.measurement import Measurement, Rate

if TYPE_CHECKING:
    from fpad_sdk.evaluation.calibrate import ThresholdChange


def calibrate(
    data: options.Data,
    output: options.OutputUnlessDry = None,
    model: options.Model = None,
    sensors: options.Sensors = None,
    bpcer: Annotated[
        str | None, Option(metavar="RATE", help="The share of live captures to turn away at most: 0.01 or 1%.")
    ] = None,
    apcer: Annotated[
        str | None, Option(metavar="RATE", help="The share of attacks to let in at most: 0.01 or 1%.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the errors before and after, and write nothing.")] = False,
    workers: options.Workers = None,
) -> None:
    """Set readers' thresholds from the training split of DATA.

    A threshold goes down only on evidence from spoofs. Captures that the model trained on are refused, and so is a
    rate that there are too few captures or people to show.
    """
    arguments, changed = options.given(locals(), workers=workers or "all", progress=True), []

    def say_change(change: ThresholdChange) -> None:
        changed.append(change.after)
        say(
            f"{change.after.sensor.id}: threshold {change.before.threshold:.4g} before, "
            f"{change.after.threshold:.4g} after. Errors on these captures:"
        )
        say_errors_before_and_after(change.errors_before, change.errors_after)

    arguments |= {"model": model, "output": output}
    fpad_sdk.calibrate(**arguments, on_change=say_change)
    for profile in changed:
        say_reader(profile)
    say("Dry run: nothing was written." if dry_run else f"Wrote {output}")


def say_errors_before_and_after(before: Measurement, after: Measurement) -> None:
    """Print a table of each class's errors on the same captures."""
    rows = [("live turned away", before.bpcer, after.bpcer)]
    rows += [(f"{name} let in", before.materials.get(name), rate) for name, rate in after.materials.items()]
    if not after.materials:
        rows.append(("spoofs let in", None, None))
    say_table(("", "before", "after"), [(name, _cell(old), _cell(new)) for name, old, new in rows], indent="  ")
    say("")


def _cell(rate: Rate | None) -> str:
    return f"{percent(rate.value)} ({rate.errors} of {rate.total})" if rate else "no captures"
