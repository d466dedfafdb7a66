"""What a plugin can supply, and what it is given. Importing this module imports no torch.

A reader is a value, `Sensor`. The others are protocols: a plugin hands over a factory, which is called with
the settings of a recipe or a model file as keyword arguments.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from fpad_sdk.capture.image import Capture, Grey, Points
from fpad_sdk.fingers.survey import Finger, GraphExtractor
from fpad_sdk.patches import Patches, PatchSet
from fpad_sdk.sensor import Sensor

if TYPE_CHECKING:
    import torch
    from torch import Tensor, nn

__all__ = [
    "Backend",
    "BatchGraph",
    "Capture",
    "CompiledBackend",
    "Encoder",
    "Finger",
    "FrameBackend",
    "FrameRunner",
    "Generator",
    "GraphExtractor",
    "Grey",
    "Objective",
    "PatchExtractor",
    "PatchSet",
    "Patches",
    "Points",
    "Sensor",
    "TrainingContext",
]


@runtime_checkable
class PatchExtractor(Protocol):
    """Cuts square patches from a capture. Deterministic and thread-safe; training and scoring share it."""

    @property
    def size(self) -> int:
        """The side of a patch, in pixels."""

    @property
    def revision(self) -> int:
        """Raise it whenever the same capture would give other patches: older models are then refused."""

    def extract(self, capture: Capture, finger: Finger, minutiae: Points | None = None) -> Patches:
        """The patches, or none when there is nowhere to cut one.

        Args:
            capture: The grey image, near the pipeline's resolution.
            finger: The finger's mask.
            minutiae: The host's, already in the capture's pixels: rows of x, y and the direction in radians,
                counter-clockwise as displayed from the x axis.
        """


@runtime_checkable
class Encoder(Protocol):
    """A `torch.nn.Module` that turns patches into feature vectors. It must export to ONNX.

    Its factory builds the architecture alone, with random weights and without the network, because a model
    file supplies the weights. It may have a method `load_pretrained(source: str)`, which is called before
    training when the recipe sets `pretrained`.
    """

    @property
    def features(self) -> int:
        """The length of a feature vector."""

    def __call__(self, patches: Tensor) -> Tensor:
        """N x 1 x size x size floats in 0..1 to N x `features`.

        Args:
            patches: The batch. Any further normalisation happens in here.
        """


@runtime_checkable
class Backend(Protocol):
    """Runs one pipeline's network. Its factory is called as `factory(pipeline, registry, threads, **options)`."""

    @property
    def tolerance(self) -> float:
        """How far the sigmoid of an output may lie from ONNX Runtime's: 1e-4 in FP32, 1e-2 in FP16."""

    @property
    def batch_size(self) -> int | None:
        """How many patches fill the device, or None if it gains nothing from joining captures."""

    def run(self, patches: Grey) -> NDArray[np.float32]:
        """The N x outputs logits. Thread-safe.

        Args:
            patches: N x size x size uint8 pixels, for any N from 0 up.
        """

    def close(self) -> None:
        """Release the device. Calling it twice is harmless."""


@runtime_checkable
class CompiledBackend(Backend, Protocol):
    """A back end that `fpad compile` can build ahead of time.

    Its factory also takes `compile_only=True`, `precision` ("fp16" or "fp32") and `device` (a GPU's index). It then
    fills its cache, and need not be able to `run`.
    """

    @property
    def plan_path(self) -> Path:
        """The cached file that was built."""


@frozen
class BatchGraph:
    """An ONNX graph from N uint8 pictures of one `shape` to N float32 rows of `outputs` numbers.

    `around` gives its bytes, around those of the pipeline's network, which the back end may first convert to FP16.
    `batches` are the values of N to prepare for, in rising order up to the largest, and `usual` is the one to tune for.
    """

    around: Callable[[bytes], bytes]
    shape: tuple[int, int]
    outputs: int
    batches: tuple[int, ...]
    usual: int


class FrameRunner(Protocol):
    """A `BatchGraph` on a device."""

    def run(self, frames: Sequence[Grey], /) -> NDArray[np.float32]:
        """A row for each frame. Thread-safe.

        Args:
            frames: Any number of them, each of the graph's `shape`.
        """

    def close(self) -> None:
        """Release the device. Calling it twice is harmless."""


