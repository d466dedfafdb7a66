"""`PadEngine`: decode, check for a finger, cut patches, run the network, decide."""

import numbers
import threading
from collections.abc import Callable, Generator, Iterable, Mapping
from functools import partial
from operator import length_hint
from typing import Any, Self

from numpy.typing import ArrayLike

from fpad_sdk._support.checks import whole_number
from fpad_sdk._support.processes import Processes, in_processes, process_count
from fpad_sdk._support.threads import in_order
from fpad_sdk._support.workers import Workers
from fpad_sdk.capture.image import Capture
from fpad_sdk.capture.read import ImageLike
from fpad_sdk.errors import BackendError, ImageError, PluginError, SettingError, UnknownSensorError
from fpad_sdk.interfaces import Backend, PatchExtractor
from fpad_sdk.model.file import ModelPath
from fpad_sdk.model.schema import Model, Pipeline
from fpad_sdk.registry import Registry
from fpad_sdk.result import Reason, Result
from fpad_sdk.scoring.batch import Item, batch_plan, is_batch, items_of, score_chunk
from fpad_sdk.scoring.catalogue import Entry, ModelFile, look_up
from fpad_sdk.scoring.decision import DecisionRule
from fpad_sdk.scoring.frame_path import FramePath, frame_shape
from fpad_sdk.scoring.fusion import judge
from fpad_sdk.scoring.known_answers import check_known_answers, steepest_slope
from fpad_sdk.scoring.preparation import extractor_of
from fpad_sdk.scoring.route import Route
from fpad_sdk.scoring.touch import judge_touch
from fpad_sdk.sensor import Sensor

_MAX_ROUTES = 256
_MAX_FRAME_PATHS = 8  # Each holds memory on the device.
_LONGEST_ID_SHOWN = 200  # Longer text may be a capture, with the arguments swapped.


