"""The served model in a worker: its queue, and its audit log."""

import asyncio
import faulthandler
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from fpad_sdk.errors import FpadError
from fpad_sdk.hosts.audit import AuditLog
from fpad_sdk.hosts.service.body import Question
from fpad_sdk.hosts.service.models import EngineThread, Verified
from fpad_sdk.hosts.service.refusal import Refusal, overloaded
from fpad_sdk.hosts.service.settings import MAX_WAIT_SECONDS

_log = logging.getLogger(__name__)
_NO_AUDIT = "The audit log can't be written, so there is no result. Check its disk and its permissions."
_HUNG_SECONDS = 60


class Scorer(EngineThread):
    """Scores one capture at a time, from a bounded queue, and keeps the audit log."""

    def __init__(self, model: Verified, queue: int, audit: AuditLog | None) -> None:
        super().__init__(model, "fpad")
        self._room, self._audit = queue, audit
        self._unrecorded: tuple[Refusal, str, str | None, str] | None = None

    def check_room(self) -> None:
        """Refuse the request if the queue is full."""
        if not self._room:
            raise overloaded()

    def check_audit_log(self) -> None:
        """Refuse the request if the audit log would take no record."""
        try:
            if self._audit:
                self._audit.check()
        except OSError:
            raise Refusal(503, _NO_AUDIT) from None
        # Only a write shows a quota or a failing disk, and a service that is not ready gets no request to try with.
        if unrecorded := self._unrecorded:
            self.record_refusal(*unrecorded)
        if self._unrecorded:
            raise Refusal(503, _NO_AUDIT)

    async def score(
        self, read: Callable[[], Question], device: str | None, request_id: str
    ) -> tuple[Question, dict[str, Any]]:
        """What `read` finds in a request, and its audit record, once the log holds that."""
        self.check_room()
        self._room -= 1
        job = self._thread.submit(self._score, read, device, request_id)
        # Only a job that has not started can be cancelled.
        timer = asyncio.get_running_loop().call_later(MAX_WAIT_SECONDS, job.cancel)
        try:
            return await asyncio.wrap_future(job)
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise overloaded() from None
        finally:
            self._room += 1
            timer.cancel()

    def record_refusal(self, refusal: Refusal, sensor: str, device: str | None, request_id: str) -> None:
        """Audit a capture that gave no result. An unknown reader's id is a client's text, and stays out of the log."""
        if self._audit:
            with suppress(FpadError, Refusal):
                keys = {"model": self._engine.look_up(sensor).file.digest, "status": refusal.status}
                write = partial(self._audit.write_error, refusal.cause, sensor, device, **keys, request_id=request_id)
                self._record(write, sensor, device, request_id)

    async def exit_if_hung(self) -> None:
        """End the process, with a traceback, if the event loop or the scoring thread stops for a minute."""
        while True:
            self._thread.submit(faulthandler.dump_traceback_later, _HUNG_SECONDS, exit=True)
            await asyncio.sleep(_HUNG_SECONDS / 10)

    def _score(
        self, read: Callable[[], Question], device: str | None, request_id: str
    ) -> tuple[Question, dict[str, Any]]:
        question = read()
        record = {**question(self._engine).to_dict(), "request_id": request_id}
        if self._audit:
            self._record(partial(self._audit.write, record, device), record["sensor"], device, request_id)
        return question, record

    def _record(self, write: Callable[[], None], sensor: str, device: str | None, request_id: str) -> None:
        try:
            write()
        except OSError as error:
            _log.error("Can't write the audit log: %s", error)
            self._unrecorded = Refusal(503, _NO_AUDIT), sensor, device, request_id
            raise Refusal(503, _NO_AUDIT) from None
        self._unrecorded = None