@runtime_checkable
class FrameBackend(Backend, Protocol):
    """A back end that also runs the whole way from frames to verdicts for `score_batch`, if it has a `batch_size`."""

    def for_frames(self, graph: BatchGraph) -> FrameRunner:
        """Load the graph, or raise `BackendError`. With `compile_only`, the answer has the graph's `plan_path`.

        Args:
            graph: The graph for one reader's frames.
        """


@runtime_checkable
class TrainingContext(Protocol):
    """What a generator or an objective gets from the training run, which may span several processes."""

    @property
    def device(self) -> torch.device:
        """Where this process's networks and tensors belong."""

    @property
    def is_main(self) -> bool:
        """Whether this is the one process that writes files."""

    @property
    def stage(self) -> str:
        """Which network of the run is training, such as "fold 2 of 5". Empty if there is only one."""

    @property
    def sheets(self) -> Path | None:
        """A folder for pictures of a generator's output. They show real prints, so it is None unless asked for."""

    def rng(self, *key: str | int) -> np.random.Generator:
        """Random numbers that are the same in every process.

        Args:
            *key: Names the stream. The numbers depend on it and on the run's seed alone.
        """

    def seed_torch(self, *key: str | int) -> None:
        """Seed torch alike in every process. Call it before building a network.

        Args:
            *key: As for `rng`.
        """

    def track[T](self, items: Iterable[T], label: str, total: int) -> Iterable[T]:
        """The items, with a progress bar if the user wants one.

        Args:
            items: What to iterate over.
            label: The bar's caption.
            total: How many items there are.
        """

    def steps(self, name: str, total: int, state: Mapping[str, Any]) -> Iterator[tuple[int, np.random.Generator]]:
        """The training steps that remain, each with random numbers of its own, with progress and checkpoints.

        Torch is seeded anew at each step, so a resumed run ends with the weights of one that was never stopped.

        Args:
            name: Names the loop and its checkpoint.
            total: The number of steps.
            state: All that the loop changes, as named objects with `state_dict` and `load_state_dict`.
        """

    def autocast(self) -> AbstractContextManager[Any]:
        """Mixed precision for a forward pass: bfloat16 where the device has it in hardware, and else float32."""

    def average_gradients(self, parameters: Iterable[Tensor]) -> None:
        """Average the gradients over the processes. Call it between `backward` and the optimiser's step.

        Args:
            parameters: Those that the optimiser updates.
        """

    def wait_for_everyone(self) -> None:
        """Block until every process gets here, as after the main one has written a file."""


@runtime_checkable
class Generator(Protocol):
    """Makes more training patches from the real ones.

    It may have a method `check(outline: PatchSet, target: str | None)`, which raises an `FpadError` for data or files
    that `fit` would refuse. It is called before any long work, with one blank patch and its labels for each capture.
    """

    def fit(self, patches: PatchSet, rows: NDArray[np.intp], target: str | None, run: TrainingContext) -> None:
        """Start afresh, and learn from these rows.

        Args:
            patches: Every patch of the run.
            rows: The only rows that it may read. The others are held out to estimate the error.
            target: The reader to adapt to, if there is one.
            run: The device, random numbers, progress and checkpoints.
        """

    def generate(
        self, patches: PatchSet, rows: NDArray[np.intp], target: str | None, run: TrainingContext
    ) -> Iterator[tuple[Grey, NDArray[Any]]]:
        """Chunks of new pixels with their `LABELS` rows.

        Args:
            patches: Every patch of the run.
            rows: The rows to make them from.
            target: The reader to adapt to, if there is one.
            run: The device, random numbers and progress.
        """


@runtime_checkable
class Objective(Protocol):
    """A further loss on the encoder's features, which may train parameters of its own.

    It may have a method `check`, as a `Generator` may.
    """

    def prepare(self, features: int, patches: PatchSet, rows: NDArray[np.intp], run: TrainingContext) -> nn.Module:
        """Start afresh, and return the module that holds the objective's own parameters.

        Args:
            features: The length of a feature vector.
            patches: Every patch of the run.
            rows: The rows that the network trains on. It may refuse them with a `DatasetError`.
            run: The device, random numbers and gradient averaging.
        """

    def state(self) -> dict[str, Any]:
        """What a checkpoint must hold: named objects with `state_dict` and `load_state_dict`."""

    def loss(self, features: Tensor, labels: NDArray[Any]) -> Tensor:
        """Update the objective's own parameters, and return the term to add to the encoder's loss.

        Args:
            features: The batch's feature vectors.
            labels: Their `LABELS` rows.
        """
