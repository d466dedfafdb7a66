"""The last good model. The supervisor verifies the operator's file, and workers get only what it has verified.

So a worker that starts while that file is bad, or half written, serves what the others do.
"""

import logging
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from attrs import field, frozen

from fpad_sdk.engine import PadEngine
from fpad_sdk.errors import FpadError, ModelError
from fpad_sdk.hosts.service.metrics import Metrics
from fpad_sdk.hosts.service.settings import ServiceSettings
from fpad_sdk.model.file import load_model
from fpad_sdk.sensor import Sensor

_log = logging.getLogger(__name__)
_NO_READER = Sensor("(none)", 500)


@frozen
class Verified:
    """A model that has run. `readers` are those that it is onboarded for, and `validated` has ids of theirs."""

    digest: str
    readers: dict[str, Sensor]
    validated: frozenset[str]
    pickled_engine: bytes = field(repr=False)


class EngineThread:
    """A worker's engine, on a thread of its own, so that the event loop can refuse and time out while it scores."""

    def __init__(self, model: Verified, name: str) -> None:
        self.model, self._thread = model, ThreadPoolExecutor(1, name)
        self._engine: PadEngine = pickle.loads(model.pickled_engine)

    def switch(self, model: Verified) -> None:
        """Load another model beside the old one, and change to it between two captures."""
        old, self._engine, self.model = self._engine, pickle.loads(model.pickled_engine), model
        self._thread.submit(old.close)

    def close(self) -> None:
        """Finish the capture in hand, drop those that wait, and release the engine."""
        self._thread.shutdown(cancel_futures=True)
        self._engine.close()


class WatchedModel:
    """Follows a model file, or stays with the starter model. A model that is bad at the start raises."""

    def __init__(self, path: Path | None, settings: ServiceSettings, metrics: Metrics, *, shadow: bool = False) -> None:
        self._path, self._settings, self._metrics, self._shadow = path, settings, metrics, shadow
        self._seen = self._signature()
        self.verified = self._verify()

    def update(self, *, forced: bool) -> bool:
        """Take up the file if it was written or replaced, or a link to it was turned. True for another model."""
        before, self._seen = self._seen, self._signature()
        if before == self._seen and not (forced and self._path):
            return False
        old, name = self.verified, "shadow" if self._shadow else "model"
        try:
            new = self._verify()
            if not self._shadow:
                self._check_readers(new)
        except Exception as error:  # No fault of a new file may end the service.
            self._count("refused")
            cause = str(error) if isinstance(error, FpadError) else repr(error)
            _log.error("The new %s is refused, and %s stays. %s", name, old.digest, cause)
            return False
        if new.digest == old.digest:
            return False
        self.verified = new
        self._count("accepted")
        _log.info("Changing to the %s %s", name, new.digest)
        return True

    def _count(self, outcome: str) -> None:
        if not self._shadow:
            self._metrics.model_changes.labels(outcome).inc()

    def _signature(self) -> tuple[int, ...]:
        with suppress(OSError):
            if status := self._path and self._path.stat():
                return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return ()

    def _verify(self) -> Verified:
        settings = self._settings
        with PadEngine(self._path, backend=settings.backend, allow_unvalidated=settings.allow_unvalidated) as engine:
            entries = [engine.look_up(sensor) for sensor in engine.model.sensors]
            for sensor in engine.registry.ids("sensor"):  # A vendor's package may bring its reader's model.
                with suppress(FpadError):
                    entries.append(engine.look_up(sensor))
            readers = {one.sensor.id: one.sensor for one in entries if one.onboarded}
            validated = frozenset(one.sensor.id for one in entries if one.reader.validated)
            return Verified(engine.look_up(_NO_READER).file.digest, readers, validated, pickle.dumps(engine))

    def _check_readers(self, new: Verified) -> None:
        old, settings = self.verified, self._settings
        losses = {}
        for name in old.readers.keys() if settings.allow_unvalidated else old.validated:
            if name not in new.readers:
                losses[name] = "lacks"
            elif name not in new.validated and not settings.allow_unvalidated:
                losses[name] = "is not validated for"
            elif _frames_differ(old.readers[name], new.readers[name]):
                losses[name] = "declares other frames for"
        if not losses:
            return
        cause = f"It {', and '.join(f'{loss} the reader {name!r}' for name, loss in sorted(losses.items()))}."
        # A door may be quiet, so a reader that someone onboarded counts as in use without a request.
        unused = load_model().sensors.keys() - self._metrics.readers_used()
        if losses.keys() - unused and not settings.allow_lost_readers:
            raise ModelError(f"{cause} Doors would stop. Restore the reader, or serve with --allow-lost-readers.")
        _log.warning("The new model loses a reader. %s", cause)


def _frames_differ(old: Sensor, new: Sensor) -> bool:
    """Whether captures that were read rightly no longer are. Declaring what was left open breaks none."""
    layout = ("width", "height", "bits", "packing", "stride", "header_bytes")
    changed = any(getattr(old, name) not in (None, getattr(new, name)) for name in layout)
    return changed or bool(old.differences(new))
