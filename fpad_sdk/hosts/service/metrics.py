"""Prometheus metrics. Each process keeps its own in memory-mapped files, and any process can sum them."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Histogram, Info, generate_latest, values
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fpad_sdk.errors import SettingError

_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10)
_FILE_BYTES = {"counter": 262_144, "histogram": 16_384}  # Room for over 1,000 series, and for the one histogram.


@contextmanager
def metrics_folder(slots: int) -> Iterator[Path]:
    """A private folder with each process's files. They are filled now: on a full disk, a sparse one gives SIGBUS."""
    with ExitStack() as stack:
        try:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory("", "fpad-", ignore_cleanup_errors=True)))
            for (kind, size), slot in product(_FILE_BYTES.items(), range(slots)):
                (folder / f"{kind}_{slot}.db").write_bytes(bytes(size))
        except OSError as error:
            raise SettingError(
                f"Can't keep the metrics in the temporary folder: {error.strerror}. Free some space, or set TMPDIR."
            ) from error
        if sys.platform == "linux":
            import fcntl

            # systemd-tmpfiles deletes old files from /tmp, except in a locked folder.
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield folder


class Metrics:
    """One process's metrics. A worker takes over the slot, and so the counts, of the one that it replaces."""

    def __init__(self, folder: Path, slot: int) -> None:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
        values.ValueClass = values.MultiProcessValue(lambda: slot)  # type: ignore[no-untyped-call]
        self._sum = MultiProcessCollector(None, str(folder))  # type: ignore[no-untyped-call]

        # No label holds a client's text, so no client can make the series grow.
        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"fpad_{name}", meaning, labels, registry=None)

        self.requests = counter("requests", "Requests, by status.", "status")
        self.decisions = counter("decisions", "Results given.", "sensor", "decision", "reason")
        self.model_changes = counter("model_changes", "Changes of the model file: accepted or refused.", "outcome")
        self.worker_restarts = counter("worker_restarts", "Workers that died and were replaced.")
        self.shadow_captures = counter("shadow_captures", "Captures for the candidate: scored or skipped.", "outcome")
        self.shadow_disagreements = counter(
            "shadow_disagreements", "Decisions of the candidate that differ.", "sensor", "served", "shadow"
        )
        self.seconds = Histogram("fpad_request_seconds", "From headers to answer.", buckets=_BUCKETS, registry=None)

    def readers_used(self) -> set[str]:
        """The readers for which any worker has given a result."""
        families = self._sum.collect()  # type: ignore[no-untyped-call]
        samples = (sample for family in families for sample in family.samples)
        return {sample.labels["sensor"] for sample in samples if sample.name == "fpad_decisions_total"}

    def exposition(self, model: str) -> bytes:
        """The text of /metrics."""
        registry = CollectorRegistry()
        registry.register(self._sum)
        Info("fpad_model", "The model in use.", registry=registry).info({"sha256": model})
        return generate_latest(registry)

    def count_requests(self, app: ASGIApp) -> ASGIApp:
        """ASGI middleware that counts and times the answers."""

        async def answer(scope: Scope, receive: Receive, send: Send) -> None:
            start = time.perf_counter()

            async def counted(message: Message) -> None:
                if message["type"] == "http.response.start":
                    self.requests.labels(message["status"]).inc()
                    self.seconds.observe(time.perf_counter() - start)
                await send(message)

            await app(scope, receive, counted)

        return answer
