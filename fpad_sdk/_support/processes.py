"""Work spread over worker processes, with results in input order and a bounded amount in flight.

The calling process works too, from the first item on. Workers start only when enough is left to repay their
start-up, and take items only once they are ready, so asking for them never makes a small input slower.
"""

import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Any, Literal, TypeVar

from fpad_sdk._support.checks import whole_number
from fpad_sdk._support.children import Pool
from fpad_sdk._support.threads import core_count
from fpad_sdk._support.worker import Worker, WorkerError

C = TypeVar("C")
T = TypeVar("T")
R = TypeVar("R")
Processes = int | Literal["all"]

WORTHWHILE_SECONDS = 0.8  # The least work that repays starting workers, each of which takes about 0.3 s.
SECONDS_PER_WORKER = 0.2
_HELPER_SECONDS = 0.01  # The least work that repays starting a thread.
_CHUNK_SECONDS, _MAX_CHUNK = 0.04, 32
_CHUNKS_PER_PROCESS = 4


def process_count(processes: Processes) -> int:
    """The number of processes to use, which is never more than the cores."""
    cores = core_count()
    return cores if processes == "all" else min(cores, whole_number("processes", processes))


class Run[C, T, R]:
    """One pass of `work` over some items.

    Whatever a worker fails to finish is done again in the calling process. So an error of `work` is raised as it would
    be without workers, and a worker that can't start or is killed costs only time, and a `RuntimeWarning`.

    Args:
        work: Turns the context and a list of items into their results. Workers must be able to import it.
        helper: Whether a second thread of this process works as long as no worker is in use.
    """

    def __init__(
        self, pool: Pool[Worker], context: C, work: Callable[[C, list[T]], list[R]], processes: int, *, helper: bool
    ) -> None:
        self._pool, self._context, self._work, self._processes = pool, context, work, processes
        self._helper = helper and processes > 1
        self._waiting: SimpleQueue[tuple[list[T], Future[list[R] | None]] | None] = SimpleQueue()
        self._enlisted = 0
        self._failure: str | None = None
        self._timings: deque[tuple[int, float]] = deque(maxlen=5)

    def results(self, items: Iterable[T], at_least: int) -> Generator[R]:
        """Yield the results in input order."""
        source, done = iter(items), 0
        pending: deque[tuple[list[T], Future[list[R] | None]]] = deque()
        helper = threading.Thread()
        try:
            while True:
                # Of an input of unknown length, as much again is expected as has been done.
                seconds_left = (at_least - done if done < at_least else done) * self._seconds_per_item()
                self._enlist(seconds_left)
                room = _CHUNKS_PER_PROCESS * (1 + max(self._enlisted, self._helper)) - len(pending)
                for part in islice(iter(lambda: list(islice(source, self._chunk_size())), []), max(room, 0)):
                    pending.append((part, Future()))
                    self._waiting.put(pending[-1])
                if not pending:
                    break
                if self._helper and not self._enlisted and seconds_left > _HELPER_SECONDS and not helper.is_alive():
                    helper = threading.Thread(target=self._help, name="fpad-helper")
                    helper.start()
                if not pending[0][1].done() and self._work_here():
                    continue
                part, future = pending.popleft()
                if (results := future.result()) is None:
                    results = self._work(self._context, part)
                done += len(part)
                yield from results
        finally:
            with suppress(Empty):
                while True:
                    self._waiting.get_nowait()
            for _ in range(self._enlisted + 1):
                self._waiting.put(None)
            if helper.is_alive():
                helper.join()
        if self._failure:
            message = f"A worker process failed ({self._failure}), so its share was done without it."
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def _seconds_per_item(self) -> float:
        """The least of the last timings, since the first ones include imports and warming up."""
        return min(seconds / count for count, seconds in self._timings) if len(self._timings) > 2 else 0.0

    def _chunk_size(self) -> int:
        if not (seconds := self._seconds_per_item()):
            return 1
        # Doubling keeps a short input in several lists, so that it can be shared.
        return max(1, min(_MAX_CHUNK, int(_CHUNK_SECONDS / seconds), 2 * self._timings[-1][0]))

    def _enlist(self, seconds: float) -> None:
        worth = int(seconds / SECONDS_PER_WORKER) if seconds >= WORTHWHILE_SECONDS else 0
        while self._enlisted < self._processes - 1 and not self._failure and seconds > _CHUNK_SECONDS:
            try:
                worker = self._pool.take(min(worth, self._processes - 1))
            except OSError as error:
                worker, self._failure = None, str(error)
            if worker is None:
                return
            self._enlisted += 1
            # A daemon, since a call doesn't wait for a worker that is still starting when the work is done.
            threading.Thread(target=self._feed, args=(worker,), name="fpad-feeder", daemon=True).start()

    def _work_here(self) -> bool:
        """Do a waiting list in the calling thread, if there is one."""
        try:
            job = self._waiting.get_nowait()
        except Empty:
            return False
        if job:
            start = perf_counter()
            self._finish(*job)
            self._timings.append((len(job[0]), perf_counter() - start))
        return True

    def _finish(self, part: list[T], future: Future[Any]) -> None:
        try:
            future.set_result(self._work(self._context, part))
        except BaseException as error:
            future.set_exception(error)  # It is raised in its turn.
            if not isinstance(error, Exception):
                raise

    def _help(self) -> None:
        # It must end by itself: a caller may stop drawing results, and Python waits for threads before it exits.
        with suppress(Empty):
            while not self._enlisted and (job := self._waiting.get(timeout=_CHUNK_SECONDS)):
                self._finish(*job)

    def _feed(self, worker: Worker) -> None:
        job, sound = None, False
        try:
            worker.load(self._context)
            while job := self._waiting.get():
                job[1].set_result(worker.call(self._work, job[0]))
            sound = True
        except Exception as error:
            self._failure = str(error) or type(error).__name__
            sound = bool(job) and isinstance(error, WorkerError)  # It answered, so the fault lay in the work.
        finally:
            if job and not job[1].done():
                job[1].set_result(None)
            self._pool.release(worker, sound=sound)
