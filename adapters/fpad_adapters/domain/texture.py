"""Layers that let a small generator learn a reader's texture in a few hundred steps."""

from typing import Any

import torch
from torch import Tensor, nn

_DARK = 0.1  # Added to the light, so that a black patch has a defined gain.


class Refiner(nn.Module):
    """Adds a learned correction to a draft that already has the right tone. It starts as the identity.

    It is given white noise, since a reader's grain is random and can't be computed from a smoother image.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(3, width, 3), nn.Conv2d(width, width, 3)
        self.last = nn.Conv2d(width, 1, 3)
        for parameter in self.last.parameters():
            nn.init.zeros_(parameter)

    def forward(self, draft: Tensor, context: Tensor, gain: Tensor | float = 1.0) -> Tensor:
        """Images in -1..1."""
        padded = nn.functional.pad(torch.cat([draft, standardised(draft)], 1), (3, 3, 3, 3), "reflect")
        inputs = torch.cat([padded, torch.randn_like(padded[:, :1])], 1).contiguous(memory_format=torch.channels_last)
        hidden = (self.first(inputs) * gain).relu()
        hidden = (self.second(hidden) + nn.functional.pad(context, (1, 1, 1, 1))).relu()
        return clipped(draft + 0.25 * self.last(hidden).float())


class _Clip(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor) -> Tensor:
        ctx.save_for_backward(images)
        return images.clamp(-1, 1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        (images,), (gradient,) = ctx.saved_tensors, gradients
        passed: Tensor = gradient * ((images.abs() <= 1) | (gradient * images > 0))
        return passed


def clipped(images: Tensor) -> Tensor:
    """Clip to -1..1, keeping the gradients that lead back into that range.

    Behind a plain `clamp`, a generator that one bad step has saturated gets no gradient, and stays white for good.
    """
    result: Tensor = _Clip.apply(images)
    return result


def fixed_pattern(images: Tensor) -> Tensor:
    """N x 1 x 2 x 2: the relative gain at each place in a camera's 2 x 2 cell of pixels.

    The FX2000 leaves such a pattern in every capture. It is measured, since a GAN keeps overshooting it.
    """
    # The window keeps ridges that the patch's edge cuts from leaking into the pattern.
    taper = torch.hann_window(images.shape[-1], device=images.device)
    means = nn.functional.pixel_unshuffle((images + 1 + _DARK) * taper * taper[:, None], 2).mean((2, 3))
    return (means / means.mean(1, keepdim=True)).view(-1, 1, 2, 2)


def with_pattern(images: Tensor, pattern: Tensor) -> Tensor:
    """The images with this fixed pattern in place of their own."""
    gains = (pattern / fixed_pattern(images).detach()).repeat(1, 1, images.shape[2] // 2, images.shape[3] // 2)
    return (images + 1 + _DARK) * gains - 1 - _DARK


def standardised(images: Tensor) -> Tensor:
    """Each image with a mean of 0 and a deviation near 1."""
    return nn.functional.group_norm(images, 1, eps=1e-3)


def input_channels(grain: float) -> int:
    """How many channels `with_grain` gives."""
    return 3 if grain else 1


def with_grain(images: Tensor, gain: float) -> Tensor:
    """A discriminator's input: the images and, unless `gain` is 0, their standardised form and its finest detail.

    Readers differ most in detail so faint that a discriminator needs a long training to notice it in the pixels.
    """
    if not gain:
        return images
    texture = standardised(images)
    # The second difference down and then across, to which ridges and pores hardly respond.
    detail = nn.functional.pad(texture.diff(2, dim=2).diff(2, dim=3), (1, 1, 1, 1))
    return torch.cat([images, texture, gain * detail], 1).contiguous(memory_format=torch.channels_last)
