"""The known-answer check that every back end passes before it scores."""

from itertools import cycle, islice

import numpy as np
from numpy.typing import NDArray

from fpad_sdk.capture.image import Grey
from fpad_sdk.errors import BackendError
from fpad_sdk.interfaces import Backend, FrameRunner
from fpad_sdk.model.reference import reference_patches
from fpad_sdk.model.schema import Model, Pipeline

# How many patches one capture gives. A GPU has other kernels, and the torch back end another graph, for each.
CAPTURE_BATCHES = (1, 12, 16, 32, 48, 64)
_CPU_BATCH = 16
_STEEPEST_SIGMOID = 0.25
# Rounding errors grow with an output, so beyond this size the limit is relative.
_ORDINARY_OUTPUT = 2.0


def check_known_answers(backend: Backend, pipeline: Pipeline, name: str, slope: float = 1.0) -> None:
    """Raise `BackendError` unless the back end reproduces the pipeline's reference outputs.

    The limit is the error in an output that could move a calibrated score by the back end's `tolerance`, whatever
    the calibration's offset.
    """
    patches, reference = reference_patches(pipeline.patch_size), np.array(pipeline.reference)
    limit = backend.tolerance / (_STEEPEST_SIGMOID * max(slope, 1.0))
    for count in CAPTURE_BATCHES if backend.batch_size else (_CPU_BATCH,):
        # The order shifts with each batch, so that outputs left over from the one before are wrong.
        rows = (np.arange(count) + np.arange(count) // 5 + CAPTURE_BATCHES.index(count)) % len(patches)
        logits, expected = backend.run(patches[rows]), reference[rows]
        allowed = limit * np.maximum(1, np.abs(expected) / _ORDINARY_OUTPUT)
        if logits.shape != expected.shape or not (np.abs(logits - expected) <= allowed).all():
            raise BackendError(
                f"In a batch of {count}, the back end '{name}' does not reproduce the model's reference outputs "
                f"closely enough to keep scores within {backend.tolerance:g}, so it scores nothing. "
                "Run `fpad doctor`, or use another back end or precision."
            )


def reference_frames(shape: tuple[int, int], dpi: float) -> list[Grey]:
    """Seven unlike ovals of bent, noisy ridges. A prime, so that no batch size lines up with their repeats."""
    rng, frames = np.random.default_rng(0), []
    for _ in range(7):
        # In pixels at 500 dpi, from about the middle.
        down, x = (
            np.float32(500 / dpi) * (np.arange(side, dtype=np.float32) - side * rng.uniform(0.45, 0.55))
            for side in shape
        )
        y, a, b, c = down[:, None], *rng.uniform(0, 6, 3).tolist()
        waves = np.sin(x / 23 + y / 31 + a) + np.sin(x / 29 - y / 19 + b)
        phase = np.hypot(x, np.minimum(y, y / 4)) * 0.7 + 1.5 * waves + np.arctan2(y - 9 * a, x + 9 * b) + c
        contact = (6 - 6 * np.hypot(x / min(110 + 3 * c, 0.9 * x[-1]), y / min(140, 0.9 * down[-1]))).clip(0, 1)
        ink = contact * (1 + np.tanh(2 * np.cos(phase) + 0.3 * waves + 0.6 * rng.standard_normal(shape, np.float32)))
        frames.append(np.asarray(230 - (70 + 3 * a) * ink, np.uint8))
    return frames


def check_frame_answers(
    runner: FrameRunner,
    frames: list[Grey],
    reference: NDArray[np.float32],
    batches: tuple[int, ...],
    scores: slice,
    tolerance: float,
) -> None:
    """Raise `BackendError` unless the runner gives ONNX Runtime's `reference` rows for the frames, in each batch size.

    Rounding may tip a patch to the next place, or a gate over its floor. So two of the frames may have other rows,
    as long as they have those in every batch.
    """

    def agree(rows: NDArray[np.float32], expected: NDArray[np.float32]) -> NDArray[np.bool_]:
        if rows.shape != expected.shape:
            return np.zeros(len(expected), bool)
        close = np.isclose(rows, expected, rtol=1e-3, atol=1e-3)
        # These frames' scores may all be near 0, where only their logarithms tell them apart.
        ours, theirs = (np.log(one[:, scores].clip(1e-9)) for one in (rows, expected))
        limit = tolerance / _STEEPEST_SIGMOID * np.maximum(1, np.abs(theirs) / _ORDINARY_OUTPUT)
        close[:, scores] = np.abs(ours - theirs) <= limit
        return np.asarray(close.all(1))

    first = runner.run(list(islice(cycle(frames), max(len(frames), batches[-1]))))[: len(frames)]
    if (same := agree(first, reference)).sum() < len(frames) - 2:
        raise BackendError("It does not reproduce ONNX Runtime's answers for whole frames.")
    expected = np.where(same[:, None], reference, first)
    for shift, count in enumerate(batches, 1):
        order = (np.arange(count) + shift) % len(frames)
        if not agree(runner.run([frames[one] for one in order]), expected[order]).all():
            raise BackendError(f"In a batch of {count}, it does not reproduce ONNX Runtime's answers for whole frames.")


def steepest_slope(model: Model, pipeline: Pipeline) -> float:
    """The `slope` for `check_known_answers`."""
    profiles = [profile for profile in model.readers if profile.pipeline == pipeline.id]
    calibrations = [gate.calibration for profile in profiles for gate in profile.gates]
    calibrations += [profile.calibration for profile in profiles]
    return max((calibration.slope for calibration in calibrations if calibration), default=1.0)
