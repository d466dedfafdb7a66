"""Every benchmark runs on one thread unless it says otherwise, and prints its derived figures."""

import os
from pathlib import Path

import cv2
import pytest

from fpad_sdk._support.threads import core_count
from fpad_sdk.cli.doctor import cpu_name
from fpad_sdk.datasets.load import load_dataset


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"CPU: {cpu_name()}, {core_count()} cores")


@pytest.fixture(scope="session")
def live_paths():
    """32 live captures of each real reader, from the test split: nothing was tuned on them."""
    if not os.environ.get("FPAD_DATA"):
        pytest.skip("FPAD_DATA is not set, so there are no real captures")
    paths = {}
    for sample in load_dataset(Path(os.environ["FPAD_DATA"])):
        if sample.live and sample.split == "test":
            paths.setdefault(sample.sensor, []).append(sample.path)
    return {sensor: own[::3][:32] for sensor, own in paths.items()}


@pytest.fixture(autouse=True, scope="session")
def one_opencv_thread():
    cv2.setNumThreads(1)


@pytest.fixture
def figures(benchmark, capsys, request):
    def record(**values):
        benchmark.extra_info.update({key: round(v, 3) if isinstance(v, float) else v for key, v in values.items()})
        with capsys.disabled():
            print(f"\n{request.node.name}: {benchmark.extra_info}")

    return record
