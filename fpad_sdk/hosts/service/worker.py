"""A worker process: uvicorn on the shared socket, with the models that the supervisor sends."""

import asyncio
import logging
import signal
import socket
import sys
import threading
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection as Pipe
from pathlib import Path
from typing import Any, cast

import cv2
from uvicorn import Config, Server

from fpad_sdk.hosts.audit import AuditLog
from fpad_sdk.hosts.service.connection import Connection
from fpad_sdk.hosts.service.metrics import Metrics
from fpad_sdk.hosts.service.settings import IDLE_SECONDS, MAX_CONNECTIONS, MAX_PIPELINED_BYTES, ServiceSettings

_log = logging.getLogger(__name__)
STARTUP_FAILURE = 3
_DRAIN_SECONDS = 5
# The first worker to wake often accepts a client's whole pool. Reconnecting spreads it.
_CONNECTION_SECONDS = 2


def log_to_stderr() -> None:
    """Set up this process's log."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    # Requests are not logged, since a client may put anything in a URL. uvicorn's warnings are about clients too.
    for name, level in ("fpad_sdk.hosts.service", logging.INFO), ("uvicorn", logging.ERROR):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level)


def work(
    settings: ServiceSettings, listener: socket.socket, audit: AuditLog | None, folder: Path, slot: int, pipe: Pipe
) -> None:
    """Serve until the supervisor closes the pipe or dies, so that no orphan holds the port."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    log_to_stderr()
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would put captures on the disk.
    cv2.setNumThreads(1)  # Each worker has one core.
    try:
        model, *candidates = pipe.recv()
        # Slow to import, and the supervisor has no use for them.
        from fpad_sdk.hosts.service.app import create_app
        from fpad_sdk.hosts.service.scorer import Scorer
        from fpad_sdk.hosts.service.shadow import Shadow

        metrics, scorer = Metrics(folder, slot), Scorer(model, settings.queue, audit)
        shadow = Shadow(candidates[0], metrics) if candidates else None
        server = Server(_config(create_app(settings, scorer, shadow, metrics), settings))
        pipe.send("ready")
    except Exception:
        _log.exception("This worker can't start.")
        sys.exit(STARTUP_FAILURE)
    holders = [scorer, shadow] if shadow else [scorer]

    def follow_supervisor(loop: asyncio.AbstractEventLoop) -> None:
        with suppress(EOFError, OSError):
            while models := pipe.recv():
                for holder, model in zip(holders, models, strict=True):
                    try:
                        if model.digest != holder.model.digest:
                            holder.switch(model)
                    except Exception as error:
                        _log.error("This worker can't load the new model, and keeps the old one: %s", error)
        loop.call_soon_threadsafe(stop)

    def stop() -> None:
        server.should_exit = True
        for listening in server.servers if server.started else ():
            listening.close()  # uvicorn would go on accepting until its lame duck ends.

    async def run() -> None:
        threading.Thread(target=follow_supervisor, args=[asyncio.get_running_loop()], daemon=True).start()
        watchdog = asyncio.create_task(scorer.exit_if_hung())
        await server.serve([listener])
        watchdog.cancel()

    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # uvicorn handles it, and then raises it again.
    asyncio.run(run(), loop_factory=server.config.get_loop_factory())
    for holder in holders:
        holder.close()


def _config(app: Any, settings: ServiceSettings) -> Config:
    return Config(
        app,
        workers=settings.workers,
        http=cast(Any, partial(Connection, settings.timeout)),
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        h11_max_incomplete_event_size=MAX_PIPELINED_BYTES,  # `Connection` refuses sooner, and with a 431.
        limit_concurrency=MAX_CONNECTIONS,
        limit_connection_max_age=_CONNECTION_SECONDS if settings.workers > 1 else None,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_lame_duck=1,  # For a request that is on its way over a connection that was accepted.
        timeout_graceful_shutdown=round(settings.timeout) + _DRAIN_SECONDS,
    )
