"""Prometheus metrics, summed over the processes. PROMETHEUS_MULTIPROC_DIR must be set before this is imported."""

import time

from prometheus_client import CollectorRegistry, Counter, Histogram, Info, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10)

# No label holds a client's text, so no client can make the series grow.
REQUESTS = Counter("fpad_requests", "Requests, by status.", ["status"])
SECONDS = Histogram("fpad_request_seconds", "From a request's headers to its answer.", buckets=_BUCKETS)
DECISIONS = Counter("fpad_decisions", "Results given.", ["sensor", "decision", "reason"])
MODEL_CHANGES = Counter("fpad_model_changes", "Changes of the model file: accepted or refused.", ["outcome"])
WORKER_RESTARTS = Counter("fpad_worker_restarts", "Workers that died and were replaced.")


def exposition(model: str) -> bytes:
    """The text of /metrics."""
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    Info("fpad_model", "The model in use.", registry=registry).info({"sha256": model})
    return generate_latest(registry)


class CountRequests:
    """ASGI middleware that counts and times the answers."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                REQUESTS.labels(message["status"]).inc()
                SECONDS.observe(time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, counted)
