"""The one training loop."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import binary_cross_entropy_with_logits

from fpad_sdk.capture.image import Grey
from fpad_sdk.errors import SettingError
from fpad_sdk.interfaces import Objective
from fpad_sdk.network import PadNetwork
from fpad_sdk.patches import NONE, PatchSet
from fpad_sdk.recipes import Recipe
from fpad_sdk.training.data.batches import Batches
from fpad_sdk.training.optimisers import make_optimiser
from fpad_sdk.training.run import Run

_WARM_UP = 0.1
_CHUNK_PIXELS = 2**18
_BATCH_NORM_BATCHES = 30
_LARGE_BLOCK = 31 * 2**20


def fit(
    network: PadNetwork,
    patches: PatchSet,
    rows: NDArray[np.intp],
    recipe: Recipe,
    run: Run,
    objective: Objective | None = None,
) -> None:
    """Train the network on these rows, in place, and leave it in evaluation mode on the run's device.

    An objective must have been prepared. Each process draws its own batches of `recipe.batch` patches.
    """
    network.to(run.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    # glibc keeps freed memory for reuse up to twice the largest block that it has seen freed. Without this one, it
    # hands each step's activations back to the kernel, and a third of a CPU's step goes to page faults.
    np.empty(_LARGE_BLOCK, np.uint8)
    batches = Batches(patches, rows, recipe, network.outputs, run.device)
    optimiser = make_optimiser(network, recipe)
    total = recipe.steps
    if recipe.epochs:
        labelled = np.count_nonzero(patches.labels["live"][rows] != NONE)
        total = math.ceil(recipe.epochs * labelled / (recipe.batch * run.accelerator.num_processes))
    state = {"network": network, "optimiser": optimiser, **(objective.state() if objective else {})}
    for step, rng in run.steps("training", total, state):
        batch = batches.draw(rng)
        with run.autocast():
            features = network.encode(batch.pixels)
        logits = network.classify(features.float())
        loss = binary_cross_entropy_with_logits(logits, batch.targets, batch.weights, reduction="sum") / len(logits)
        if objective:
            loss = loss + objective.loss(features.float(), batch.labels)
        loss.backward()
        run.average_gradients(network.parameters())
        for group in optimiser.param_groups:
            group["lr"] = recipe.learning_rate * (_one_cycle(step, total) if recipe.schedule == "one-cycle" else 1)
        optimiser.step()
        optimiser.zero_grad()
    _recompute_batch_norm(network, batches, run, min(total, _BATCH_NORM_BATCHES))
    if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
        raise SettingError("The training diverged, so nothing was written. Lower the recipe's learning_rate.")


def predict(network: PadNetwork, pixels: Grey) -> NDArray[np.float32]:
    with torch.inference_mode():
        logits: NDArray[np.float32] = network(torch.tensor(pixels, device=network.fusion.device)).cpu().numpy()
    return logits


def features_of(network: PadNetwork, pixels: Grey, *, every_layer: bool = False) -> NDArray[np.float32]:
    encode = network.layer_features if every_layer else network.encode
    chunk = max(1, _CHUNK_PIXELS // pixels[0].size)
    with torch.inference_mode():
        parts = (
            torch.tensor(pixels[n : n + chunk], device=network.fusion.device) for n in range(0, len(pixels), chunk)
        )
        return torch.cat([encode(part) for part in parts]).cpu().numpy()


def _one_cycle(step: int, total: int) -> float:
    done = (step + 0.5) / total
    return done / _WARM_UP if done < _WARM_UP else 0.5 + 0.5 * math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))


def _recompute_batch_norm(network: PadNetwork, batches: Batches, run: Run, count: int) -> None:
    """Measure the statistics anew for the final weights: the running ones lag, and differ between processes."""
    run.seed_torch(run.stage, "settling")
    rng = run.rng(run.stage, "settling")
    torch.optim.swa_utils.update_bn((batches.draw(rng).pixels for _ in range(count)), network)
    run.average([buffer for buffer in network.buffers() if buffer.is_floating_point()])
    network.eval()
