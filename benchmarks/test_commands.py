"""Each command on a small input and on one ten times as large: `pytest benchmarks/test_commands.py`.

The inputs are the FX2000's test captures, shifted so that no two are the same image. They measure time, not accuracy.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

from fpad_sdk import PadEngine
from fpad_sdk._support.threads import core_count
from fpad_sdk.datasets.load import load_dataset

SENSOR = "biometrika-fx2000"
FPAD = [sys.executable, "-m", "fpad_sdk"]
# What follows `fpad`, and the small input's size.
ON_ALL_CORES = {
    "score": (f"score in -s {SENSOR} --format jsonl", 1000),
    "livdet": (f"livdet {SENSOR} list.txt out.txt", 300),
    "evaluate": (f"evaluate in -s {SENSOR} --json out.json --report out.html", 300),
    "stress": (f"evaluate in -s {SENSOR} --stress", 10),
    "calibrate": (f"calibrate in -s {SENSOR} --bpcer 20% --dry-run", 300),
}
LEARNING = {
    "onboard": (f"onboard in -s {SENSOR} -o out.fpad", 50),
    "update": (f"update in -s {SENSOR} -o out.fpad", 50),
    "train": (f"train in -s {SENSOR} -o out.fpad --set steps=500 --set cross_validate=false", 50),
}
WITHOUT_DATA = ["--version", "info", "sensors", "plugins", "doctor", "new-plugin acme-x1 --dpi 500", "build-c -o out"]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_captures(count, spoofs=None):
    """Half are live. Each of the data's fingers stands for a person."""
    test = [one for one in load_dataset(os.environ["FPAD_DATA"], [SENSOR]) if one.split == "test"]
    spoofs, paths = spoofs or [one for one in test if not one.live], []
    for label, samples in (("live", [one for one in test if one.live]), ("spoof/cast", spoofs)):
        order = np.random.default_rng(0).permutation(len(samples))
        for number, index in enumerate(islice(cycle(order), count // 2)):
            sample, shift = samples[index], divmod(number // len(samples), 8)
            paths.append(Path("in", label, f"p{sample.path.stem.split('_')[0]}", f"n{number}.png"))
            paths[-1].parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(paths[-1], np.roll(cv2.imread(sample.path, 0), shift, (0, 1)))
    Path("list.txt").write_text("\n".join(map(str, paths)))


def run(command, rounds=1):
    """The seconds of the quickest round, and the peak megabytes of the command and its workers together."""
    times, peak = [], 0
    for _ in range(rounds):
        start, process = time.perf_counter(), psutil.Popen([*FPAD, *command.split()], stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children()]))
                process.wait(0.25)
        times.append(time.perf_counter() - start)
        assert process.returncode == 0
    return {"seconds": min(times), "peak_mb": round(peak / 1e6)}


@pytest.mark.usefixtures("live_paths")
@pytest.mark.parametrize("times", [1, 10])
@pytest.mark.parametrize("name", ON_ALL_CORES)
def test_on_all_cores(benchmark, figures, name, times):
    (command, count), rounds = ON_ALL_CORES[name], 2 if times == 1 else 1
    write_captures(count * times)
    alone = run(f"{command} --workers 1", rounds)["seconds"]
    found = benchmark.pedantic(run, [command, rounds], rounds=1)
    figures(captures=count * times, cores=core_count(), **found, speed_up=alone / found["seconds"])


@pytest.mark.usefixtures("live_paths")
@pytest.mark.parametrize("times", [1, 10])
@pytest.mark.parametrize("name", LEARNING)
def test_learning(benchmark, figures, name, times):
    command, count = LEARNING[name]
    glue = load_dataset(Path(os.environ["FPAD_DATA"], "unseen/fx2000-2013"), [SENSOR])
    write_captures(count * times, glue if name == "update" else None)
    figures(captures=count * times, **benchmark.pedantic(run, [command], rounds=1))


@pytest.mark.parametrize("count", [20_000, 200_000])
def test_monitor(benchmark, figures, live_paths, count):
    """A month of twenty devices."""
    rows = [result.to_dict() for result in PadEngine().score_batch(live_paths[SENSOR], SENSOR)]
    with Path("audit.jsonl").open("w") as log:
        for number, row in enumerate(islice(cycle(rows), count)):
            when = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=30 * number / count)
            print(json.dumps(row | {"time": when.isoformat(), "device": f"door-{number * 20 // 21 % 20}"}), file=log)
    figures(**benchmark.pedantic(run, ["monitor audit.jsonl --report out.html"], rounds=1))


@pytest.mark.parametrize("command", WITHOUT_DATA)
def test_without_data(benchmark, figures, command):
    figures(seconds=benchmark.pedantic(run, [command], rounds=1)["seconds"])
