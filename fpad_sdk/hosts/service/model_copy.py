"""The last good model. The supervisor verifies the operator's file and copies it; workers open only the copy.

So a worker that starts while the operator's file is bad, or half written, serves what the others do.
"""

from pathlib import Path

from fpad_sdk.engine import PadEngine
from fpad_sdk.hosts.service.settings import Settings
from fpad_sdk.scoring.catalogue import ModelFile


class Watch:
    """Tells when a file was written, replaced or removed, or a link to it was turned."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen = self._signature()

    def changed(self) -> bool:
        """Whether that happened since the last call."""
        before, self._seen = self._seen, self._signature()
        return before != self._seen

    def _signature(self) -> tuple[int, ...]:
        try:
            status = self._path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def open_engine(settings: Settings, model: Path | None) -> PadEngine:
    """An engine as the operator asked for it.

    Args:
        model: The file to open, or None for the starter model.
    """
    return PadEngine(model, backend=settings.backend, allow_unvalidated=settings.allow_unvalidated)


def publish(settings: Settings, copy: Path | None) -> ModelFile:
    """Verify the operator's model by running it, and only then replace the copy. A fault is an `FpadError`.

    Args:
        copy: What the workers open. None for the starter model, which is only verified.
    """
    file = ModelFile.read(settings.model)
    sensors = file.model.sensors  # Parsed here, so that an error names the operator's file.
    draft = copy and copy.with_suffix(".draft")
    if draft:
        draft.write_bytes(file.data)
    with open_engine(settings, draft) as engine:
        for sensor in sensors:
            engine.look_up(sensor)
    if draft and copy:
        draft.replace(copy)
    return file
