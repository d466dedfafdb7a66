"""UMG: AdaIN style transfer between patches."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from attrs import define, field, validators
from torch import Tensor, nn
from torch.nn.functional import softplus

from fpad_adapters.domain.pairing import Pairing
from fpad_adapters.domain.routes import across_materials, across_sensors
from fpad_adapters.domain.texture import input_channels, with_grain
from fpad_adapters.domain.translation import Restyler, Translate, descend, patch_size, to_images, weight, whole
from fpad_adapters.domain.umg.networks import LEVELS, Backbone, StyleTransfer, discriminator, moments
from fpad_sdk.interfaces import TrainingContext
from fpad_sdk.patches import PatchSet
from fpad_sdk.toolkit.pretrained import IMAGENET, load_pretrained
from fpad_sdk.toolkit.ridges import Rows

_ROUTES = {"sensors": across_sensors, "materials": across_materials}


@define(kw_only=True, eq=False)
class Umg(Restyler):
    """Gives patches another reader's style, or a style between two materials. See docs/paper-plugins.md."""

    name = "umg"
    mode: str = field(default="sensors", validator=validators.in_(tuple(_ROUTES)))
    backbone: str = field(default="vgg19", validator=validators.in_(tuple(LEVELS)))
    pretrained: str = field(default=IMAGENET, validator=validators.instance_of(str))
    levels: int = whole(4)
    discriminator_layers: int = whole(4)
    candidates: int = whole(16)
    interpolation: float = field(validator=[validators.gt(0), validators.le(1)])
    content_weight: float = weight(0.001)
    style_weight: float = weight(0.002)
    adversarial_weight: float = weight(1.0)
    steps: int = whole(50_000)
    batch: int = whole(8)

    @interpolation.default
    def _interpolation(self) -> float:
        """Half way between two materials lies a new one; half way between two readers lies neither."""
        return 0.5 if self.mode == "materials" else 1.0

    def check(self, outline: PatchSet, target: str | None) -> None:
        patch_size(outline)
        _ROUTES[self.mode](outline, np.arange(len(outline.labels)), target)
        if self.weights is None or not Path(self.weights).expanduser().exists():
            backbone = Backbone(self.backbone, LEVELS[self.backbone][: self.levels])
            load_pretrained(backbone.body, self.backbone, self.pretrained)

    def fit(self, patches: PatchSet, rows: Rows, target: str | None, run: TrainingContext) -> None:
        pairing, levels = self._pairing(patches, rows, target), LEVELS[self.backbone][: self.levels]
        run.seed_torch("umg")
        network = StyleTransfer(self.backbone, levels, self.width, self.residual).to(run.device)
        purpose = {key: getattr(self, key) for key in ("mode", "backbone", "interpolation")}
        train = partial(self._train, network, pairing, run)
        self._fit(network, train, pairing, rows, run, **purpose, levels=len(levels), target=target)

    def _pairing(self, patches: PatchSet, rows: Rows, target: str | None) -> Pairing:
        return Pairing(patches, _ROUTES[self.mode](patches, rows, target), self.candidates)

    def _translator(self, network: nn.Module, patches: PatchSet, rows: Rows, run: TrainingContext) -> Translate:
        return lambda content, style: network(
            to_images(patches.pixels[content], run), to_images(patches.pixels[style], run), self.interpolation
        )[0]

    def _train(self, network: StyleTransfer, pairing: Pairing, run: TrainingContext) -> None:
        load_pretrained(network.backbone.body, self.backbone, self.pretrained)
        run.seed_torch("umg", "discriminator")
        judge = discriminator(input_channels(self.grain), self.width, self.discriminator_layers).to(run.device)
        for _, rng, network_adam, judge_adam in self._steps(network, judge, run):
            content, style = (
                self._training_images(pairing.patches.pixels[rows], rng, run) for rows in pairing.draw(self.batch, rng)
            )
            with run.autocast():
                images, wanted, style_features = network(content, style, self.interpolation)
                features = network.backbone(images)
                made, seen = with_grain(images, self.grain), with_grain(style, self.grain)
                fooled = judge(made).float()
            if self.backbone != "vgg19":
                # VGG's first level is close to the pixels. A ResNet's has lost their brightness and finest grain.
                features, style_features = [made, *features], [seen, *style_features]
            loss = (
                self.content_weight * distance(features[-1], wanted)
                + self.style_weight * style_loss(features, style_features)
                + self.adversarial_weight * softplus(-fooled).mean()
            )
            descend(loss, network_adam, run)
            with run.autocast():
                real, generated = judge(torch.cat([seen, made.detach()])).float().chunk(2)
            descend(softplus(-real).mean() + softplus(generated).mean(), judge_adam, run)


def distance(first: Tensor, second: Tensor) -> Tensor:
    """The Euclidean distance of each patch's features, averaged over the batch."""
    distances: Tensor = torch.linalg.vector_norm((first - second).flatten(1), dim=1)
    return distances.mean()


def style_loss(features: Sequence[Tensor], style_features: Sequence[Tensor]) -> Tensor:
    """The distances between the channels' means, and between their deviations, summed over the levels."""
    terms = [
        distance(got, wanted)
        for level, style in zip(features, style_features, strict=True)
        for got, wanted in zip(moments(level), moments(style), strict=True)
    ]
    return torch.stack(terms).sum()
