"""The pool that both GPU back ends run through, with lanes that add up their pixels."""

import gc
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from attrs import evolve

from backend_support import starter
from fpad_plugins.backends.lanes import Lanes, patch_graph
from fpad_sdk.errors import BackendError

PATCHES = np.arange(44, dtype=np.uint8).reshape(11, 2, 2)


class SummingLane:
    def __init__(self, made, during=lambda: None):
        self.pixels, self.rows = np.zeros((4, 2, 2), np.uint8), np.zeros((4, 1), np.float32)
        self.during, self.counts, self.closed = during, [], 0
        made.append(self)

    def launch(self, count):
        self.counts.append(count)
        if self.during() != "do nothing":
            self.rows[:count, 0] = self.pixels[:count].sum((1, 2))

    def close(self):
        self.closed += 1


def pool(during=lambda: None, most=3):
    made = []
    return Lanes(lambda: SummingLane(made, during), ready=1, most=most), made


@pytest.mark.parametrize(("size", "largest"), [(48, 512), (64, 512), (96, 256), (256, 64), (4096, 1)])
def test_largest_batch(size, largest):
    assert patch_graph(evolve(starter(), patch_size=size)).batches[-1] == largest


def test_a_long_batch_is_split_and_an_empty_one_is_never_launched():
    lanes, made = pool()
    assert lanes.run(PATCHES)[:, 0].tolist() == PATCHES.sum((1, 2)).tolist()
    assert lanes.run(PATCHES[:0]).shape == (0, 1)
    assert [lane.counts for lane in made] == [[4, 4, 3]]
    assert lanes.run(list(PATCHES)).tolist() == lanes.run(PATCHES).tolist()


def test_callers_overlap_up_to_the_limit():
    together = threading.Barrier(3, timeout=30)
    lanes, made = pool(together.wait)
    with ThreadPoolExecutor(9) as threads:
        sums = list(threads.map(lambda row: lanes.run(PATCHES[row : row + 1]).item(), range(9)))
    assert sums == PATCHES[:9].sum((1, 2)).tolist()
    assert len(made) == 3


def test_making_a_lane_stalls_no_other_caller():
    running, finish, making, made_it = (threading.Event() for _ in range(4))
    made = []

    def make():
        if made:
            making.set()
            made_it.wait(30)
        return SummingLane(made, lambda: (running.set(), finish.wait(30)))

    lanes = Lanes(make, ready=1, most=2)
    with ThreadPoolExecutor(2) as threads:
        first = threads.submit(lanes.run, PATCHES[:1])
        running.wait(30)
        second = threads.submit(lanes.run, PATCHES[:1])
        making.wait(30)
        finish.set()
        assert first.result(10).item() == lanes.run(PATCHES[:1]).item() == 6
        assert not second.done()
        made_it.set()
    assert (second.result().item(), len(made)) == (6, 2)


def test_a_lane_that_cannot_be_made_gives_up_its_place():
    failures = [RuntimeError("out of memory")]

    def make():
        if failures:
            raise failures.pop()
        return SummingLane([])

    lanes = Lanes(make, ready=0, most=1)
    with pytest.raises(BackendError, match="out of memory"):
        lanes.run(PATCHES)
    assert lanes.run(PATCHES[:1]).item() == 6


def test_a_launch_that_does_nothing_never_repeats_the_last_answer():
    lanes, _ = pool(iter([None, "do nothing"]).__next__)
    lanes.run(PATCHES[:2])
    assert np.isnan(lanes.run(PATCHES[:2])).all()


def test_a_failure_is_typed_and_frees_its_lane():
    def fail():
        raise RuntimeError("out of memory")

    lanes, _ = pool(fail, most=1)
    for _ in range(2):
        with pytest.raises(BackendError, match="out of memory"):
            lanes.run(PATCHES)


@pytest.mark.parametrize("patches", [PATCHES / 255, PATCHES[:, :1], PATCHES[0], [PATCHES[0], PATCHES[1] / 255]])
def test_other_patches_are_neither_cast_nor_broadcast(patches):
    with pytest.raises(BackendError, match="uint8 pictures"):
        pool()[0].run(patches)


def test_close_waits_for_a_call_under_way():
    started, finish = threading.Event(), threading.Event()
    lanes, made = pool(lambda: (started.set(), finish.wait(30)))
    with ThreadPoolExecutor(2) as threads:
        running = threads.submit(lanes.run, PATCHES[:1])
        started.wait(30)
        closing = threads.submit(lanes.close)
        with pytest.raises(TimeoutError):
            closing.result(0.05)
        finish.set()
    assert running.result().item() == 6
    lanes.close()
    assert [lane.closed for lane in made] == [1]
    with pytest.raises(BackendError, match="closed"):
        lanes.run(PATCHES)


def test_a_forgotten_pool_is_released():
    lanes, made = pool()
    del lanes
    gc.collect(0)
    assert made[0].closed == 1


def test_another_process_gets_an_error_and_frees_nothing(monkeypatch):
    lanes, made = pool()
    child = os.getpid() + 1
    with monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: child)
        with pytest.raises(BackendError, match="spawn"):
            lanes.run(PATCHES)
        lanes.close()
    assert (made[0].counts, made[0].closed) == ([], 0)