class PadEngine:
    """Tells live fingers from spoofs. Thread-safe and picklable; make one and keep it.

    Args:
        model: A `.fpad` file. Without one, the starter model scores, and a vendor's package may bring the model for
            its own reader.
        backend: The id of what runs the network.
        threads: The back end's own threads.
        allow_unvalidated: Gives decisions for readers whose error rates were never measured. They may be no better
            than chance.
        backend_options: Passed to the back end's factory.
        plugins: The packages whose plugins may load, as for `Registry`.
        providers: The package to trust for each disputed id, as for `Registry`.
        registry: The plugins to use, in place of `plugins` and `providers`.

    Raises:
        ModelError: The model file is missing, damaged or too new.
        BackendError: The back end is unknown, can't run, or gives wrong answers.
    """

    def __init__(
        self,
        model: ModelPath | None = None,
        *,
        backend: str = "onnxruntime",
        threads: int = 1,
        allow_unvalidated: bool = False,
        backend_options: Mapping[str, Any] | None = None,
        plugins: Iterable[str] | None = None,
        providers: Mapping[str, str] | None = None,
        registry: Registry | None = None,
    ) -> None:
        if not isinstance(allow_unvalidated, bool):  # The string "false" from a host's settings is true.
            raise SettingError(f"`allow_unvalidated` must be True or False, not {allow_unvalidated!r}.")
        self.__setstate__(
            (
                ModelFile.read(model),
                registry or Registry(plugins, providers),
                model is None,
                allow_unvalidated,
                (backend, whole_number("threads", threads), dict(backend_options or {})),
            )
        )

    def __getstate__(self) -> tuple[Any, ...]:
        return self._file, self.registry, self._vendor_models, self._allow_unvalidated, self._backend

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._file: ModelFile = state[0]
        self.registry: Registry = state[1]
        self._vendor_models, self._allow_unvalidated, self._backend = state[2:]
        self._lock = threading.Lock()
        self._closed = False
        self._workers = Workers()
        self._routes: dict[str | Sensor, Route] = {}
        self._loaded: dict[str, tuple[PatchExtractor, Backend]] = {}
        self._frame_paths: dict[Sensor, FramePath] = {}
        # A fault in the model or the back end shows at start-up, not with the first person at the reader.
        for pipeline in self.model.pipelines:
            self._load(pipeline, self.model)

    @property
    def model(self) -> Model:
        """The contents of the model file."""
        return self._file.model

    def look_up(self, sensor: str | Sensor) -> Entry:
        """How a reader is scored, without scoring anything.

        Args:
            sensor: A reader's id, or its `Sensor`.

        Returns:
            An entry with the reader's specification (`sensor`), whether the model was trained for it (`onboarded`),
            its profile with the threshold and `validated` (`reader`), the network that scores it (`pipeline`), and the
            model file with its hash (`file.digest`).

        Raises:
            UnknownSensorError: Nothing declares this id.
            ModelError: The specification disagrees with the one that the model was trained for.
        """
        if isinstance(sensor, str) and len(sensor) > _LONGEST_ID_SHOWN:
            raise UnknownSensorError(
                f"A text of {len(sensor):,} characters is no reader's id. Pass the capture first, then the reader."
            )
        return look_up(sensor, self._file, self.registry, vendor_models=self._vendor_models)

    def score(
        self,
        image: ImageLike | Capture,
        sensor: str | Sensor,
        *,
        minutiae: ArrayLike | None = None,
        threshold: float | None = None,
        finger: int | None = None,
    ) -> Result:
        """Score one capture.

        Args:
            image: An array, a path, a data URL, a PIL image, or an encoded file or a raw frame as bytes, as any other
                buffer or as a list of byte values.
            sensor: The reader's id, or its `Sensor`. It, never the file's header, gives the dpi and the polarity.
            minutiae: Rows of x, y and an angle: pixels from the top left of `image`, and degrees counter-clockwise
                from the x axis. Only a model with the minutiae extractor reads them.
            threshold: Replaces the reader's: above 0 and at most 1. It never overrides a reason.
            finger: Picks one image, counted from 0, of a file that holds several.

        Returns:
            The verdict. Let a person in on its `is_live`, and on nothing else.

        Raises:
            ImageError: The capture can't be read, is ambiguous or is past a limit.
        """
        route = self._route(sensor)
        return route.finish(route.prepare(image, minutiae, finger), _threshold(threshold))

    def score_touch(
        self, frames: Iterable[ImageLike | Capture], sensor: str | Sensor, *, threshold: float | None = None
    ) -> Result:
        """Score one touch: the frames that a reader streams while a finger lands, presses and lifts.

        The firmest and steadiest frame is judged. A few other well-pressed ones can fail the touch, but never pass it.

        Args:
            frames: Any iterable of what `score` takes, all of one size, and at most 1,000. It may reuse its buffer.
            sensor: The reader's id, or its `Sensor`.
            threshold: Replaces the reader's: above 0 and at most 1.

        Returns:
            The verdict. Its `frame` is the index of the one frame that the matcher may use.

        Raises:
            ImageError: A frame can't be read, has another size or is past the limit. The error has its `index`.
        """
        threshold = _threshold(threshold)
        return judge_touch(frames, self.look_up(sensor).sensor, partial(self.score, sensor=sensor, threshold=threshold))

    def score_batch(
        self,
        images: Iterable[ImageLike | Capture],
        sensor: str | Sensor,
        *,
        threshold: float | None = None,
        workers: int | None = None,
        processes: Processes = 1,
    ) -> list[Result]:
        """Score many captures, a bounded number at a time.

        Args:
            images: Any iterable of what `score` takes. Each capture is scored as it was when it was yielded.
            sensor: The reader's id, or its `Sensor`.
            threshold: Replaces the reader's: above 0 and at most 1.
            workers: Threads in this process. The default is as many as add speed: at most two.
            processes: The most processes to use, or "all" for one on each core, as in `map`. It can't be combined
                with `workers`.

        Returns:
            The results, in input order.

        Raises:
            ImageError: For the first bad image, with its `index`.
        """
        if not is_batch(images):
            raise ImageError("`score_batch` takes a list of captures. For one capture, call `score`.")
        route, threshold = self._route(sensor), _threshold(threshold)
        if workers is not None and processes != 1:
            raise SettingError("Give `workers` (threads) or `processes`, not both.")
        items = items_of(images, route.entry.sensor)
        if processes != 1 and (count := process_count(processes)) > 1:
            work = partial(_score_chunk, sensor, threshold)
            return list(self._spread(work, items, count, length_hint(images)))
        frames = self._frames(route, threshold)
        chunk, threads = batch_plan(route, frames)
        threads = threads if workers is None else whole_number("workers", workers)
        return list(in_order(partial(score_chunk, route, threshold, frames), items, chunk, threads))

    def map[T, R](
        self, work: Callable[[PadEngine, T], R], items: Iterable[T], *, processes: Processes = 1
    ) -> Generator[R]:
        """Yield `work(engine, item)` for each item, in input order, from several processes if asked.

        This process works too. Worker processes start only for more than about a second of work, each with a copy
        of the engine, and stay until `close`. A script needs no `if __name__ == "__main__"`. If a worker fails, its
        share is done here, with a `RuntimeWarning`.

        Args:
            work: A function of an importable module, or a `functools.partial` of one. It may be called from two threads
                at once, and again for an item that a worker did not finish.
            items: Picklable values, which must not change once they are yielded.
            processes: The most processes to use, this one included and never more than the cores; or "all".
        """
        return self._spread(partial(_each, work), items, process_count(processes), length_hint(items))

    def close(self) -> None:
        """Release the back ends and any worker processes now, and not when the engine is collected."""
        self._workers.close()
        with self._lock:
            self._closed = True
            self._routes.clear()
            while self._frame_paths:
                self._frame_paths.popitem()[1].close()
            while self._loaded:
                self._loaded.popitem()[1][1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _spread[T, R](
        self, work: Callable[[PadEngine, list[T]], list[R]], items: Iterable[T], processes: int, at_least: int
    ) -> Generator[R]:
        threads = 1 if any(backend.batch_size for _, backend in self._loaded.values()) else 2
        return in_processes(work, self, items, self._workers, processes=processes, threads=threads, at_least=at_least)

    def _route(self, sensor: str | Sensor) -> Route:
        if isinstance(sensor, str | Sensor) and (route := self._routes.get(sensor)):
            return route
        entry = self.look_up(sensor)
        fixed_reason = None
        if not entry.reader.validated and not self._allow_unvalidated:
            fixed_reason = Reason.SENSOR_NOT_VALIDATED if entry.onboarded else Reason.SENSOR_NOT_ONBOARDED
        rule = DecisionRule(
            entry.reader, entry.pipeline.outputs, entry.pipeline.pooling, fixed_reason, entry.file.digest
        )
        with self._lock:
            if len(self._routes) >= _MAX_ROUTES:
                self._routes.clear()
            route = self._routes[sensor] = Route(entry, *self._load(entry.pipeline, entry.file.model), rule)
        return route

    def _frames(self, route: Route, threshold: float | None) -> FramePath | None:
        """The reader's graph holds its own threshold, so it serves no other."""
        if threshold is not None or not (shape := frame_shape(route)):
            return None
        with self._lock:
            if route.entry.sensor not in self._frame_paths and len(self._frame_paths) < _MAX_FRAME_PATHS:
                self._frame_paths[route.entry.sensor] = FramePath(route, shape)
            return None if self._closed else self._frame_paths.get(route.entry.sensor)

    def _load(self, pipeline: Pipeline, model: Model) -> tuple[PatchExtractor, Backend]:
        if self._closed:
            raise BackendError("This engine was closed. Make a new one.")
        if pipeline.id not in self._loaded:
            name, threads, options = self._backend
            extractor = extractor_of(pipeline, self.registry)
            try:
                backend = self.registry.create("backend", name, pipeline, self.registry, threads, **options)
            except PluginError as error:
                if name in self.registry.ids("backend"):
                    raise
                raise BackendError(str(error)) from None  # Hosts catch this type to fall back on another back end.
            try:
                check_known_answers(backend, pipeline, name, steepest_slope(model, pipeline))
            except BackendError:
                backend.close()
                raise
            self._loaded[pipeline.id] = extractor, backend
        return self._loaded[pipeline.id]


def results_at(engine: PadEngine, capture: Capture, sensor: str, *thresholds: float | None) -> list[Result]:
    """What `engine.score` gives at each threshold, from one run of the network."""
    route = engine._route(sensor)
    prepared = route.prepare(capture)
    logits = route.backend.run(prepared.patches.pixels)
    return [judge(route.rule, prepared, logits, _threshold(threshold)) for threshold in thresholds]


def _score_chunk(sensor: str | Sensor, threshold: float | None, engine: PadEngine, chunk: list[Item]) -> list[Result]:
    route = engine._route(sensor)
    return score_chunk(route, threshold, engine._frames(route, threshold), chunk)


def _each[T, R](work: Callable[[PadEngine, T], R], engine: PadEngine, chunk: list[T]) -> list[R]:
    return [work(engine, item) for item in chunk]


def _threshold(value: float | None) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) <= 1:
        raise SettingError(f"`threshold` must be a number above 0 and at most 1, not {value!r}.")
    return float(value)
