"""Work spread over this process and its workers, with results in input order and a bounded amount in flight.

Workers start only when enough is left to repay their start-up, and take items only once they are ready, so asking
for them never makes a small input slower.
"""

import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import islice
from threading import Semaphore, Thread
from time import perf_counter
from typing import Any, Literal

from fpad_sdk._support.checks import whole_number
from fpad_sdk._support.threads import core_count, in_threads
from fpad_sdk._support.workers import Worker, Workers

Processes = int | Literal["all"]

WORTHWHILE_SECONDS = 0.8  # The least work that repays starting workers, each of which takes about 0.3 s.
SECONDS_PER_WORKER = 0.2
_CHUNK_SECONDS, _MAX_CHUNK = 0.04, 32
_context: Any = None  # In a worker, its copy of the host's.


def process_count(processes: Processes) -> int:
    """The number of processes to use, which is never more than the cores."""
    cores = core_count()
    return cores if processes == "all" else min(cores, whole_number("processes", processes))


def in_processes[C, T, R](
    work: Callable[[C, list[T]], list[R]],
    context: C,
    items: Iterable[T],
    workers: Workers,
    *,
    processes: int,
    threads: int,
    at_least: int,
) -> Generator[R]:
    """Call `work` on the context and lists of items, of which `at_least` are expected, and yield its results.

    Each worker keeps a copy of the context. Up to `threads` lists are done here while no worker is free, and so is any
    that a worker fails to finish. So an error of `work` is raised as it would be without workers, and a worker that
    can't start or is killed costs only time, and a `RuntimeWarning`.
    """
    here, timings, failures = Semaphore(threads), deque[float](maxlen=5), list[str]()

    def ask(worker: Worker, function: Callable[..., list[R]], *arguments: object) -> list[R] | None:
        try:
            return worker.call(function, *arguments)
        except Exception as error:
            failures.append(f"{type(error).__name__}: {error}")
            if function is _keep:
                worker.end()
            return None
        finally:
            workers.release(worker)

    def chunks() -> Iterator[list[T]]:
        source, drawn, size = iter(items), 0, 1
        while chunk := list(islice(source, size)):
            yield chunk
            drawn += len(chunk)
            if len(timings) < 3:
                continue
            each = min(timings) + 1e-9  # The least, since the first ones include imports and warming up.
            # Doubling keeps a short input in several lists, so that it can be shared.
            size = max(1, min(_MAX_CHUNK, int(_CHUNK_SECONDS / each), 2 * size, 1 + (drawn // processes) // 2))
            # Of an input of unknown length, as much again is expected as has been drawn.
            left = each * (at_least - drawn if drawn <= at_least else drawn)
            wanted = min(processes - 1, int(left / SECONDS_PER_WORKER)) if left >= WORTHWHILE_SECONDS else 0
            try:
                while len(workers.started) < wanted and not failures:
                    # A daemon, since nothing waits for a worker that is still starting when the work is done.
                    Thread(target=ask, args=(workers.start(), _keep, context), daemon=True).start()
            except OSError as error:
                failures.append(str(error))

    def finish(chunk: list[T]) -> list[R]:
        worker = workers.take(processes - 1)
        while worker is None and not here.acquire(timeout=_CHUNK_SECONDS / 2):
            worker = workers.take(processes - 1)
        if worker:
            if (results := ask(worker, _apply, work, chunk)) is not None:
                return results
            here.acquire()
        try:
            started, results = perf_counter(), work(context, chunk)
            timings.append((perf_counter() - started) / len(chunk))
            return results
        finally:
            here.release()

    yield from in_threads(finish, chunks(), processes)
    if failures:
        message = f"A worker process failed ({failures[0]}), so its share was done without it."
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def _keep(context: object) -> list[Any]:
    global _context
    _context = context
    return []


def _apply[T, R](work: Callable[[Any, list[T]], list[R]], chunk: list[T]) -> list[R]:
    return work(_context, chunk)
