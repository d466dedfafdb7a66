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
# By cross-validation, what it takes to stop about 95% of each kind of attack that training never showed.
BUDGET = 0.12
# The default recipe, at a budget that is too long to be the default. Short folds would set floors that are too
# low for the last network, so check a result with benchmarks/holes.py before it replaces the starter.
LONG = {"steps": 36_000, "fold_steps": 10_000, "views": 30_000, "live_budget": BUDGET}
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
