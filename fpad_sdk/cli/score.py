"""`fpad score`: files in, one row for each image or touch out."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, NamedTuple

import typer
from attrs import frozen

from fpad_sdk.capture.image import Capture
from fpad_sdk.capture.read import open_all
from fpad_sdk.cli import options
from fpad_sdk.cli.declaration import Declaration, declares_reader
from fpad_sdk.cli.inputs import Input, Inputs
from fpad_sdk.cli.output import FAILED, warn
from fpad_sdk.cli.overlay import draw_overlay, save_overlay
from fpad_sdk.cli.readers import caveats
from fpad_sdk.cli.rows import Row, Style, row_of, row_printer
from fpad_sdk.engine import PadEngine
from fpad_sdk.errors import ImageError, PluginError, SettingError
from fpad_sdk.hosts.audit import AuditLog, check_device
from fpad_sdk.result import Decision, Result
from fpad_sdk.sensor import Sensor


@declares_reader
def score(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="IMAGE_OR_FOLDER", help="Folders are searched throughout; - is standard input."),
    ],
    sensor: options.Sensor,
    declared: Declaration,
    model: options.Model = None,
    style: Annotated[Style, typer.Option("--format", "-f", help="How to print the rows.")] = "table",
    touch: Annotated[
        bool, typer.Option("--touch", help="Score each folder or multi-page file as the frames of one touch.")
    ] = False,
    threshold: Annotated[
        float | None, typer.Option(metavar="SCORE", help="Replace the reader's threshold: above 0, at most 1.")
    ] = None,
    overlay: Annotated[
        Path | None, typer.Option(metavar="FOLDER", file_okay=False, help="Save each print with its patches' scores.")
    ] = None,
    backend: options.Backend = "onnxruntime",
    allow_unvalidated: options.AllowUnvalidated = False,
    workers: options.Workers = None,
    audit_log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Append each row to this log, for `fpad monitor`.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="ID", help="The host's name for the physical reader, for the records.")
    ] = None,
) -> None:
    """Tell whether captures come from live fingers.

    Scores run from 0 to 1, and higher is more live. The exit status is 0 when every file was read, whatever
    the decisions; 1 when one was not; 2 for a wrong call.
    """
    if threshold is not None and not 0 < threshold <= 1:
        raise SettingError(f"--threshold must be above 0 and at most 1, not {threshold:g}.")
    check_device(device)
    inputs, failed = Inputs(paths, touches=touch), False
    with PadEngine(model, backend=backend, allow_unvalidated=allow_unvalidated) as engine:
        entry = engine.look_up(declared.reader(sensor, model))
        log = AuditLog(audit_log) if audit_log else None
        if overlay:
            overlay.mkdir(parents=True, exist_ok=True)
        for caveat in caveats(entry, allow_unvalidated):
            warn(caveat)
        write = row_printer(style, overlays=overlay is not None, touches=touch)
        scorer = _Scorer(entry.sensor, threshold, entry.reader.threshold, entry.file.digest, overlay is not None, touch)
        for name, row, picture in chain.from_iterable(engine.map(scorer, inputs, processes=workers or "all")):
            if overlay:  # Saved here, in input order, so that a name doesn't depend on which worker won.
                row["overlay"] = str(save_overlay(picture, overlay, name)) if picture else None
            if device:
                row["device"] = device
            if log:
                log.write(row)
            failed |= row["error"] is not None
            write(row)
    if inputs.passed_over:
        warn(f"Files passed over because their names are not those of images: {inputs.passed_over}.")
    if failed:
        raise typer.Exit(FAILED)


class _Scored(NamedTuple):
    name: str
    row: Row
    overlay: bytes | None = None


@frozen
class _Scorer:
    """Scores the images of one input. It is sent to the worker processes, so it holds no model."""

    sensor: Sensor
    threshold: float | None
    own_threshold: float
    model: str
    draws: bool
    touches: bool

    def __call__(self, engine: PadEngine, item: Input) -> list[_Scored]:
        if item.error:
            return [self._failure(item, item.error)]
        try:
            if item.frames:
                return self._folder(engine, item)
            images = open_all(item.source, self.sensor)
            if self.touches:
                result = engine.score_touch((decode() for decode in images), self.sensor, threshold=self.threshold)
                return [self._touch(engine, item, result, item, result.frame or 0)]
        except (ImageError, PluginError) as error:
            return [self._failure(item, str(error))]
        return [self._image(engine, item, decode, n if len(images) > 1 else None) for n, decode in enumerate(images)]

    def _folder(self, engine: PadEngine, folder: Input) -> list[_Scored]:
        """The folder's single images are one touch, and each multi-page file in it is another."""
        singles: list[Input] = []
        multi_page: list[Input] = []

        def frames() -> Iterator[Capture]:
            for file in folder.frames:
                images = open_all(file.source, self.sensor)
                (singles if len(images) == 1 else multi_page).append(file)
                if len(images) == 1:
                    yield images[0]()

        result = engine.score_touch(frames(), self.sensor, threshold=self.threshold)
        own = [self._touch(engine, folder, result, singles[result.frame or 0], 0)] if singles else []
        return own + [scored for file in multi_page for scored in self(engine, file)]

    def _touch(self, engine: PadEngine, item: Input, result: Result, file: Input, page: int) -> _Scored:
        picture = None
        if self.draws:
            capture = open_all(file.source, self.sensor)[page]()
            picture = draw_overlay(capture, result, engine.look_up(self.sensor).pipeline)
        row = row_of(item.path, result) | {"frame_path": None if result.frame is None else file.path}
        return _Scored(item.name, row, picture)

    def _image(self, engine: PadEngine, item: Input, decode: Callable[[], Capture], finger: int | None) -> _Scored:
        try:
            capture = decode()
            result = engine.score(capture, self.sensor, threshold=self.threshold)
        except (ImageError, PluginError) as error:
            return self._failure(item, str(error), finger)
        picture = draw_overlay(capture, result, engine.look_up(self.sensor).pipeline) if self.draws else None
        name = item.name if finger is None else f"{item.name}.{finger}"
        return _Scored(name, row_of(item.path, result, finger), picture)

    def _failure(self, item: Input, error: str, finger: int | None = None) -> _Scored:
        result = Result(
            decision=Decision.NO_DECISION,
            score=None,
            threshold=self.threshold or self.own_threshold,
            reason=None,
            sensor=self.sensor.id,
            model=self.model,
        )
        return _Scored(item.name, row_of(item.path, result, finger, error))
