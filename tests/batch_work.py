"""Functions for `PadEngine.map`. A worker process can't import a test module."""

import os
import time
from pathlib import Path

from attrs import evolve


def where(engine, item):
    time.sleep(0.003)
    return item, os.getpid()


def fail_from_40(engine, item):
    if item >= 40:
        raise KeyError(item)
    return where(engine, item)


def die_in_a_worker(host, engine, item):
    if os.getpid() != host:
        os._exit(1)
    return where(engine, item)


def read(engine, name):
    return where(engine, Path(name).read_text())


def score_in_the_host_alone(host, result, engine, capture):
    """A worker sleeps for as long as a GPU's `score` takes, and sends back a result of its own."""
    if os.getpid() == host:
        return engine.score(capture, result.sensor)
    time.sleep(0.0007)
    return evolve(result, patches=result._patches.copy())
