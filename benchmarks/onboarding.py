"""Onboarding's errors: `python benchmarks/onboarding.py FOLDER BASES [LIVE+SPOOF ...]`, or `... FOLDER unit [MODEL]`

FOLDER has the manifest, unseen/fx2000-2013 and FVC2002/DB2_B. Each reader is onboarded from a base that trained on the
other alone. The bases are kept in BASES, and trained if they are missing. `unit` onboards DB2, another FX2000.
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fpad_sdk
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.datasets.sample import Sample

FX, HISCAN = "biometrika-fx2000", "biometrika-hiscan-pro"
BASE = {"steps": 5000, "views": 5000, "cross_validate": False, "folds": 10}
DRAWS = 3


def let_in(given, tests, **options):
    """The share of each of `tests` that the onboarded model lets in, and the CPU time. None after a refusal."""
    with tempfile.TemporaryDirectory() as scratch:
        output, start = Path(scratch, "m.fpad"), time.process_time()
        try:
            done = fpad_sdk.onboard(given, output, live_only=all(one.live for one in given), **options)
        except fpad_sdk.DatasetError as error:
            print(f"  refused: {error}")
            return None
        seconds, engine = time.process_time() - start, fpad_sdk.PadEngine(output, allow_unvalidated=True)
    results = {key: engine.score_batch([one.path for one in own], options["sensor"]) for key, own in tests.items()}
    shares = {key: np.mean([result.is_live for result in own]) for key, own in results.items()}
    stored = done.reader.measured.ace or done.reader.measured.bpcer
    told = ", ".join(f"{key} {share:.0%}" for key, share in shares.items())
    print(f"  let in: {told}; estimate {stored.value:.0%} (to {stored.high:.0%}); {seconds:.0f} s of CPU", flush=True)
    return shares


def across_readers(folder, bases, sizes):
    for size in sizes:
        counts, aces = dict(zip((True, False), map(int, size.split("+")), strict=True)), []
        for source, target in ((HISCAN, FX), (FX, HISCAN)):
            if not (base := bases / f"{source}.fpad").exists():
                fpad_sdk.train(folder / "manifest.csv", base, sensors=[source], settings=BASE)
            samples = load_dataset(folder / "manifest.csv", [target])
            train, test = (
                {live: [one for one in samples if (one.split, one.live) == (split, live)] for live in counts}
                for split in ("train", "test")
            )
            tests = {"live": test[True], "spoofs": test[False]}
            tests |= {"glue": load_dataset(folder / "unseen/fx2000-2013", [FX])} if target == FX else {}
            print(f"{size} to {target}")
            for draw in range(DRAWS):
                given = [one for live in counts for one in random.Random(draw).sample(train[live], counts[live])]
                shares = let_in(given, tests, sensor=target, model=base, seed=draw)
                aces.append((1 - shares["live"] + shares["spoofs"]) / 2 if shares else 0.5)
        print(f"{size}: ACE {np.mean(aces):.1%} ({np.mean(aces[:DRAWS]):.1%} / {np.mean(aces[DRAWS:]):.1%})")


def another_unit(folder, model=None):
    paths = sorted(folder.glob("FVC2002/DB2_B/*.png"))
    unit = [Sample(path=path, sensor="unit", live=True, finger=path.stem.partition("_")[0]) for path in paths]
    spoofs = [one for one in load_dataset(folder / "manifest.csv", [FX]) if one.split == "test" and not one.live]
    for draw in range(DRAWS):
        apart = random.Random(draw).sample(sorted({one.finger for one in unit}), 3)
        given = [one for one in unit if one.finger not in apart][:25]
        tests = {"other fingers": [one for one in unit if one.finger in apart], "the first unit's spoofs": spoofs}
        let_in(given, tests, sensor="unit", dpi=569, model=model, seed=draw)


if __name__ == "__main__":
    data, which, *rest = sys.argv[1:]
    if which == "unit":
        another_unit(Path(data), *rest)
    else:
        across_readers(Path(data), Path(which), rest or ["13+12", "25+25", "100+100", "25+0"])
