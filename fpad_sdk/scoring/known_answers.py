"""The known-answer check that every back end passes before it scores."""

import numpy as np

from fpad_sdk.errors import BackendError
from fpad_sdk.interfaces import Backend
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


def steepest_slope(model: Model, pipeline: Pipeline) -> float:
    """The `slope` for `check_known_answers`."""
    profiles = [profile for profile in model.readers if profile.pipeline == pipeline.id]
    calibrations = [gate.calibration for profile in profiles for gate in profile.gates]
    calibrations += [profile.calibration for profile in profiles]
    return max((calibration.slope for calibration in calibrations if calibration), default=1.0)
