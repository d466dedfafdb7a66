"""The error rates that a model file stores for a reader."""

from collections.abc import Mapping

from attrs import field, frozen


@frozen
class Rate:
    """An error rate in 0..1 with its 95% interval, from `errors` in `total` captures.

    `effective` is how many independent captures those are worth, where that is known.
    """

    value: float
    low: float
    high: float
    errors: int
    total: int
    effective: float | None = None


@frozen(kw_only=True)
class Measurement:
    """The errors that a reader made on captures that its network did not train on.

    A live capture with no decision counts as an error, and an attack with no decision as stopped. An attack that
    shows no usable finger does not count at all. A rate is None where its class had no captures. Format 1 files
    lack the fields from `materials` on.

    Attributes:
        method: How the captures were held out, and which networks scored them.
        ace: The mean of `apcer` and `bpcer`.
        apcer: The share of attacks that got in, pooled over the materials.
        bpcer: The share of live captures that did not.
        subjects: The people, or else fingers or captures, that the intervals take as independent.
        materials: The APCER of each material.
        live_fingers: The different fingers among the live captures.
        spoof_fingers: The different fingers that the spoofs copy.
        date: The day of the measurement in UTC, as 2025-01-31.
        scores: Each material's sorted scores, and under "" the live captures', with 0 for a capture that a gate
            stopped. They give the errors at another threshold when the captures are long gone.
        outdated: Whether some of it was measured before the patches moved in format 3, so that the reader no longer
            gives quite these scores.
    """

    method: str
    ace: Rate | None
    apcer: Rate | None
    bpcer: Rate | None
    subjects: int
    materials: dict[str, Rate] = field(factory=dict, hash=False)
    live_fingers: int | None = None
    spoof_fingers: int | None = None
    date: str | None = None
    scores: dict[str, tuple[float, ...]] = field(factory=dict, hash=False, repr=False)
    outdated: bool = False

    @property
    def worst_material(self) -> str | None:
        return worst_of(self.materials)


def worst_of(rates: Mapping[str, Rate]) -> str | None:
    """The material with the highest rate. Of several, the one with the least evidence."""
    return max(rates, key=lambda name: (rates[name].value, rates[name].high), default=None)
