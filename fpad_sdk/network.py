"""The torch form of a pipeline's network. Training and the torch back end use it; plain scoring never does."""

from collections.abc import Sequence

import numpy as np
import safetensors.torch
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import pad

from fpad_sdk.errors import ModelError
from fpad_sdk.interfaces import Encoder
from fpad_sdk.model.schema import FUSION, Pipeline
from fpad_sdk.registry import Registry

SHARED_HEAD = "*"
_LIVE = "live:"


def live_output(sensor_id: str) -> str:
    return _LIVE + sensor_id


def gate_output(role: str, sensor_id: str) -> str:
    return f"{role}:{sensor_id}"


class PadNetwork(nn.Module):
    """An encoder, a live-or-spoof head for each reader in `heads`, their fusion, and the outputs named in `gates`."""

    def __init__(self, encoder: Encoder, heads: Sequence[str], gates: Sequence[str] = ()) -> None:
        super().__init__()
        self.encoder = encoder
        self.outputs = (*map(live_output, heads), FUSION, *gates)
        self.head_count = len(heads)
        self.heads = nn.Linear(encoder.features, len(heads) + len(gates))
        self.fusion = nn.Parameter(torch.zeros(len(heads)))

    def with_heads(self, heads: Sequence[str], gates: Sequence[str]) -> PadNetwork:
        """A network on the same encoder. A head that this one lacks starts as the mean of those of its kind."""
        network = PadNetwork(self.encoder, heads, gates)
        ours = [output for output in self.outputs if output != FUSION]
        with torch.no_grad():
            for row, output in enumerate(output for output in network.outputs if output != FUSION):
                kind = output[: output.index(":") + 1]
                kin = [
                    n for n, name in enumerate(ours) if (name == output if output in ours else name.startswith(kind))
                ]
                if kin:
                    network.heads.weight[row] = self.heads.weight[kin, -self.encoder.features :].mean(0)
                    network.heads.bias[row] = self.heads.bias[kin].mean()
        return network

    def add_outputs(self, outputs: Sequence[str], weights: ArrayLike, biases: ArrayLike) -> None:
        """Set linear outputs, each from a row of `weights` on the features of `encode` or of `layer_features`.

        A new name is appended, and a known one replaced. Every other output stays as it is.
        """
        names = [output for output in self.outputs if output != FUSION]
        added = [output for output in outputs if output not in names]
        new = self.fusion.new_tensor(np.asarray(weights))
        width = max(new.shape[1], self.heads.in_features)
        weight = pad(self.heads.weight.detach(), (width - self.heads.in_features, 0, 0, len(added)))
        bias = pad(self.heads.bias.detach(), (0, len(added)))
        rows = [[*names, *added].index(output) for output in outputs]
        weight[rows], bias[rows] = pad(new, (width - new.shape[1], 0)), bias.new_tensor(np.asarray(biases))
        self.heads = nn.Linear(width, len(bias), device="meta")
        self.heads.weight, self.heads.bias = nn.Parameter(weight), nn.Parameter(bias)
        self.outputs = (*self.outputs, *added)

    def encode(self, patches: Tensor) -> Tensor:
        """N x size x size in 0..255, of any dtype, to the last layer's features."""
        return self.encoder(self._scaled(patches))

    def layer_features(self, patches: Tensor) -> Tensor:
        """Every layer's features, joined, ending in those of `encode`. Only those if the encoder offers no more."""
        features: Tensor = getattr(self.encoder, "layer_features", self.encoder)(self._scaled(patches))
        return features

    def _scaled(self, patches: Tensor) -> Tensor:
        return patches.to(self.fusion.dtype).unsqueeze(1) / 255

    def classify(self, features: Tensor) -> Tensor:
        """Features to one logit for each of `outputs`. After `add_outputs` on every layer, it needs them all."""
        logits = self.heads(features)
        live, gates = logits[:, : self.head_count], logits[:, self.head_count :]
        # The logit of a weighted mean of the heads' probabilities. The floor is safe in half precision.
        weights = self.fusion.softmax(0)
        pro, contra = ((side.sigmoid() * weights).sum(1, keepdim=True) + 1e-4 for side in (live, -live))
        parts = [live, pro.log() - contra.log()]
        return torch.cat([*parts, gates] if gates.shape[1] else parts, 1)

    def forward(self, patches: Tensor) -> Tensor:
        wide = self.heads.in_features > self.encoder.features
        return self.classify(self.layer_features(patches) if wide else self.encode(patches)).float()


def load_network(pipeline: Pipeline, registry: Registry) -> PadNetwork:
    """The pipeline's network with its trained weights, on the CPU and in evaluation mode."""
    count = pipeline.outputs.index(FUSION)
    heads, gates = [output.removeprefix(_LIVE) for output in pipeline.outputs[:count]], pipeline.outputs[count + 1 :]
    # Building a network draws random numbers, and the host's sequence is not ours to move.
    with torch.random.fork_rng(devices=[]):
        encoder = registry.create("encoder", pipeline.encoder.id, **pipeline.encoder.settings)
        network = PadNetwork(encoder, heads, gates).eval()
    try:
        weights = safetensors.torch.load(pipeline.weights)
        if weights["heads.weight"].shape[1] > encoder.features:
            width = network.layer_features(torch.zeros(1, pipeline.patch_size, pipeline.patch_size)).shape[1]
            network.add_outputs([], np.empty((0, width)), [])
        network.load_state_dict(weights)
    except (RuntimeError, KeyError, safetensors.SafetensorError) as error:
        raise ModelError(
            f"The model's weights don't fit the installed encoder '{pipeline.encoder.id}'. Install the "
            f"version that trained it. ({error})"
        ) from error
    return network
