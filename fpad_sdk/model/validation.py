"""The one rule for "validated". `train`, `onboard`, `update` and `calibrate` all hold a reader to it.

It is a floor for giving decisions at all, and no deployer's requirement.
"""

from fpad_sdk._support.text import percent
from fpad_sdk.model.measurement import Measurement

MAX_ACE = 0.15
# The limit on the BPCER, and on the APCER of each material with at least `MIN_OF_MATERIAL` captures.
MAX_RATE = 0.3
MIN_OF_MATERIAL = 5
# Users are told the minimum below. The rule asks a little less, so that a blank frame or a copy doesn't fail a try.
MIN_OF_CLASS, MIN_FINGERS = 10, 3
MINIMUM = "25 captures (13 live and 12 spoofs)"


def is_validated(measured: Measurement | None) -> bool:
    """Whether this evidence lets a reader give decisions."""
    return not objections(measured)


def objections(measured: Measurement | None) -> list[str]:
    """Each reason why this evidence does not validate a reader, as a clause such as "no spoofs tested it"."""
    return [*excess_errors(measured), *missing_evidence(measured)] if measured else ["its errors were not measured"]


def excess_errors(measured: Measurement) -> list[str]:
    """The objections that are error rates above their limits."""
    limited = [("the ACE", measured.ace, MAX_ACE), ("the BPCER", measured.bpcer, MAX_RATE)]
    limited += [
        (f"the APCER of '{name}'", rate, MAX_RATE)
        for name, rate in measured.materials.items()
        if rate.total >= MIN_OF_MATERIAL
    ]
    return [
        f"{name} is {percent(rate.value)}, above the limit of {limit:.0%}"
        for name, rate, limit in limited
        if rate and round(rate.value, 9) > limit
    ]


def working_materials(measured: Measurement) -> list[str]:
    """The materials that mostly get in, however few their captures. A validated reader may have some."""
    return [name for name, rate in measured.materials.items() if rate.value > 0.5]


def missing_evidence(measured: Measurement, *, live: bool = True) -> list[str]:
    """The objections that are too few captures or fingers."""
    classes = [("live captures", measured.bpcer, measured.live_fingers)] if live else []
    missing = []
    for name, rate, fingers in [*classes, ("spoofs", measured.apcer, measured.spoof_fingers)]:
        if rate is None:
            missing.append(f"no {name} tested it")
        elif rate.total < MIN_OF_CLASS:
            missing.append(f"too few {name} tested it ({rate.total})")
        elif fingers is not None and fingers < MIN_FINGERS:
            missing.append(f"its {name} come from too few fingers ({fingers}, where {MIN_FINGERS} are needed)")
    return missing
