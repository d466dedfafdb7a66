"""Whether a new reader's captures are enough to onboard it, and if not, what to collect."""

import statistics
from collections.abc import Sequence

from attrs import frozen

from fpad_sdk._support.threads import in_order
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.errors import DatasetError
from fpad_sdk.evaluation.evidence import count_fingers
from fpad_sdk.fingers.period import ridge_period
from fpad_sdk.fingers.survey import find_finger
from fpad_sdk.model.validation import MIN_FINGERS, MIN_OF_CLASS, MINIMUM
from fpad_sdk.sensor import Sensor

_MIN_PERIODS = 5
# The median distance between ridges over several adults' fingers, and the range that a true dpi can give.
_USUAL_PERIOD_MM, _PERIOD_RANGE_MM = 0.44, (0.27, 0.62)
_NAMED = 5


@frozen
class _Inspection:
    sample: Sample
    usable: bool
    period_mm: float | None


def check_captures(
    samples: Sequence[Sample], sensor: Sensor, dpi: float, *, live_only: bool
) -> tuple[list[Sample], list[str]]:
    """The captures to onboard from, and a note on each kind that was set aside.

    Raises:
        DatasetError: There are too few usable captures or fingers, or the ridges belie the reader's dpi.
    """
    notes = []
    if live_only and (spoofs := [sample for sample in samples if not sample.live]):
        notes.append(f"--live-only leaves the {len(spoofs)} spoofs unused. Without it they would validate the reader.")
        samples = [sample for sample in samples if sample.live]
    if not live_only and all(sample.live for sample in samples):
        raise DatasetError(
            f"There are no spoofs among the captures. Collect at least {MINIMUM}, or pass --live-only for a reader "
            "whose APCER is unknown and that decides only under allow_unvalidated=True."
        )
    first = {sample.digest: sample for sample in reversed(samples)}
    if copies := [sample for sample in samples if first[sample.digest] is not sample]:
        notes.append(f"{len(copies)} duplicate(s) of other captures count once: {_names(copies)}.")
    distinct = [sample for sample in samples if first[sample.digest] is sample]
    inspections = list(in_order(lambda chunk: [_inspect(sample, sensor, dpi) for sample in chunk], distinct))
    _check_dpi(inspections, sensor)
    if stopped := [one.sample for one in inspections if not one.usable]:
        notes.append(
            f"{len(stopped)} capture(s) show no finger or a poor one, and train nothing; live ones count as errors "
            f"in the estimate: {_names(stopped)}."
        )
    _check_counts([one.sample for one in inspections if one.usable], live_only, notes)
    # A blank frame among the spoofs is stopped whatever the network says, which would flatter the APCER.
    return [one.sample for one in inspections if one.usable or one.sample.live], notes


def _inspect(sample: Sample, sensor: Sensor, dpi: float) -> _Inspection:
    capture = read_capture(sample.path, sensor).near(dpi)
    finger = find_finger(capture)
    period = ridge_period(capture, finger) if sample.live else None
    return _Inspection(sample, finger.reason is None, period and period * 25.4 / capture.dpi)


def _check_dpi(inspections: Sequence[_Inspection], sensor: Sensor) -> None:
    periods = [one.period_mm for one in inspections if one.period_mm]
    if len(periods) < _MIN_PERIODS:
        return
    period = statistics.median(periods)
    if not _PERIOD_RANGE_MM[0] <= period <= _PERIOD_RANGE_MM[1]:
        raise DatasetError(
            f"At {sensor.dpi:g} dpi these ridges would lie {period:.2f} mm apart, where fingers have about "
            f"{_USUAL_PERIOD_MM} mm. The captures look like {round(sensor.dpi * period / _USUAL_PERIOD_MM, -1):g} dpi. "
            "Declare the reader's true dpi, and check that nothing resized the images."
        )


def _check_counts(usable: Sequence[Sample], live_only: bool, notes: Sequence[str]) -> None:
    live, spoofs = ([sample for sample in usable if sample.live is kind] for kind in (True, False))
    classes = {"live captures": live} if live_only else {"live captures": live, "spoofs": spoofs}
    if len(usable) < 2 * MIN_OF_CLASS or min(map(len, classes.values())) < MIN_OF_CLASS:
        wanted = "25 live captures" if live_only else f"{MINIMUM}, and better 25 of each,"
        raise DatasetError(
            " ".join(
                [
                    f"Too few captures to estimate the errors: {len(live)} live and {len(spoofs)} spoof are usable.",
                    f"Collect at least {wanted} from 5 or more people.",
                    *notes,
                ]
            )
        )
    for name, members in classes.items():
        if (fingers := count_fingers(members)) < MIN_FINGERS:
            raise DatasetError(
                f"Too few fingers: by their names, the {name} come from {fingers}, so the network would learn "
                f"those fingers and not the skin. Collect from at least {MIN_FINGERS}, and better from 10 or more."
            )


def _names(samples: Sequence[Sample]) -> str:
    more = f" and {len(samples) - _NAMED} more" if len(samples) > _NAMED else ""
    return ", ".join(str(sample.path) for sample in samples[:_NAMED]) + more
