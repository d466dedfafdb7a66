"""Our own encoder: a small plain convolutional network, sized for about a millisecond a capture."""

import math
from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn


class RidgeNet(nn.Module):
    """`layers` lists each convolution's output channels, kernel size and stride.

    Channels come in multiples of 16, and there is nothing but convolution, batch norm and ReLU, because CPU
    runtimes fuse exactly that and run it near the core's peak. Without `padded`, no work goes to the zeros
    around a patch, which saves a third.
    """

    def __init__(
        self, layers: Sequence[Sequence[int]] = ((16, 4, 2), (32, 3, 2), (48, 3, 2), (64, 3, 1)), padded: bool = True
    ) -> None:
        super().__init__()
        blocks: list[nn.Module] = []
        self.features = 2
        for channels, kernel, stride in layers:
            kind = nn.Conv2d if blocks else _Stem
            convolution = kind(self.features, channels, kernel, stride, (kernel - 1) // 2 * padded, bias=False)
            blocks += [convolution, nn.BatchNorm2d(channels), _Relu(inplace=True)]
            self.features = channels
        self.body = nn.Sequential(*blocks)

    def forward(self, patches: Tensor) -> Tensor:
        features: Tensor = self.body(self._channels(patches)).mean((2, 3))
        return features

    def layer_features(self, patches: Tensor) -> Tensor:
        """Each ReLU's mean over the patch. The last layer has dropped much that a new reader or material needs."""
        values, means = self._channels(patches), []
        for layer in self.body:
            values = layer(values)
            if isinstance(layer, nn.ReLU):
                means.append(values.mean((2, 3)))
        return torch.cat(means, 1)

    def _channels(self, patches: Tensor) -> Tensor:
        # One channel shows the texture of a faint print as clearly as a firm one's. The other keeps the depth of
        # the ridges, since a cast can be darker than skin ever is. The reader's gain changes neither.
        levels = patches * (4 / (patches.amax((2, 3), keepdim=True) + 0.02)) - 2.5
        centred = levels - levels.mean((2, 3), keepdim=True)
        texture = centred / (centred.abs().mean((2, 3), keepdim=True) + 0.048)
        return torch.cat([texture, levels], 1)


class _Relu(nn.ReLU):
    """The same function and gradient as ReLU, whose own backward pass in bfloat16 takes a tenth of a CPU's step."""

    def forward(self, input: Tensor) -> Tensor:
        return nn.functional.leaky_relu_(input, 0.0) if self.training else super().forward(input)


class _Stem(nn.Conv2d):
    """A convolution whose kernels are parameterised in a DCT basis, with high frequencies boosted.

    Ridges hold most of a patch's power, and the grain that gives a spoof away very little, so plain kernels
    learn the grain last. Outside training it is a plain convolution, and costs nothing more.
    """

    waves: Tensor

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, padding: int, *, bias: bool) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding, bias=bias)
        self.amounts = nn.Parameter(self.weight.detach().flatten(2).clone())
        self.weight.requires_grad_(False)
        steps = torch.arange(kernel, dtype=torch.float32)
        cosines = nn.functional.normalize(torch.cos(math.pi * steps[:, None] * (steps + 0.5) / kernel))
        cycles = steps / (2 * kernel)
        gains = (torch.hypot(cycles[:, None], cycles) + 0.05).clamp(min=0.15).square().reshape(-1, 1)
        self.register_buffer("waves", torch.kron(cosines, cosines) * gains / gains.mean(), persistent=False)

    def _kernels(self) -> Tensor:
        return (self.amounts @ self.waves).reshape(self.weight.shape)

    def forward(self, values: Tensor) -> Tensor:
        kernels: Tensor = self.weight
        if self.training:
            values, kernels = values.contiguous(memory_format=torch.channels_last), self._kernels()
        return nn.functional.conv2d(values, kernels, self.bias, self.stride, self.padding)

    def train(self, mode: bool = True) -> Self:
        if self.training and not mode:
            with torch.no_grad():
                self.weight.copy_(self._kernels())
        return super().train(mode)
