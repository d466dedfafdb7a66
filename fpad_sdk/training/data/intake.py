"""What onboarding finds in a reader's captures before it trains: what it uses, refuses and still wants."""

import statistics
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from attrs import frozen

from fpad_sdk._support.threads import in_order
from fpad_sdk.capture.image import Capture
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.names import person_named
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.evaluation.evidence import count_fingers
from fpad_sdk.evaluation.trials import UNKNOWN_MATERIAL
from fpad_sdk.fingers.period import ridge_period
from fpad_sdk.fingers.survey import Finger, find_finger
from fpad_sdk.interfaces import PatchExtractor
from fpad_sdk.model.measurement import Measurement
from fpad_sdk.model.validation import MIN_FINGERS, MIN_OF_CLASS, MIN_OF_MATERIAL, MINIMUM
from fpad_sdk.scoring.preparation import prepare
from fpad_sdk.sensor import Sensor

# A fact about the reader is the median over at least this many captures, and is measured on at most that many.
_FEWEST_MEASURED, _MOST_MEASURED = 5, 16
# The median distance between ridges over several adults' fingers, and the range that a true dpi can give.
_USUAL_PERIOD_MM, _PERIOD_RANGE_MM = 0.44, (0.27, 0.62)
# The bare platen's grey level, from 0 for the print's darkest to 1 for its lightest. Below this it is a dark ground.
_DARK_GROUND = 0.4
_GOOD_OF_CLASS, _GOOD_PEOPLE, _GOOD_FINGERS = 25, 5, 10
_NAMED = 5


@frozen
class Inventory:
    """What `onboard` finds before it trains, and what a dry run returns.

    Attributes:
        usable: The captures that show a usable finger, one of each image.
        poor: The live captures that show none. They train nothing, and count as errors.
        refusals: Each reason why onboarding would be refused. Empty if it can go ahead.
        advice: What to collect next, which may be worth doing even without a refusal.
        notes: What was set aside, and where the training would start.
        forecast: The held-out errors of heads that are fitted to the base's features as they are. Fine-tuning mostly
            does better. None after a refusal, or if the base trained on these captures.
        wrong: The captures that the forecast gets wrong.
    """

    usable: tuple[Sample, ...]
    poor: tuple[Sample, ...]
    refusals: tuple[str, ...]
    advice: tuple[str, ...]
    notes: tuple[str, ...]
    forecast: Measurement | None = None
    wrong: tuple[Sample, ...] = ()


