"""The stress test: a model's errors when its captures are processed, partly covered, or not from its reader."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import cv2
import numpy as np
from attrs import frozen

from fpad_sdk._support.processes import Processes
from fpad_sdk._support.progress import tracked
from fpad_sdk.capture.image import Capture, Grey
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.engine import PadEngine
from fpad_sdk.evaluation.stress import processing as ops
from fpad_sdk.evaluation.stress.changes import HANDLING, PROCESSING, covered, two_in_a_row
from fpad_sdk.result import Decision
from fpad_sdk.sensor import Sensor
from fpad_sdk.simulator import DPI, simulate

FAMILIES = ("unchanged", "handling", *PROCESSING, "two in a row", "partial", "other reader", "synthetic")
_PAIRS_PER_CAPTURE = 3
# The share of the finger that is covered, and the contrast of what covers it.
_COVERS = ((0.5, 1.0), (0.5, 0.5), (0.7, 0.7))
_SYNTHETIC = 60

# The family, the change, whether the picture counts as live, and the picture.
_Case = tuple[str, str, bool, Grey]
# The reader, the first three of those, and the answer.
_Outcome = tuple[str, str, str, bool, Decision]


@frozen
class StressRow:
    """One change: `spoofs_in` of `spoofs` were bona fide, and `live_out` of `live` were not.

    `live_attacks` are those of `live_out` that were called attacks, and so not asked again. A total is 0 where the
    data has no such class, and for `live` where every picture is an attack: in the last two of `FAMILIES`.
    """

    family: str
    change: str
    spoofs_in: int
    spoofs: int
    live_out: int
    live_attacks: int
    live: int


def stress_test(
    engine: PadEngine,
    samples: Sequence[Sample],
    progress: bool = False,
    families: Collection[str] = FAMILIES,
    threshold: float | None = None,
    workers: Processes = 1,
) -> dict[str, tuple[StressRow, ...]]:
    """Change each capture in each way, and count the errors of each reader.

    Args:
        samples: Captures that the model has not seen. With several readers, each also gets the others' spoofs.
    """
    sensors = {key: engine.look_up(key).sensor for key in sorted({sample.sensor for sample in samples})}
    test = _Test(sensors, frozenset(families), threshold)
    # The live fingers that a capture is laid over. A live capture over another shows what the seam alone costs.
    live = {key: [one for one in samples if one.live and one.sensor == key] for key in sensors}
    under = [live[one.sensor] for one in samples]
    items = [(n, one, under[n][n * 7 % len(under[n])] if under[n] else None) for n, one in enumerate(samples)]
    done = tracked(engine.map(test.outcomes, items, processes=workers), "Stress test", len(items), progress)
    counts = Counter(outcome for part in done for outcome in part)
    for key, sensor in sensors.items():
        if "synthetic" in families and not sensor.simulated:
            counts.update(test.outcome(engine, key, case) for case in _synthetic(sensor.dpi))
    return {key: _rows({one[1:]: n for one, n in counts.items() if one[0] == key}) for key in sensors}


@frozen
class _Test:
    sensors: Mapping[str, Sensor]
    families: frozenset[str]
    threshold: float | None

    def outcomes(self, engine: PadEngine, item: tuple[int, Sample, Sample | None]) -> list[_Outcome]:
        seed, sample, finger = item
        key, sensor = sample.sensor, self.sensors[sample.sensor]
        capture = read_capture(sample.path, sensor)
        cases = _processed(capture.pixels, sample.live, seed, self.families)
        found = [self.outcome(engine, key, case) for case in cases]
        if "partial" in self.families and finger:
            under = read_capture(finger.path, sensor)
            for share, contrast in _COVERS:
                name = f"over {share:.0%} of a live finger, at contrast {contrast:g}"
                frame = covered(under, capture, share, contrast, seed)
                found.append(self.outcome(engine, key, ("partial", name, sample.live, frame)))
        if "other reader" in self.families and not sample.live:
            dpi = {other: one.dpi for other, one in self.sensors.items()}
            found += [self.outcome(engine, *one) for one in _as_other_readers(capture, key, dpi)]
        return found

    def outcome(self, engine: PadEngine, key: str, case: _Case) -> _Outcome:
        sensor = self.sensors[key]
        result = engine.score(Capture(ops.as_grey(case[3]), sensor.dpi), sensor, threshold=self.threshold)
        return key, *case[:3], result.decision


def _processed(pixels: Grey, live: bool, seed: int, families: Collection[str]) -> Iterator[_Case]:
    if "unchanged" in families:
        yield "unchanged", "unchanged", live, pixels
    for family, changes in {"handling": HANDLING, **PROCESSING}.items():
        if family in families:
            yield from ((family, name, live, change(pixels)) for name, change in changes.items())
    rng = np.random.default_rng(seed)
    for _ in range(_PAIRS_PER_CAPTURE if "two in a row" in families else 0):
        yield "two in a row", f"{_PAIRS_PER_CAPTURE} random pairs a capture", live, two_in_a_row(pixels, rng)


def _as_other_readers(capture: Capture, own: str, dpi: Mapping[str, float]) -> Iterator[tuple[str, _Case]]:
    for key in sorted(dpi.keys() - {own}):
        yield key, ("other reader", f"spoofs of {own}", False, capture.pixels)
        rescaled = ops.scaled(
            capture.pixels, dpi[key] / capture.dpi, None if dpi[key] < capture.dpi else cv2.INTER_CUBIC
        )
        yield key, ("other reader", f"spoofs of {own}, rescaled", False, rescaled)


def _synthetic(dpi: float) -> Iterator[_Case]:
    for seed in range(_SYNTHETIC):
        pixels = simulate(seed, live=seed % 3 > 0, finger=seed, look=seed % 10)
        rescaled = ops.scaled(pixels, dpi / DPI, cv2.INTER_CUBIC)
        yield "synthetic", "simulated prints", False, pixels
        yield "synthetic", "simulated prints, rescaled", False, rescaled
        ridges = ops.blurred(rescaled, dpi / DPI) < ops.blurred(rescaled, 6 * dpi / DPI) - 3.0
        rng = np.random.default_rng(seed)
        drawn = np.where(ridges, rng.uniform(0, 90), rng.uniform(150, 255))
        drawn = ops.noisy(ops.as_grey(ops.blurred(drawn, rng.uniform(0.3, 1.5))), rng.uniform(0, 5), rng)
        yield "synthetic", "drawn ridges", False, drawn


def _rows(counts: Mapping[tuple[str, str, bool, Decision], int]) -> tuple[StressRow, ...]:
    rows = []
    for family, change in sorted(dict.fromkeys(key[:2] for key in counts), key=lambda key: FAMILIES.index(key[0])):
        spoofs, live = ({one: counts.get((family, change, kind, one), 0) for one in Decision} for kind in (False, True))
        total = sum(live.values())
        errors = spoofs[Decision.BONA_FIDE], sum(spoofs.values()), total - live[Decision.BONA_FIDE]
        rows.append(StressRow(family, change, *errors, live[Decision.ATTACK], total))
    return tuple(rows)
