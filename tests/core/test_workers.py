"""The one way to call a function in another process."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from fpad_sdk._support.workers import WorkerError, Workers


def test_an_error_comes_back_with_its_traceback_and_printing_does_no_harm():
    with closing(Workers()) as workers:
        assert workers.call(os.write, 1, b"noise") == 5
        with pytest.raises(ValueError, match=r"(?s)invalid literal.*In a worker process"):
            workers.call(int, "x")


def test_a_crash_takes_no_other_call_with_it():
    with ThreadPoolExecutor() as threads, closing(Workers(2)) as workers:
        slow = threads.submit(workers.call, time.sleep, 0.5)
        with pytest.raises(WorkerError, match="crashed"):
            workers.call(os._exit, 1)
        assert (slow.result(), workers.call(abs, -1)) == (None, 1)


def test_callers_wait_their_turn():
    with ThreadPoolExecutor(8) as threads, closing(Workers(2)) as workers:
        assert len(set(threads.map(workers.call, [os.getpid] * 100))) <= 2


def test_closing_ends_a_call_under_way():
    with ThreadPoolExecutor() as threads, closing(Workers()) as workers:
        call = threads.submit(workers.call, time.sleep, 600)
        while not workers.started:
            time.sleep(0.01)
    assert isinstance(call.exception(), WorkerError)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_busy_worker_ends_with_a_killed_host():
    busy = "import os, time; os.kill(os.getppid(), 9); time.sleep(600)"
    program = (
        "import os; from fpad_sdk._support.workers import Workers; workers = Workers()\n"
        f"print(workers.call(os.getpid), flush=True); workers.call(exec, {busy!r})"
    )
    pid = int(subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60).stdout)
    for _ in range(300):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.1)
    pytest.fail("the worker outlived its host")
