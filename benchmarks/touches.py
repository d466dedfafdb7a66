"""Build touches from the real captures, and print how they fare beside the stills that they were built from.

python benchmarks/touches.py [DATA] [--model FILE] [--split test] [--every N]

These are not real streams: `simulate_touch` gives each still a growing area, rising contrast, a shift and noise.
A swap joins a live touch and a spoof's in either order, and counts the spoofs whose still is scored and kept out.
"""

import argparse
import os
from collections import defaultdict
from pathlib import Path
from time import thread_time

import cv2
import numpy as np

from fpad_sdk import PadEngine
from fpad_sdk.capture.read import read_capture
from fpad_sdk.cli.output import say_table
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.evaluation.stress import processing
from fpad_sdk.fingers.simulated_touch import simulate_touch


def streamed(frames):
    """As a driver gives them: each in the same buffer."""
    buffer = np.empty_like(frames[0])
    for frame in frames:
        buffer[:] = frame
        yield buffer


def cost(call, *arguments):
    start = thread_time()
    call(*arguments)
    return thread_time() - start


def measure(engine, sensor, samples):
    found, live = defaultdict(list), []
    shift = 3 * sensor.dpi / 500

    def note(case, frames):
        found[case].append(engine.score_touch(frames, sensor).is_live)

    for seed, sample in enumerate(sorted(samples, key=lambda sample: not sample.live)):
        kind, still = "live" if sample.live else "spoof", read_capture(sample.path, sensor).pixels
        result, touch = engine.score(still, sensor), simulate_touch(still, seed=seed, shift=shift)
        found[f"{kind} stills"].append(result.is_live)
        note(f"{kind} touches of 30 frames", touch)
        note(f"{kind} touches of 100 frames", simulate_touch(still, 100, seed=seed, shift=shift))
        if sample.live and result.is_live:
            live.append(still)
            one = min(cost(engine.score, still, sensor) for _ in range(3))
            found["scores' time for 30 frames in a list"].append(cost(engine.score_touch, touch, sensor) / one)
            taken = cost(engine.score_touch, streamed(touch), sensor) - cost(list, streamed(touch))
            found["scores' time for 30 frames in one buffer"].append(taken / one)
        elif not sample.live and not result.is_live and result.score is not None:
            other, order = simulate_touch(live[seed % len(live)], seed=seed, shift=shift), 1 if seed % 2 else -1
            light = simulate_touch(processing.as_grey(processing.faded(still, 0.6)), seed=seed, shift=shift)
            note("swaps with a lift", (other + touch)[::order])
            note("swaps without a lift", (other[:15] + touch[15:])[::order])
            note("swaps without a lift, the spoof at 0.6 of its contrast", (other[:15] + light[15:])[::order])
    for case, values in found.items():
        figure = f"{np.median(values):.1f}" if "time" in case else f"{sum(values)} pass ({np.mean(values):.1%})"
        yield sensor.id, case, len(values), figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=os.environ.get("FPAD_DATA"))
    parser.add_argument("--model", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--every", type=int, default=1, help="Take every Nth capture.")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    engine, readers = PadEngine(options.model), defaultdict(list)
    for sample in load_dataset(options.data):
        if sample.split == options.split:
            readers[sample.sensor].append(sample)
    rows = [
        row
        for key, own in readers.items()
        for row in measure(engine, engine.look_up(key).sensor, own[:: options.every])
    ]
    say_table(("reader", "case", "count", "figure"), rows)


if __name__ == "__main__":
    main()
