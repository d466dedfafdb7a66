"""What `fpad onboard --dry-run` prints."""

from collections import Counter
from typing import TYPE_CHECKING

from typer import Exit

from fpad_sdk._support.text import percent
from fpad_sdk.cli.output import FAILED, say, say_table
from fpad_sdk.datasets.sample import Sample

if TYPE_CHECKING:
    from fpad_sdk.training.data.intake import Inventory

_NOT_NAMED = "(not named)"


def say_inventory(found: Inventory) -> None:
    """Print the captures by person, finger and material, and what follows. Exit as onboarding would on a refusal."""
    kinds = sorted({_kind(sample) for sample in found.usable})
    columns = {kind: Counter(_finger(one) for one in found.usable if _kind(one) == kind) for kind in kinds}
    if found.forecast:
        columns["in error"] = Counter(map(_finger, found.wrong))
    fingers = sorted({finger for column in columns.values() for finger in column})
    rows = [(*finger, *(column[finger] for column in columns.values())) for finger in fingers]
    say(f"Usable captures: {len(found.usable)}")
    totals = ("all", "", *(column.total() for column in columns.values()))
    say_table(("person", "finger", *columns), [*rows, totals], indent="  ")
    say("", *(f"Note: {note}" for note in found.notes))
    if forecast := found.forecast:
        rates = {"live captures turned away": forecast.bpcer, "spoofs let in": forecast.apcer}
        told = (f"{rate.errors} of {rate.total} {what} ({percent(rate.value)})" for what, rate in rates.items() if rate)
        say(f"A quick forecast, with no fine-tuning: {' and '.join(told)}.")
    say(*(f"Would be refused: {refusal}" for refusal in found.refusals))
    say("Collect next:" if found.advice else "There is nothing more to collect.", *(f"  {one}" for one in found.advice))
    say("Nothing was written." + " Onboarding can start, and its own estimate decides." * (not found.refusals))
    if found.refusals:
        raise Exit(FAILED)


def _finger(sample: Sample) -> tuple[str, str]:
    return sample.subject or _NOT_NAMED, sample.finger or _NOT_NAMED


def _kind(sample: Sample) -> str:
    return "live" if sample.live else f"spoof/{sample.material or 'unknown'}"
