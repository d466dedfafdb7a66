"""The starter beside LBP + SVM and the first paper's CNN, trained on the same split and under the same stress test.

python benchmarks/peers.py MANIFEST [starter|lbp|cnn ...]
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import fpad_sdk
from fpad_sdk import Decision, PadEngine
from fpad_sdk.capture.finger import find_finger
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.datasets.splits import select
from fpad_sdk.evaluation.stress.runner import FAMILIES, stress_test

# The CNN takes a fifth of a second for each of about 50 changes to a capture.
STRESS_EVERY = 6
CNN = {"steps": 400, "batch": 32}
_AROUND = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))
# A pattern with at most two changes around the circle counts by its ones, and all others share a bin.
_BINS = [n.bit_count() if (n ^ (n >> 1 | n << 7 & 255)).bit_count() <= 2 else 9 for n in range(256)]


class LbpSvm:
    """Uniform, rotation-invariant patterns of eight neighbours at three distances, and an SVM for each reader."""

    def __init__(self, training):
        self.look_up, self._svms = PadEngine().look_up, {}
        for key in {one.sensor for one in training}:
            own, sensor = [one for one in training if one.sensor == key], self.look_up(key).sensor
            found = [(patterns(read_capture(one.path, sensor)), one.live) for one in own]
            svm = make_pipeline(StandardScaler(), SVC(C=10, class_weight="balanced"))
            self._svms[key] = svm.fit(*zip(*(pair for pair in found if pair[0] is not None), strict=True))

    def score(self, capture, sensor, **_):
        if (features := patterns(capture)) is None:
            return SimpleNamespace(decision=Decision.NO_DECISION)
        live = self._svms[sensor.id].predict([features])[0]
        return SimpleNamespace(decision=Decision.BONA_FIDE if live else Decision.ATTACK)

    def map(self, work, items, **_):
        return (work(self, item) for item in items)


def patterns(capture):
    """The histograms of the box around the finger, or None where the SDK's finger check stops the capture."""
    finger = find_finger(capture)
    if finger.reason:
        return None
    x, y, width, height = (round(n * finger.cell) for n in cv2.boundingRect(finger.mask.view(np.uint8)))
    pixels, histograms = capture.pixels[y : y + height, x : x + width], []
    for reach in (1, 2, 3):
        codes = np.zeros_like(pixels)
        for step in _AROUND:
            codes = codes << 1 | (np.roll(pixels, np.multiply(step, reach), (0, 1)) >= pixels)
        histograms.append(np.bincount(_BINS, np.bincount(codes.ravel(), minlength=256)) / codes.size)
    return np.concatenate(histograms)


def cnn(training):
    with tempfile.TemporaryDirectory() as folder:
        fpad_sdk.train(training, Path(folder, "cnn.fpad"), recipe="spoof-buster", settings=CNN)
        return PadEngine(Path(folder, "cnn.fpad"), allow_unvalidated=True)


PEERS = {"starter": lambda _: PadEngine(), "lbp": LbpSvm, "cnn": cnn}


def main(data, *names):
    training, test = (select(load_dataset(data), split) for split in ("train", "test"))
    spoofs = [one for one in test if not one.live][::STRESS_EVERY]
    under = list({one.sensor: one for one in test if one.live}.values())
    for name in names or PEERS:
        engine = PEERS[name](training)
        for key, (row,) in stress_test(engine, test, families=["unchanged"]).items():
            print(f"{name} {key}: {row.spoofs_in} of {row.spoofs} spoofs in, {row.live_out} of {row.live} live out")
        for key, rows in stress_test(engine, spoofs + under, families=FAMILIES[1:]).items():
            counts = defaultdict(lambda: np.zeros(2, int))
            for row in rows:
                counts[row.family if row.family in ("handling", *FAMILIES[-3:]) else "processed"] += (
                    row.spoofs_in,
                    row.spoofs,
                )
            print(
                f"{name} {key} let in:",
                "; ".join(f"{family} {a} of {b}" for family, (a, b) in counts.items()),
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
