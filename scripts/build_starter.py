"""Make the starter model: python scripts/build_starter.py MANIFEST [OUTPUT]"""

import sys
import tempfile
from pathlib import Path

import fpad_sdk
from fpad_sdk.model.file import STARTER, save_model
from fpad_sdk.model.merge import join
from fpad_sdk.simulator import write_dataset

READERS = ["biometrika-fx2000", "biometrika-hiscan-pro"]
TERMS = (
    "Trained on parts of LivDet 2011 and LivDet 2015, which the LivDet organisers (University of Cagliari, "
    "Clarkson University) collected, labelled and released for research. Rights beyond research and "
    "evaluation are not established."
)
# Keeping spoofs out comes first. The folds' networks are weaker than the last one, which turns fewer fingers away.
# Their floors are low for it too, so check a result with benchmarks/holes.py before it replaces the starter.
BUDGET = 0.1
# The default recipe, at a budget that is too long to be the default.
LONG = {"steps": 36_000, "fold_steps": 6000, "views": 24_000, "live_budget": BUDGET}
SIMULATED = {"steps": 1200, "views": 2000, "folds": 2, "live_budget": BUDGET}


def main(manifest: str, output: str | Path = STARTER) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # A network of its own, so that no simulated image teaches a real reader what is live.
        captures = write_dataset(folder / "simulated", people=24, per_person=4, seed=1)
        virtual = fpad_sdk.train(captures, folder / "virtual.fpad", sensors=["virtual"], settings=SIMULATED)
        real = fpad_sdk.train(manifest, folder / "m.fpad", sensors=READERS, settings=LONG, terms=[TERMS], progress=True)
    save_model(join([real, virtual]), output)


if __name__ == "__main__":
    main(*sys.argv[1:])
