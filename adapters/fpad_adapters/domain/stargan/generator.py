"""StarGAN: one generator that translates between all readers, trained on a few live captures of each."""

import math
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import torch
from attrs import define, field, frozen, validators
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, l1_loss, softplus

from fpad_adapters.domain.pairing import Pairing
from fpad_adapters.domain.routes import StyleRoute, across_sensors, bona_fide, readers_in, real_rows
from fpad_adapters.domain.stargan.networks import Critic, ResidualTranslator, Translator
from fpad_adapters.domain.texture import input_channels, with_grain
from fpad_adapters.domain.translation import (
    Restyler,
    Translate,
    descend,
    patch_size,
    to_device,
    to_images,
    weight,
    whole,
)
from fpad_sdk.errors import DatasetError
from fpad_sdk.interfaces import TrainingContext
from fpad_sdk.patches import PatchSet
from fpad_sdk.toolkit.ridges import Rows, rows_at_scale

_HISTOGRAM_PIXELS = 1 << 20


@frozen(eq=False)
class Pair:
    """A translation to train: `rows` of the reader `source` become `target`'s. `share` is its part of a batch."""

    rows: Rows
    source: int
    target: int
    share: float


@define(kw_only=True, eq=False)
class StarGan(Restyler):
    """`steps` counts the critic's, and the generator takes one in `critic_steps`. See docs/paper-plugins.md."""

    name = "stargan"
    captures: int = whole(25)
    blocks: int = whole(6, least=0)
    critic_layers: int = whole(6)
    focus: float = field(default=0.0, validator=[validators.ge(0), validators.le(1)])
    critic_steps: int = whole(5)
    penalty_weight: float = weight(10.0)
    class_weight: float = weight(1.0)
    cycle_weight: float = weight(10.0)
    steps: int = whole(200_000)
    batch: int = whole(16)
    _readers: list[str] = field(factory=list, init=False)

    def check(self, outline: PatchSet, target: str | None) -> None:
        rows = np.arange(len(outline.labels))
        patch_size(outline)
        across_sensors(outline, rows, target)
        _live_captures(outline, rows)

    def fit(self, patches: PatchSet, rows: Rows, target: str | None, run: TrainingContext) -> None:
        pairing, self._readers = self._pairing(patches, rows, target), list(readers_in(patches, rows))
        pairs, readers = self._pairs(patches, self._live_rows(patches, rows, run), pairing.routes), len(self._readers)
        run.seed_torch("stargan")
        network = (ResidualTranslator if self.residual else Translator)(readers, self.width, self.blocks).to(run.device)
        train = partial(self._train, network, patches, pairs, readers, run)
        self._fit(network, train, pairing, rows, run, blocks=self.blocks)

    def _pairing(self, patches: PatchSet, rows: Rows, target: str | None) -> Pairing:
        return Pairing(patches, across_sensors(patches, rows, target))

    def _live_rows(self, patches: PatchSet, rows: Rows, run: TrainingContext) -> Rows:
        """The rows of at most `captures` live captures of each reader."""
        chosen = [
            run.rng("stargan", reader).permutation(captures)[: self.captures]
            for reader, captures in _live_captures(patches, rows).items()
        ]
        return rows[np.isin(patches.labels["capture"][rows], np.concatenate(chosen))]

    def _pairs(self, patches: PatchSet, rows: Rows, routes: list[StyleRoute]) -> list[Pair]:
        """Every pair of readers, at the scale of each reader that a route leads to.

        The pairs on a route, and their reverses, get the share `focus` of the batch before the rest is dealt out.
        """
        readers, sensors = list(readers_in(patches, rows).values()), patches.labels["sensor"]
        found = []
        for destination in sorted({route.reader for route in routes}):
            scaled = rows_at_scale(patches, rows, destination)
            wanted = [
                {destination, sensor}
                for route in routes
                if route.reader == destination
                for sensor in set(sensors[route.content])
            ]
            for source, target in product(readers, readers):
                found.append((scaled[sensors[scaled] == source], source, target, {source, target} in wanted))
        focused = sum(is_wanted for *_, is_wanted in found)
        plain, extra = (1 - self.focus) / len(found), self.focus / focused
        return [
            Pair(own, readers.index(source), readers.index(target), plain + extra * is_wanted)
            for own, source, target, is_wanted in found
        ]

    def _translator(self, network: nn.Module, patches: PatchSet, rows: Rows, run: TrainingContext) -> Translate:
        one_hot = np.array([[reader == known for known in self._readers] for reader in patches.sensors], np.float32)
        for reader in readers_in(patches, rows):
            if reader not in self._readers:
                raise DatasetError(f"This StarGAN never saw '{reader}'. Fit it on that reader too.")
        return lambda content, style: network(
            to_images(patches.pixels[content], run),
            *(to_device(one_hot[patches.labels["sensor"][side]], run) for side in (content, style)),
        )

    def _train(
        self, network: nn.Module, patches: PatchSet, pairs: list[Pair], readers: int, run: TrainingContext
    ) -> None:
        size = patches.pixels.shape[-1]
        if isinstance(network, ResidualTranslator):
            for reader, rows in {pair.source: pair.rows for pair in pairs}.items():
                sample = rows[:: math.ceil(len(rows) * size**2 / _HISTOGRAM_PIXELS)]
                network.measure(reader, to_images(patches.pixels[sample], run))
        channels, window = input_channels(self.grain), min(self.crop or size, size)
        critic = Critic(channels, readers, self.width, self.critic_layers, window, self.residual).to(run.device)
        for step, rng, network_adam, critic_adam in self._steps(network, critic, run):
            real, source, target = self._batch(patches, pairs, readers, rng, run)
            generator_turn = (self.steps - 1 - step) % self.critic_steps == 0
            with run.autocast(), torch.set_grad_enabled(generator_turn):
                fake = network(real, source, target)
            # The critic stays in full precision: the penalty differentiates it twice.
            descend(self._critic_loss(critic, real, fake.detach(), source, target), critic_adam, run)
            if generator_turn:
                with run.autocast():
                    returned = network(fake, target, source)
                descend(self._generator_loss(critic, real, fake, returned, target), network_adam, run)

    def _batch(
        self, patches: PatchSet, pairs: list[Pair], readers: int, rng: np.random.Generator, run: TrainingContext
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Images, with their readers and the readers to translate them to."""
        # Systematic sampling, so that even a small batch has each pair in its share.
        edges = np.cumsum([pair.share for pair in pairs])[:-1]
        chosen = [pairs[index] for index in np.searchsorted(edges, (np.arange(self.batch) + rng.random()) / self.batch)]
        pixels = patches.pixels[np.array([rng.choice(pair.rows) for pair in chosen])]
        if not self.residual:  # Mirroring would shift the phase of the fixed pattern that it keeps.
            pixels = np.where(rng.random((self.batch, 1, 1)) < 0.5, pixels[:, :, ::-1], pixels)
        one_hot = np.eye(readers, dtype=np.float32)
        return (
            self._training_images(pixels, rng, run),
            to_device(one_hot[[pair.source for pair in chosen]], run),
            to_device(one_hot[[pair.target for pair in chosen]], run),
        )

    def _critic_loss(self, critic: Critic, real: Tensor, fake: Tensor, source: Tensor, target: Tensor) -> Tensor:
        """Equation 5, with equations 1 and 2. Without a penalty, equation 1 is the log loss as it is printed."""
        images = with_grain(torch.cat([real, fake]), self.grain)
        realness, readers = critic(images, torch.cat([source, target]))
        of_real, of_fake = realness.chunk(2)
        if self.penalty_weight:
            penalty = gradient_penalty(lambda between: critic(between, target)[0], *images.chunk(2))
            adversarial = of_fake.mean() - of_real.mean() + self.penalty_weight * penalty
        else:
            adversarial = softplus(of_fake).mean() + softplus(-of_real).mean()
        loss: Tensor = adversarial + self.class_weight * cross_entropy(readers[: len(real)], source)
        return loss

    def _generator_loss(self, critic: Critic, real: Tensor, fake: Tensor, returned: Tensor, target: Tensor) -> Tensor:
        """Equation 6, with equations 1, 3 and 4."""
        realness, readers = critic(with_grain(fake, self.grain), target)
        loss: Tensor = (
            (-realness if self.penalty_weight else softplus(-realness)).mean()
            + self.class_weight * cross_entropy(readers, target)
            + self.cycle_weight * l1_loss(returned, real)
        )
        return loss


def _live_captures(patches: PatchSet, rows: Rows) -> dict[str, NDArray[np.int32]]:
    labels = patches.labels[real_rows(patches, rows)]
    found = {}
    for reader, index in readers_in(patches, rows).items():
        found[reader] = np.unique(labels["capture"][(labels["sensor"] == index) & bona_fide(labels)])
        if not len(found[reader]):
            raise DatasetError(f"StarGAN learns from live captures, and '{reader}' has none. Add some.")
    return found


def gradient_penalty(realness: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    """How far the critic's slope lies from 1, somewhere between each real image and its translation."""
    between = real.lerp(fake, torch.rand(len(real), 1, 1, 1, device=real.device)).requires_grad_()
    (slope,) = torch.autograd.grad(realness(between).sum(), between, create_graph=True)
    norms: Tensor = torch.linalg.vector_norm(slope.flatten(1), dim=1)
    return (norms - 1).square().mean()
