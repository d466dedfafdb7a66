"""The optimisers that a recipe can name."""

from typing import Any

import torch
from torch import Tensor, nn

from fpad_sdk.recipes import Recipe

# A kernel turns by about this many learning rates, in radians, at each step.
_MUON_TURN = 12
_MUON_MOMENTUM = 0.9


def make_optimiser(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    # Decay on a batch norm's scale switches weak channels off for good, and their weights then sink to subnormal
    # numbers, for which Intel's processors take a slow path.
    groups: list[dict[str, Any]] = [
        {"params": [one for one in parameters if one.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [one for one in parameters if one.ndim <= 1], "weight_decay": 0},
    ]
    if recipe.optimiser == "rmsprop":
        return torch.optim.RMSprop(groups, recipe.learning_rate, alpha=0.9)
    kinds: dict[str, type[torch.optim.Adam]] = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "muon": _Muon}
    return kinds[recipe.optimiser](groups, recipe.learning_rate, foreach=True)


class _Muon(torch.optim.AdamW):
    """Orthogonalised momentum for convolutions' kernels, and AdamW for the rest.

    It gets further than AdamW in the few steps that a CPU affords. torch's own Muon takes no kernels, and works
    in bfloat16, which most CPUs only emulate.
    """

    def step(self, closure: Any = None) -> Any:
        with torch.no_grad():
            for group in self.param_groups:
                for kernel in group["params"]:
                    if kernel.ndim == 4 and kernel.grad is not None:
                        self._turn(kernel, kernel.grad, group["lr"])
                        kernel.grad = None
        return super().step(closure)

    def _turn(self, kernel: Tensor, gradient: Tensor, rate: float) -> None:
        # Adam's loading of a checkpoint expects a `step` in every state.
        state = self.state[kernel] = self.state[kernel] or {"step": torch.zeros(()), "mean": torch.zeros_like(kernel)}
        state["mean"].lerp_(gradient, 1 - _MUON_MOMENTUM)
        direction = _orthogonalised(gradient.lerp(state["mean"], _MUON_MOMENTUM).flatten(1)).reshape(kernel.shape)
        # Batch norm ignores a kernel's length, so it is kept, and the step is measured against it.
        length = kernel.norm()
        kernel.sub_(direction * (length * (rate * _MUON_TURN / len(kernel) ** 0.5)))
        kernel.mul_(length / (kernel.norm() + 1e-12))


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values near 1, by Muon's quintic Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-8)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
