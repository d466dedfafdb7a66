"""Starting the service."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

import cv2
from starlette.types import ASGIApp
from uvicorn import Config

from fpad_sdk.hosts.audit import AuditLog
from fpad_sdk.hosts.service.balance import Balance
from fpad_sdk.hosts.service.connection import Connection
from fpad_sdk.hosts.service.listener import is_loopback, listen
from fpad_sdk.hosts.service.settings import IDLE_SECONDS, MAX_CONNECTIONS, Settings

_log = logging.getLogger(__name__)
_HUNG_SECONDS = 60
_DRAIN_SECONDS = 5
_SHORT_TOKEN = 16
# Requests are not logged, since a client may put anything in a URL. uvicorn's warnings are about clients too.
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {
        "fpad_sdk": {"handlers": ["stderr"], "level": "INFO", "propagate": False},
        "uvicorn": {"handlers": ["stderr"], "propagate": False},
    },
}


def serve(settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT, then finish the requests in hand. It takes over the process's signals."""
    with listen(settings) as listener, _run_folder() as folder:
        audit = AuditLog(settings.audit_log) if settings.audit_log else None
        copy = folder / "model.fpad" if settings.model else None
        config = Config(
            partial(_worker_app, settings, copy, audit, Balance()),
            factory=True,
            workers=settings.workers,
            http=cast(Any, partial(Connection, settings.timeout)),
            ws="none",
            lifespan="on",
            log_config=_LOGGING,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=round(settings.timeout) + _DRAIN_SECONDS,
            timeout_worker_healthcheck=_HUNG_SECONDS,
        )
        if not settings.uds and not is_loopback(settings.host):
            _log.warning("Captures and the token travel unencrypted. Beyond a private network, add a TLS proxy.")
        if settings.token and len(settings.token) < _SHORT_TOKEN:
            _log.warning("FPAD_TOKEN has fewer than %d characters, and may be guessed.", _SHORT_TOKEN)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
        from fpad_sdk.hosts.service.supervisor import Supervisor  # prometheus_client reads that variable on import.

        Supervisor(config, listener, settings, copy).run()


@contextmanager
def _run_folder() -> Iterator[Path]:
    """A private folder for the metrics and the model's copy."""
    with tempfile.TemporaryDirectory(prefix="fpad-serve-", ignore_cleanup_errors=True) as name, ExitStack() as stack:
        if sys.platform == "linux":
            import fcntl

            # systemd-tmpfiles deletes old files from /tmp, except in a locked folder.
            descriptor = os.open(name, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield Path(name)


def _worker_app(settings: Settings, copy: Path | None, audit: AuditLog | None, balance: Balance) -> ASGIApp:
    from fpad_sdk.hosts.service.app import create_app  # Slow to import, and the supervisor has no use for it.

    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would put captures on the disk.
    cv2.setNumThreads(1)  # Each worker has one core.
    return create_app(settings, copy, audit, balance)
