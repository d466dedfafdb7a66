"""Random changes to a batch of patches, N x size x size floats in 0..255, on the training device."""

import torch
from torch import Tensor
from torch.nn import functional

from fpad_sdk.recipes.schema import Augmentation

_NOISE_STEP = 37


def augment(patches: Tensor, settings: Augmentation) -> Tensor:
    """Changes that leave a patch's label as it is."""
    # A half turn is the one symmetry that keeps the ridges' direction.
    patches = torch.where(_uniform(patches) < 0, patches.flip(2) if settings.mirror else patches.flip(1, 2), patches)
    if settings.turns:
        patches = torch.where(_uniform(patches) < 0, patches.flip(1), patches)
        patches = torch.where(_uniform(patches) < 0, patches.transpose(1, 2), patches)
    if settings.crop:
        patches = _cropped(patches, settings.crop)
    if settings.sharpness:
        patches = torch.lerp(patches, _blurred(patches), _sometimes(patches) * settings.sharpness).clamp(0, 255)
    if settings.gamma:
        patches = 255 * (((patches + 0.5) / 255.5).log() * (_uniform(patches) * settings.gamma).exp()).exp()
    if settings.contrast:
        patches = torch.lerp(_mean(patches), patches, (_sometimes(patches) * settings.contrast).exp())
    patches = patches + _sometimes(patches) * (255 * settings.brightness)
    if settings.noise:
        patches = patches + _noise(patches) * (_sometimes(patches) * settings.noise)
    return patches.clamp(0, 255).round()


def _uniform(patches: Tensor) -> Tensor:
    """One number in -1..1 for each patch."""
    return torch.empty(len(patches), 1, 1, device=patches.device).uniform_(-1, 1)


def _sometimes(patches: Tensor) -> Tensor:
    """Like `_uniform`, but 0 for half of the patches, so that the network also sees them as they are."""
    return functional.softshrink(_uniform(patches) * 2, 1.0)


def _noise(patches: Tensor) -> Tensor:
    """Each patch gets its own stretch of one short sequence: drawing every pixel would slow a CPU's step by a fifth."""
    count, size, _ = patches.shape
    sequence = torch.randn(size * size + _NOISE_STEP * count, device=patches.device)
    return sequence.as_strided((count, size, size), (_NOISE_STEP, size, 1))


def _mean(patches: Tensor) -> Tensor:
    return patches.mean((1, 2), keepdim=True)


def _blurred(patches: Tensor) -> Tensor:
    padded = functional.pad(patches, (1, 1, 1, 1), mode="reflect")
    rows = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    return (rows[:, :, :-2] + 2 * rows[:, :, 1:-1] + rows[:, :, 2:]) / 16


def _cropped(patches: Tensor, most: float) -> Tensor:
    """A window with up to `most` of each side cut off, stretched back to the full size."""
    cut = torch.rand(len(patches), 2, device=patches.device) * most
    shift = cut * (2 * torch.rand_like(cut) - 1)
    transform = torch.cat([torch.diag_embed(1 - cut), shift[:, :, None]], 2)
    grid = functional.affine_grid(transform, list(patches[:, None].shape), align_corners=False)
    return functional.grid_sample(patches[:, None], grid, padding_mode="border", align_corners=False)[:, 0]