def take_inventory(
    samples: Sequence[Sample], sensor: Sensor, dpi: float, extractor: PatchExtractor, *, live_only: bool
) -> Inventory:
    """Look at one reader's verified captures as a network that works at `dpi` would get them."""
    notes = []
    if live_only and (spoofs := [sample for sample in samples if not sample.live]):
        notes.append(f"--live-only leaves the {len(spoofs)} spoofs unused. Without it they would validate the reader.")
        samples = [sample for sample in samples if sample.live]
    first = {sample.digest: sample for sample in reversed(samples)}
    if copies := [sample for sample in samples if first[sample.digest] is not sample]:
        notes.append(f"{len(copies)} duplicate(s) of other captures count once: {names_of(copies)}.")
    distinct = [sample for sample in samples if first[sample.digest] is sample]
    # Spoofs are measured only where live captures are too few: a cast may have shrunk.
    witnesses = [sample for sample in distinct if sample.live]
    witnesses = witnesses if len(witnesses) >= _FEWEST_MEASURED else distinct
    measured = set(witnesses[:: len(witnesses) // (_MOST_MEASURED + 1) + 1])

    def inspect(sample: Sample) -> tuple[bool, float | None, float | None]:
        capture = read_capture(sample.path, sensor)
        shows = prepare(capture, dpi, extractor, sensor=sensor).reason is None
        if sample not in measured:
            return shows, None, None
        finger = find_finger(capture := capture.near(dpi), sensor)
        period = ridge_period(capture, finger)
        return shows, period and period * 25.4 / capture.dpi, _ground_level(capture, finger)

    found = list(in_order(lambda chunk: [inspect(sample) for sample in chunk], distinct))
    usable = [sample for sample, (shows, _, _) in zip(distinct, found, strict=True) if shows]
    stopped = [sample for sample, (shows, _, _) in zip(distinct, found, strict=True) if not shows]
    if stopped:
        notes.append(
            f"{len(stopped)} capture(s) show no finger or a poor one, and train nothing; live ones count as errors "
            f"in the estimate: {names_of(stopped)}."
        )
    period, ground = (_median([one[column] for one in found]) for column in (1, 2))
    refusals = (*_wrong_facts(sensor, period, ground), *_shortages(usable, live_only))
    # A blank frame among the spoofs is stopped whatever the network says, which would flatter the APCER.
    poor = tuple(sample for sample in stopped if sample.live)
    return Inventory(tuple(usable), poor, refusals, tuple(_advice(usable, live_only)), tuple(notes))


def names_of(samples: Sequence[Sample]) -> str:
    more = f" and {len(samples) - _NAMED} more" if len(samples) > _NAMED else ""
    return ", ".join(str(sample.path) for sample in samples[:_NAMED]) + more


def _median(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if len(known) >= _FEWEST_MEASURED else None


def _ground_level(capture: Capture, finger: Finger) -> float | None:
    """Where the platen around the print lies between its ridges and valleys. None if the print fills the frame."""
    mask, square = finger.mask.view(np.uint8), np.ones((3, 3), np.uint8)
    # Only the cells near the print count, since some readers draw a black border around the platen.
    around = cv2.dilate(mask, square, iterations=3) - cv2.dilate(mask, square)
    if not mask.any() or around.sum() < mask.sum() / 10:
        return None
    height, width = (
        min(round(cells * finger.cell), side) for cells, side in zip(mask.shape, capture.pixels.shape, strict=True)
    )
    inside, outside = (
        capture.pixels[:height, :width][cv2.resize(cells, (width, height), interpolation=cv2.INTER_NEAREST) > 0]
        for cells in (mask, around)
    )
    dark, light = np.quantile(inside, [0.05, 0.95])
    return float((np.median(outside) - dark) / max(light - dark, 1))


def _wrong_facts(sensor: Sensor, period_mm: float | None, ground: float | None) -> Iterator[str]:
    if period_mm and not _PERIOD_RANGE_MM[0] <= period_mm <= _PERIOD_RANGE_MM[1]:
        yield (
            f"At {sensor.dpi:g} dpi these ridges would lie {period_mm:.2f} mm apart, where fingers have about "
            f"{_USUAL_PERIOD_MM} mm. The captures look like {round(sensor.dpi * period_mm / _USUAL_PERIOD_MM, -1):g} "
            "dpi. Declare the reader's true dpi, and check that nothing resized the images."
        )
    if ground is not None and ground < _DARK_GROUND:
        yield (
            "The reader is declared as inverted, but these captures have dark ridges on a light ground. Declare it "
            "without --inverted, under an id of its own if this one is known as inverted."
            if sensor.inverted
            else "These captures have light ridges on a dark ground. Declare that polarity with --inverted, or with "
            "`Sensor(..., inverted=True)` in Python, under an id of its own if this one is known without it."
        )


def _classes(usable: Sequence[Sample], live_only: bool) -> dict[str, list[Sample]]:
    live, spoofs = ([sample for sample in usable if sample.live is kind] for kind in (True, False))
    return {"live captures": live} if live_only else {"live captures": live, "spoofs": spoofs}


def _shortages(usable: Sequence[Sample], live_only: bool) -> Iterator[str]:
    classes = _classes(usable, live_only)
    if not live_only and not classes["spoofs"]:
        yield (
            f"There are no spoofs among the usable captures. Collect at least {MINIMUM}, or pass --live-only for a "
            "reader whose APCER is unknown and that decides only under allow_unvalidated=True."
        )
    elif len(usable) < 2 * MIN_OF_CLASS or min(map(len, classes.values())) < MIN_OF_CLASS:
        counts = " and ".join(f"{len(members)} {name}" for name, members in classes.items())
        wanted = "25 live captures" if live_only else f"{MINIMUM}, and better 25 of each,"
        yield (
            f"Too few captures to estimate the errors: {counts} are usable. Collect at least {wanted} from "
            f"{_GOOD_PEOPLE} or more people."
        )
    for name, members in classes.items():
        if 0 < (fingers := count_fingers(members)) < MIN_FINGERS:
            yield (
                f"Too few fingers: by their names, the {name} come from {fingers}, so the network would learn "
                f"those fingers and not the skin. Collect from at least {MIN_FINGERS}, and better from "
                f"{_GOOD_FINGERS} or more."
            )


def _advice(usable: Sequence[Sample], live_only: bool) -> Iterator[str]:
    if unnamed := sum(not sample.subject for sample in usable):
        yield f"The person of {unnamed} capture(s): file them as live/<person>/ and spoof/<material>/<person>/."
    for name, members in _classes(usable, live_only).items():
        people = {person_named(sample.subject) for sample in members}
        if (more := _GOOD_OF_CLASS - len(members)) > 0:
            yield f"{name.capitalize()}: {more} more, to have {_GOOD_OF_CLASS}."
        if (more := _GOOD_PEOPLE - len(people)) > 0 and not unnamed:
            yield f"{name.capitalize()} of {more} more {'person' if more == 1 else 'people'}, to have {_GOOD_PEOPLE}."
        if (more := _GOOD_FINGERS - count_fingers(members)) > 0:
            yield f"{name.capitalize()} of {more} more finger(s), to have {_GOOD_FINGERS}."
    for material in sorted({sample.material for sample in usable if not sample.live} - {"", UNKNOWN_MATERIAL}):
        casts = [sample for sample in usable if sample.material == material and not sample.live]
        if (more := MIN_OF_MATERIAL - len(casts)) > 0:
            yield f"{more} more spoof(s) of {material}, to have the {MIN_OF_MATERIAL} that give it a rate of its own."
        if len(people := {person_named(sample.subject) for sample in casts}) == 1 and "" not in people:
            yield f"Spoofs of {material} that copy a second person."
