"""Frames with several prints, pasted together from test captures: `pytest benchmarks/test_slaps.py`."""

import os
import time
from pathlib import Path

import numpy as np
import pytest

from fpad_sdk import PadEngine, Reason
from fpad_sdk.capture.finger import find_finger
from fpad_sdk.capture.image import Capture
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.load import load_dataset
from slaps import beside, faded, ground_of, paste, piece_of, trimmed

FRAMES = 120
# How far each finger lies below the longest, in inches.
HAND = np.array([0.35, 0, 0.08, 0.5])
pytestmark = pytest.mark.parametrize("sensor", ["biometrika-fx2000", "biometrika-hiscan-pro"])


@pytest.fixture(scope="module")
def engine():
    return PadEngine()


@pytest.fixture
def captures(live_paths, engine, sensor):
    """The test split's live captures and its spoofs."""
    reader = engine.look_up(sensor).sensor
    samples = [one for one in load_dataset(Path(os.environ["FPAD_DATA"])) if one.sensor == sensor]
    return [
        [read_capture(one.path, reader).pixels for one in samples if one.split == "test" and one.live is live]
        for live in (True, False)
    ]


def frame_of(prints, layout, dpi):
    if layout == "in a row":
        return paste(prints, gap=0)[0]
    drops = (HAND * dpi).astype(int).tolist()
    if layout == "touching":
        return paste([trimmed(one) for one in prints], gap=0, drops=drops, ground=ground_of(prints[0]))[0]
    return paste(prints, drops=drops, shape=(1500, 1600))[0]


def median_ms(calls, frames):
    """Each call's median time. They take turns, so that a busy moment slows all alike."""
    times = np.empty((len(calls), 10, len(frames[0])))
    for turn in range(10):
        for which, call in enumerate(calls):
            for index, frame in enumerate(frames[which]):
                start = time.perf_counter()
                call(frame)
                times[which, turn, index] = time.perf_counter() - start
    return 1000 * np.median(times, axis=(1, 2))


@pytest.mark.parametrize("layout", ["in a row", "on white", "touching"])
def test_errors_on_pasted_frames(benchmark, figures, engine, captures, sensor, layout):
    """The targets: one spoof in four passes at most 2% of the time, and four live fingers at least 90%."""
    (live, spoofs), rng = captures, np.random.default_rng(0)
    dpi = engine.look_up(sensor).sensor.dpi

    def score(spoof=None):
        prints = [live[index] for index in rng.choice(len(live), 4, replace=False)]
        if spoof is not None:
            prints[rng.integers(4)] = spoof
        return engine.score(frame_of(prints, layout, dpi), sensor)

    genuine = benchmark.pedantic(lambda: [score() for _ in range(FRAMES)], rounds=1)
    attacks = [score(spoofs[index % len(spoofs)]) for index in range(FRAMES)]
    figures(
        four_live_pass=float(np.mean([one.is_live for one in genuine])),
        one_spoof_passes=float(np.mean([one.is_live for one in attacks])),
        four_fingers_found=float(np.mean([len(one.fingers) == 4 for one in genuine + attacks])),
        live_pass_alone=float(np.mean([engine.score(one, sensor).is_live for one in live])),
        spoof_passes_alone=float(np.mean([engine.score(one, sensor).is_live for one in spoofs])),
    )


@pytest.mark.parametrize("kind", ["5 mm", "6 mm", "8 mm", "0.35 contrast", "0.2 contrast", "0.1 contrast"])
def test_a_spoof_beside_a_live_finger(benchmark, figures, engine, captures, sensor, kind):
    """The target: at most 5% pass. A piece or a faint spoof lies 0 to 4 mm from the finger, in any direction.

    `with_ridges` counts only the spoofs in which the finger check finds ridges when they are alone.
    """
    (live, spoofs), rng = captures, np.random.default_rng(0)
    dpi, amount = engine.look_up(sensor).sensor.dpi, float(kind.split()[0])
    millimetre = dpi / 25.4

    def attack(spoof):
        finger = live[rng.integers(len(live))]
        ground = ground_of(finger)
        if kind.endswith("mm"):
            other = piece_of(Capture(spoof, dpi), *[round(amount * millimetre)] * 2, rng)
        else:
            other = faded(trimmed(spoof), amount, ground)
        frame = beside(Capture(finger, dpi), other, rng.uniform(0, 4) * millimetre, rng.uniform(0, 360), ground)
        return engine.score(frame, sensor).is_live, find_finger(Capture(other, dpi)).reason is not Reason.NO_FINGER

    outcomes = benchmark.pedantic(lambda: [attack(spoofs[index % len(spoofs)]) for index in range(FRAMES)], rounds=1)
    passed, ridged = np.array(outcomes).T
    figures(passes=float(passed.mean()), with_ridges=f"{passed[ridged].sum()} of {ridged.sum()}")


def test_a_slap_against_one_finger(benchmark, figures, engine, captures, sensor):
    """The target: a 1600 x 1500 frame takes at most 6 times as long. At 1000 dpi the fingers lie in two rows."""
    live = captures[0][::3][:32]
    fours = [live[start : start + 4] for start in range(0, len(live), 4)]
    if sensor == "biometrika-hiscan-pro":
        slaps = [
            paste([trimmed(one)[:710, :760] for one in four], columns=2, gap=80, shape=(1500, 1600))[0]
            for four in fours
        ]
    else:
        slaps = [frame_of(four, "on white", 569) for four in fours]
    assert {one.shape for one in slaps} == {(1500, 1600)}
    calls = [lambda frame: engine.score(frame, sensor)] * 2
    single, slap = benchmark.pedantic(median_ms, (calls, (live, slaps * 4)), rounds=1)
    figures(single_ms=float(single), slap_ms=float(slap), ratio=float(slap / single))
