"""How the commands describe a reader and the errors that were measured for it."""

from collections.abc import Iterator

from fpad_sdk._support.text import percent
from fpad_sdk.cli.output import say
from fpad_sdk.model.measurement import Measurement, Rate
from fpad_sdk.model.schema import Pipeline, SensorProfile
from fpad_sdk.model.validation import objections, working_materials
from fpad_sdk.scoring.catalogue import Entry

_SIMULATED = "simulated, so its figures say nothing about real fingers"


def caveats(entry: Entry, allow_unvalidated: bool) -> Iterator[str]:
    """What to know before trusting this reader's results."""
    name = entry.sensor.id
    if entry.sensor.simulated:
        yield f"Note: the reader '{name}' is {_SIMULATED}."
    if not entry.reader.validated:
        cause = "is not onboarded in this model"
        if entry.onboarded:
            cause = f"is not validated ({_why_unvalidated(entry.reader)})"
        effect = "its decisions may be no better than chance" if allow_unvalidated else "it gets no decisions"
        yield (
            f"Warning: the reader '{name}' {cause}, so {effect}. With live and spoof captures from it, run: "
            f"fpad onboard DATA --sensor {name} -o site.fpad"
        )


def _why_unvalidated(profile: SensorProfile) -> str:
    if profile.measured is None or profile.measured.apcer is None:
        return "it was onboarded without spoofs"
    return "; ".join(objections(profile.measured)) or "its errors were too high on the captures that last tested it"


def say_reader(profile: SensorProfile) -> None:
    """Print a reader's settings, whether it is validated and has the live-skin gate, and its stored errors."""
    sensor, measured = profile.sensor, profile.measured
    say(
        f"Reader {sensor.id}" + (f" ({_SIMULATED})" if sensor.simulated else ""),
        f"  {sensor.dpi:g} dpi, threshold {profile.threshold:.4g}, "
        f"output {profile.output} of pipeline {profile.pipeline}",
    )
    if not profile.validated:
        say(f"  Not validated: {_why_unvalidated(profile)}. It decides only with --allow-unvalidated.")
    elif measured and (doubts := objections(measured)):
        say(f"  Warning: it gives decisions, but its stored evidence would not validate it: {'; '.join(doubts)}.")
    for name in working_materials(measured) if measured else ():
        say(f"  Warning: most spoofs of '{name}' got in. Teach it that material with `fpad update`.")
    if not profile.knows_live_skin:
        say(
            "  It lacks the live-skin gate, so a spoof unlike those of its training is likely to get in. Onboard it "
            f"again, from this release's starter model: fpad onboard DATA --sensor {sensor.id} -o new.fpad"
        )
    say(*_evidence(measured) if measured else ["  Its errors were not measured."])


def _evidence(measured: Measurement) -> Iterator[str]:
    when = f" on {measured.date}" if measured.date else " (date not recorded)"
    yield f"  Measured{when}: {measured.method}" + (f" (subjects: {measured.subjects})" if measured.subjects else "")
    if measured.outdated:
        yield (
            "  This evidence was measured before the patches moved in model format 3, so the errors may differ now. "
            "Measure them again with `fpad evaluate`."
        )
    yield _rate_line("ACE", measured.ace, "captures wrong")
    pooled = "" if len(measured.materials) == 1 else " (pooled over the materials)"
    yield _rate_line("APCER", measured.apcer, "attacks let in") + pooled
    yield _rate_line("BPCER", measured.bpcer, "bona fide captures turned away")
    if worst := measured.worst_material:
        yield f"  Worst material: {worst}"
        yield _rate_line("APCER", measured.materials[worst], "attacks let in")
        counts = (f"{name} ({rate.errors} of {rate.total} let in)" for name, rate in measured.materials.items())
        yield f"  Materials: {', '.join(counts)}"
    elif measured.apcer:
        yield "  Materials: not recorded"


def _rate_line(name: str, rate: Rate | None, counted: str) -> str:
    if rate is None:
        return f"    {name:<5}  not measured"
    interval = f"95% interval {percent(rate.low)} to {percent(rate.high)}"
    return f"    {name:<5}  {percent(rate.value):>6}  ({interval}; {rate.errors} of {rate.total} {counted})"


def say_terms(pipeline: Pipeline) -> None:
    """Print the terms of use that a network carries."""
    say(*(f"  Terms: {terms}" for terms in pipeline.provenance.terms or ["none stated"]))
