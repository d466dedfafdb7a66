"""The direction and the period of the ridges in training patches."""

import math

import numpy as np
from numpy.typing import NDArray

from fpad_sdk.capture.image import Grey
from fpad_sdk.patches import PatchSet

Rows = NDArray[np.intp]
# Ridge periods vary more than this within one finger.
SCALE_TOLERANCE = 0.1
_SAMPLE_PIXELS = 1 << 19


def rows_at_scale(patches: PatchSet, rows: Rows, reader: int) -> Rows:
    """The real rows of `reader`, and of each other reader those whose ridge period is nearest to its own."""
    labels = patches.labels[rows]
    scales = labels["rescaled"]
    # A turned or compressed view has lost much of its reader's texture.
    altered = labels["degraded"] | labels["view"]
    real = (~altered | (scales > 0)) & ~labels["generated"]
    chosen = real & (scales == 0)
    own = rows[chosen & (labels["sensor"] == reader)]
    if len(own) and scales.any():
        period = ridge_period(patches.pixels, own)
        for other in set(labels["sensor"][real]) - {reader}:
            theirs = real & (labels["sensor"] == other)
            mismatch = {
                scale: abs(math.log(ridge_period(patches.pixels, rows[theirs & (scales == scale)]) / period))
                # Resampling smooths the texture, so it has to gain something.
                + (SCALE_TOLERANCE if scale else 0)
                for scale in np.unique(scales[theirs])
            }
            chosen[theirs] = scales[theirs] == min(mismatch, key=mismatch.__getitem__)
    kept: Rows = rows[chosen]
    return kept


def ridge_period(pixels: Grey, rows: Rows) -> float:
    """The median wavelength, in pixels, of the spectral peak in a bounded sample of patches."""
    size = pixels.shape[-1]
    sample = pixels[rows[:: math.ceil(len(rows) * size**2 / _SAMPLE_PIXELS)]].astype(np.float32)
    window = np.outer(*[np.hanning(size).astype(np.float32)] * 2)
    spectra = np.abs(np.fft.rfft2((sample - sample.mean((1, 2), keepdims=True)) * window, (2 * size, 2 * size)))
    frequencies = np.hypot(np.fft.fftfreq(2 * size)[:, None], np.fft.rfftfreq(2 * size))
    ridges = frequencies > 1 / 32  # Longer waves are shading.
    return float(1 / np.median(frequencies[ridges][spectra[:, ridges].argmax(1)]))


def ridge_flow(pixels: Grey, block: int = 16) -> NDArray[np.complex128]:
    """Each block's orientation in doubled-angle form. The magnitude, from 0 to 1, is the coherence."""
    down, across = np.gradient(pixels.astype(np.float64), axis=(1, 2))
    count = pixels.shape[-1] // block
    gradients = np.asarray(across + 1j * down)[:, : count * block, : count * block]
    squared = np.square(gradients).reshape(-1, count, block, count, block)
    return squared.sum((2, 4)) / (np.abs(squared).sum((2, 4)) + 1e-9)
