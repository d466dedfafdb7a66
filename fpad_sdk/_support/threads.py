"""Work spread over threads, with results in input order and a bounded amount in flight."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # Of cgroup v2, and of v1.


def core_count() -> int:
    """The cores that this process may use, within its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _cpu_quota(_CGROUP) or cores)


@cache
def _cpu_quota(cgroup: Path) -> int | None:
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # Without a quota it reads "max", or -1.
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in names).split())
            return math.ceil(quota / period) if quota > 0 else None
    return None


def in_order[T, R](
    work: Callable[[list[T]], Iterable[R]], items: Iterable[T], chunk: int = 4, workers: int | None = None
) -> Iterator[R]:
    """Call `work` on lists of items, and yield what it returns, flattened.

    The threads end with the call, so nothing is left running in an idle host or across a fork. One worker, or one
    list's worth of items, takes no thread.
    """
    workers = workers or core_count()
    source = iter(items)
    chunks = iter(lambda: list(islice(source, chunk)), [])
    first = list(islice(chunks, min(workers, 2)))
    if len(first) < 2:
        yield from chain.from_iterable(map(work, chain(first, chunks)))
        return
    pending: deque[Future[Iterable[R]]] = deque()
    pool = ThreadPoolExecutor(workers, thread_name_prefix="fpad")
    try:
        for part in chain(first, chunks):
            pending.append(pool.submit(work, part))
            if len(pending) > 2 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
