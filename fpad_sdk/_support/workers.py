"""Worker processes: the SDK's one way to call a function in another process.

They are plain subprocesses, since the libraries' pools lose things that hosts rely on. `multiprocessing` runs the
host's script again. loky can't end one hung call, starts a frozen host anew, and its workers outlive a killed host.
"""

import marshal
import os
import pickle
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

# Each worker has one core, so the libraries' own thread pools would only compete.
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1"
)
_PIPE_BYTES = 256 << 10  # A capture that fits its pipe goes over without a context switch.
_lock = threading.Lock()  # Guards every pool, and is held over a fork so that no half-started worker is copied.
_pools: weakref.WeakSet[Workers] = weakref.WeakSet()


class WorkerError(Exception):
    """A worker gave no answer: it crashed, or took too long."""


class Worker:
    """One process. A `bare` one starts quickly, and takes only functions that use no global name of their module."""

    def __init__(self, bare: bool) -> None:
        # A frozen application's executable is the host itself. Only PyInstaller's run-time hook makes it a worker.
        if not (command := getattr(sys, "fpad_worker_command", None)):
            if not sys.executable or getattr(sys, "frozen", False):
                raise OSError("this application has no Python interpreter to start")
            flags = "-P" + "E" * sys.flags.ignore_environment + "BS" * bare
            command = [sys.executable, flags, Path(__file__).with_name("worker_main.py")]
        self._bare = bare
        self.process: Any = subprocess.Popen(
            [*command, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD,
            start_new_session=True,  # Ctrl-C is for the host to handle.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        if sys.platform == "linux":
            import fcntl

            with suppress(PermissionError):  # The user's quota is used up, where `Popen(pipesize=)` would fail.
                for pipe in (self.process.stdin, self.process.stdout):
                    fcntl.fcntl(cast(IO[bytes], pipe), fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def call[R](self, function: Callable[..., R], *arguments: object, seconds: float = 0) -> R:
        """Return or raise what the function does, in the host's working folder and within any time limit."""
        # A bare worker gets the code itself, since importing the function's module would import the whole SDK.
        what = (None, marshal.dumps(function.__code__)) if self._bare else (Path.cwd(), function)
        arrays: list[pickle.PickleBuffer] = []  # They go from their own memory to the pipe, with no copy.
        request, started = pickle.dumps((*what, arguments), buffer_callback=arrays.append), time.monotonic()
        watchdog = threading.Timer(seconds, self.process.kill)
        watchdog.daemon = True
        try:
            if seconds:
                watchdog.start()
            pickle.dump((seconds, request, arrays), self.process.stdin)
            self.process.stdin.flush()
            answer = pickle.load(self.process.stdout)
        except BaseException as cause:
            self.end()  # After an interrupt too, whose answer the next call would get.
            if not isinstance(cause, Exception):
                raise
            late = 0 < seconds <= time.monotonic() - started
            raise WorkerError(f"took over {seconds:.0f} s" if late else "crashed") from cause
        finally:
            watchdog.cancel()
            if watchdog.is_alive():
                watchdog.join()  # The host may fork next.
        result: R
        result, error = pickle.loads(answer)
        if error:
            raise error
        return result

    def end(self) -> None:
        """Kill the process, unless it has a return code, and close the pipes without taking their buffers' locks."""
        self.process.kill()
        self.process.wait()
        self.process.stdin.raw.close()
        self.process.stdout.raw.close()


class Workers:
    """Workers that start as they are needed, and are reused until `close`, the pool's collection or exit.

    Threads may share a pool, and `most` of them are in `call` at once. A forked host starts workers of its own.
    """

    def __init__(self, most: int = 1, *, bare: bool = False) -> None:
        self.started: set[Worker] = set()
        self._idle: list[Worker] = []
        self._most, self._bare, self._closed = most, bare, False
        self._places = threading.Semaphore(most)
        self._end = weakref.finalize(self, _end_all, self.started)
        with _lock:
            _pools.add(self)

    def call[R](self, function: Callable[..., R], *arguments: object, seconds: float = 0) -> R:
        """`Worker.call`, on an idle worker or a new one. `OSError` says why none can start."""
        with self._places:
            worker = self.take(self._most) or self.start()
            try:
                return worker.call(function, *arguments, seconds=seconds)
            except BaseException:
                worker.end()  # A codec that failed may have spoilt its memory.
                raise
            finally:
                self.release(worker)

    def start(self) -> Worker:
        """A new worker, taken. This does not wait for it."""
        with _lock:
            if self._closed:
                raise OSError("the workers were closed")
            self.started.add(worker := Worker(self._bare))
            return worker

    def take(self, most: int) -> Worker | None:
        """An idle worker, unless `most` are taken."""
        with _lock:
            while self._idle and len(self.started) - len(self._idle) < most:
                if (worker := self._idle.pop()).process.poll() is None:
                    return worker
                self.started.discard(worker)
                worker.end()
        return None

    def release(self, worker: Worker) -> None:
        """Give a worker back, whether it lives or was ended."""
        with _lock:
            if worker.process.returncode is None:
                self._idle.append(worker)
            else:
                self.started.discard(worker)

    def close(self) -> None:
        """End the workers now. A call that is under way raises `WorkerError`."""
        with _lock:
            self._closed = True
        self._end()

    def _disown(self) -> None:
        for worker in self.started:
            worker.process.returncode = 0  # It is the parent's, so `end` only closes this fork's copies of its pipes.
            worker.end()
        self.started.clear()
        self._idle, self._places = [], threading.Semaphore(self._most)


def _end_all(workers: set[Worker]) -> None:
    for worker in list(workers):
        worker.end()


def _after_fork() -> None:
    _lock.release()
    for pool in _pools:
        pool._disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_after_fork)
