"""The parent process: it keeps the workers running, and passes them each good model.

uvicorn's own supervisor has no hook for that, and goes on listening until its last worker has ended.
"""

import logging
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import wait

from fpad_sdk.errors import BackendError
from fpad_sdk.hosts.audit import AuditLog
from fpad_sdk.hosts.service.listener import address_of, is_loopback, listen
from fpad_sdk.hosts.service.metrics import Metrics, metrics_folder
from fpad_sdk.hosts.service.models import WatchedModel
from fpad_sdk.hosts.service.settings import ServiceSettings
from fpad_sdk.hosts.service.worker import STARTUP_FAILURE, log_to_stderr, work

_log = logging.getLogger(__name__)
_POLL_SECONDS = 0.5
_SHORT_TOKEN = 16
_NO_START = "A worker could not start. Its error is above; `fpad doctor` may tell more."


class _Worker:
    def __init__(self, target: Callable[..., None], slot: int) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=target, args=(slot, theirs))
        with theirs:
            self.process.start()

    def send(self, models: list[WatchedModel]) -> None:
        with suppress(OSError):  # It has died, and will be replaced.
            self.pipe.send([model.verified for model in models])

    def stop(self) -> None:
        self.pipe.close()
        if sys.platform != "win32":
            self.process.terminate()  # One that is still starting ends at once.

    def join(self) -> None:
        self.process.join()


def _each(workers: list[_Worker], act: Callable[[_Worker], None]) -> None:
    for worker in workers:
        act(worker)


def serve(settings: ServiceSettings) -> None:
    """Serve until SIGTERM or SIGINT, then finish the requests in hand. It takes over the process's signals."""
    workers: list[_Worker] = []
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = stack.enter_context(metrics_folder(settings.workers + 1))
        stack.callback(_each, workers, _Worker.join)
        listener = stack.enter_context(listen(settings))  # Closed before the workers are waited for.
        audit = AuditLog(settings.audit_log) if settings.audit_log else None
        metrics = Metrics(folder, settings.workers)
        models = [WatchedModel(settings.model, settings, metrics)]
        if settings.shadow:
            models.append(WatchedModel(settings.shadow, settings, metrics, shadow=True))
        log_to_stderr()
        if not settings.uds and not is_loopback(settings.host):
            _log.warning("Captures and the token travel unencrypted. Beyond a private network, add a TLS proxy.")
        if settings.token and len(settings.token) < _SHORT_TOKEN:
            _log.warning("FPAD_TOKEN has fewer than %d characters, and may be guessed.", _SHORT_TOKEN)

        hangups = _take_signals()
        stack.callback(_each, workers, _Worker.stop)
        start = partial(_Worker, partial(work, settings, listener, audit, folder))
        workers.extend(map(start, range(settings.workers)))
        for worker in workers:
            worker.send(models)
        try:
            for worker in workers:
                worker.pipe.recv()
        except EOFError, OSError:
            raise BackendError(_NO_START) from None
        digest = models[0].verified.digest
        _log.info("Serving on %s with %d worker(s) and the model %s", address_of(listener), len(workers), digest)
        _tell_systemd_ready()
        while True:
            wait([worker.process.sentinel for worker in workers], _POLL_SECONDS)
            _replace_dead(workers, start, models, metrics)
            forced = bool(hangups and hangups.pop())
            if [model for model in models if model.update(forced=forced)]:
                for worker in workers:
                    worker.send(models)


def _replace_dead(
    workers: list[_Worker], start: Callable[[int], _Worker], models: list[WatchedModel], metrics: Metrics
) -> None:
    for slot, old in enumerate(workers):
        if (status := old.process.exitcode) == STARTUP_FAILURE:
            raise BackendError(_NO_START)
        if status is not None:
            old.pipe.close()
            new = workers[slot] = start(slot)
            metrics.worker_restarts.inc()
            _log.warning(
                "Worker %s ended with status %s, and %s replaces it.", old.process.pid, status, new.process.pid
            )
            new.send(models)


def _take_signals() -> set[int]:
    """The first SIGTERM or SIGINT raises `KeyboardInterrupt`. A SIGHUP shows in the set that is returned."""
    hangups: set[int] = set()

    def interrupt(*_: object) -> None:
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, interrupt)
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, lambda number, _: hangups.add(number))
    return hangups


def _tell_systemd_ready() -> None:
    """The protocol of sd_notify(3)."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1", "\0" + address[1:] if address.startswith("@") else address)
