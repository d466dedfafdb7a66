import json
import runpy
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from fpad_sdk import ModelError
from fpad_sdk.capture.read import read_capture
from fpad_sdk.fingers.simulated_touch import simulate_touch

EXAMPLES = Path(__file__).parents[2] / "examples"
IMAGES = [EXAMPLES / "simulated-live.png", EXAMPLES / "simulated-spoof.png"]
GOLDEN = EXAMPLES.parent / "tests/golden/format-1.fpad"


def example(name):
    return runpy.run_path(str(EXAMPLES / name))


@pytest.mark.parametrize("command", ["with_asyncio.py", "worker_processes.py fork", "worker_processes.py spawn"])
def test_the_recipes_give_the_engines_own_results(engine, command):
    script, *options = command.split()
    done = subprocess.run(
        [sys.executable, EXAMPLES / script, *options, "virtual", *IMAGES], capture_output=True, text=True, check=True
    )
    printed = [json.loads(line) | {"time": None} for line in done.stdout.splitlines()]
    assert printed == [engine.score(image, "virtual").to_dict() | {"time": None} for image in IMAGES]


def test_replacing_the_model_while_calls_are_in_flight(live):
    scorer = example("replace_model.py")["Scorer"]("virtual")
    before, replaced = scorer.score(live), threading.Event()

    def keep_scoring():
        results = {scorer.score(live)}
        while not replaced.is_set():
            results.add(scorer.score(live))
        return results | {scorer.score(live)}

    with ThreadPoolExecutor(3) as pool:
        callers = [pool.submit(keep_scoring) for _ in range(3)]
        try:
            with pytest.raises(ModelError):
                scorer.replace_model(IMAGES[0])
            scorer.replace_model(GOLDEN)
        finally:
            replaced.set()
    after = scorer.score(live)
    assert after.model != before.model
    assert all({after} <= caller.result() <= {before, after} for caller in callers)


def test_verification_on_real_captures(engine, real_data):
    pytest.importorskip("nbis")
    application = example("verify.py")
    verifier, outcome = application["Verifier"](engine, "biometrika-hiscan-pro"), application["Outcome"]
    folder = real_data / "LivDet2015/Testing/Hi_Scan"
    enrolled, same, *_ = sorted(folder.glob("Live/012_1_*"))
    other, fake = min(folder.glob("Live/014_1_*")), min(folder.glob("Fake/*/012_1_*"))
    blank = np.full((1000, 1000), 255, np.uint8)
    assert verifier.enrol("a", [fake]) is outcome.REJECTED
    assert verifier.enrol("a", [enrolled]) is outcome.ACCEPTED
    assert verifier.verify("a", [blank, b"damaged", same]) is outcome.ACCEPTED
    assert verifier.verify("a", [other]) is outcome.REJECTED
    assert verifier.verify("a", [fake, same]) is outcome.REJECTED
    assert verifier.verify("a", [blank, blank, blank, same]) is outcome.NO_USABLE_CAPTURE
    sensor = engine.look_up("biometrika-hiscan-pro").sensor
    genuine, attack = (simulate_touch(read_capture(path, sensor).pixels) for path in (same, fake))
    assert verifier.verify("a", [iter(genuine)]) is outcome.ACCEPTED
    assert verifier.verify("a", [attack + genuine, genuine]) is outcome.REJECTED
