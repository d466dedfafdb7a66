"""Does the default method stop what it never trained on? `python benchmarks/left_out.py MANIFEST`

It trains without some kinds of degradation and of imitated cast, and tests on those kinds in the test split.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import fpad_sdk
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.datasets.splits import select
from fpad_sdk.evaluation.stress.runner import stress_test
from fpad_sdk.training.data.casts import CASTS, imitate

DEGRADATIONS = ["median", "bilateral", "morphology", "erosion", "resampling", "equalising"]
KINDS_OF_CAST = ["filled", "stencil", "bubbled", "printed"]


def main(data):
    settings = {"leave_out": DEGRADATIONS + KINDS_OF_CAST, "cross_validate": False, "steps": 6000, "views": 6000}
    with tempfile.TemporaryDirectory() as folder:
        fpad_sdk.train(data, Path(folder, "m.fpad"), settings=settings)
        engine = fpad_sdk.PadEngine(Path(folder, "m.fpad"), allow_unvalidated=True)
    test, rng = select(load_dataset(data), "test"), np.random.default_rng(0)
    for key, rows in stress_test(engine, test, families=["unchanged", *DEGRADATIONS]).items():
        for row in rows:
            print(f"{key} {row.family} {row.change}: {row.spoofs_in} of {row.spoofs} in, {row.live_out} live out")
        sensor = engine.look_up(key).sensor
        live = [read_capture(one.path, sensor) for one in test if one.live and one.sensor == key][::4]
        for kind in KINDS_OF_CAST:
            casts = [imitate(one, kind, rng, CASTS.keys() - set(KINDS_OF_CAST)) for one in live]
            print(f"{key} cast {kind}: {sum(one.is_live for one in engine.score_batch(casts, key))} of {len(live)} in")


if __name__ == "__main__":
    main(*sys.argv[1:])
