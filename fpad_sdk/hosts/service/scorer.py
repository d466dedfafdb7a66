"""A worker's engine, on a thread of its own, so that the event loop can refuse and time out while it scores."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from fpad_sdk.engine import PadEngine
from fpad_sdk.hosts.audit import AuditLog
from fpad_sdk.hosts.service.body import capture_in
from fpad_sdk.hosts.service.model_copy import Watch, open_engine
from fpad_sdk.hosts.service.refusal import Refusal, overloaded
from fpad_sdk.hosts.service.schema import ScoreOptions
from fpad_sdk.hosts.service.settings import MAX_WAIT_SECONDS, Settings
from fpad_sdk.scoring.catalogue import ModelFile

_log = logging.getLogger(__name__)
_NO_AUDIT = "The audit log can't be written, so there is no result. Check its disk and its permissions."


class Scorer:
    """Scores one capture at a time, from a bounded queue. `model` is the hash of the model in use."""

    def __init__(self, settings: Settings, copy: Path | None, audit: AuditLog | None) -> None:
        self._settings, self._copy, self._audit = settings, copy, audit
        self._watch = Watch(copy) if copy else None
        self._engine, self.model = self._open()
        self._thread = ThreadPoolExecutor(1, "fpad")
        self.queued, self.busy_seconds = 0, 0.0

    def check_room(self) -> None:
        """Refuse the request if the queue is full."""
        if self.queued >= self._settings.queue:
            raise overloaded()

    def check_audit_log(self) -> None:
        """Refuse the request if the audit log can't be opened."""
        try:
            if self._audit:
                self._audit.check()
        except OSError:
            raise Refusal(503, _NO_AUDIT) from None

    async def score(self, body: bytes, content_type: str, sensor: str, options: ScoreOptions) -> dict[str, Any]:
        """The audit record of a request's capture, once the log holds it."""
        self.check_room()
        self.queued += 1
        job = self._thread.submit(self._score, body, content_type, sensor, options)
        # Only a job that has not started can be cancelled.
        timer = asyncio.get_running_loop().call_later(MAX_WAIT_SECONDS, job.cancel)
        try:
            return await asyncio.wrap_future(job)
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise overloaded() from None
        finally:
            self.queued -= 1
            timer.cancel()

    async def follow_model(self) -> None:
        """If the supervisor has published another model, load it beside the old one and switch between captures."""
        if self._watch and self._watch.changed():
            engine, model = await asyncio.to_thread(self._open)
            await asyncio.wrap_future(self._thread.submit(self._switch, engine, model))

    def close(self) -> None:
        """Finish the capture in hand, and release the engine."""
        self._thread.shutdown(cancel_futures=True)
        self._engine.close()

    def _open(self) -> tuple[PadEngine, str]:
        return open_engine(self._settings, self._copy), ModelFile.read(self._copy).digest

    def _switch(self, engine: PadEngine, model: str) -> None:
        old, self._engine, self.model = self._engine, engine, model
        old.close()

    def _score(self, body: bytes, content_type: str, sensor: str, options: ScoreOptions) -> dict[str, Any]:
        start = time.monotonic()
        try:
            record = self._engine.score(capture_in(body, content_type), sensor, finger=options.finger).to_dict()
        finally:
            self.busy_seconds += time.monotonic() - start
        try:
            if self._audit:
                self._audit.write(record, options.device)
        except OSError as error:
            _log.error("Can't write the audit log: %s", error)
            raise Refusal(503, _NO_AUDIT) from None
        return record
