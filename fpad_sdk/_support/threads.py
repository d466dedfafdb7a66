"""Work spread over threads, with results in input order and a bounded amount in flight."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import batched, chain, islice
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # Of cgroup v2, and of v1.


def core_count() -> int:
    """The cores that this process may use, within its container's CPU quota."""
    cores = os.process_cpu_count() or 1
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
    """Call `work` on lists of `chunk` items, and yield what it returns, flattened."""
    return in_threads(work, map(list, batched(items, chunk, strict=False)), workers or core_count())


def in_threads[T, R](work: Callable[[T], Iterable[R]], chunks: Iterator[T], threads: int) -> Iterator[R]:
    """The threads end with the call, so nothing is left running in an idle host or across a fork.

    One thread, or one chunk, means the calling thread.
    """
    first = list(islice(chunks, min(threads, 2)))
    if len(first) < 2:
        yield from chain.from_iterable(map(work, chain(first, chunks)))
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="fpad")
    try:
        yield from chain.from_iterable(pool.map(work, chain(first, chunks), buffersize=4 * threads))
    finally:
        pool.shutdown(cancel_futures=True)
