"""What the generators share: settings, adversarial steps, saved weights, labelled output, and the sheet to look at."""

import io
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from attrs import define, field, validators
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin
from torch import Tensor, nn
from torch.optim import Adam

from fpad_adapters.domain.pairing import Pairing
from fpad_adapters.domain.routes import readers_in
from fpad_adapters.domain.weights_file import WeightsFile
from fpad_sdk.errors import ModelError, SettingError
from fpad_sdk.interfaces import Grey, TrainingContext
from fpad_sdk.patches import PatchSet
from fpad_sdk.toolkit import OutputKind, write_output
from fpad_sdk.toolkit.ridges import Rows

# Content rows and style rows to images in -1..1.
Translate = Callable[[Rows, Rows], Tensor]
Chunks = Iterator[tuple[Grey, NDArray[Any]]]
# Its number, its random numbers, and the optimisers of the network and of its opponent.
Step = tuple[int, np.random.Generator, Adam, Adam]
_CHUNK_PIXELS = 1 << 18
_SHEET_COLUMNS = 16
_SHEET = OutputKind("a generator's sheet", rb"\x89PNG.{0,100}tEXtSoftware\0fpad sheet")
_MAX_GRADIENT_NORM = 1.0


def whole(default: int, least: int = 1) -> Any:
    """A setting that is a whole number."""
    return field(default=default, validator=[validators.instance_of(int), validators.ge(least)])


def weight(default: float) -> Any:
    """A setting that is a finite number from 0 up."""
    return field(default=default, validator=[validators.ge(0), validators.lt(float("inf"))])


def patch_size(patches: PatchSet) -> int:
    size: int = patches.pixels.shape[-1]
    if size % 16 or size < 32:
        raise SettingError(f"A generator needs a patch size of 32, 48, 64, ..., not {size}. Set the extractor's size.")
    return size


def to_device(array: NDArray[Any], run: TrainingContext) -> Tensor:
    """From pinned memory, so that the host doesn't wait for the GPU."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor.pin_memory().to(run.device, non_blocking=True) if run.device.type == "cuda" else tensor


def to_images(pixels: Grey, run: TrainingContext) -> Tensor:
    """N x size x size in 0..255 to N x 1 x size x size in -1..1."""
    return to_device(pixels, run).unsqueeze(1) / 127.5 - 1


def descend(loss: Tensor, optimiser: Adam, run: TrainingContext) -> None:
    """One step, the same in every process, for this optimiser's parameters and no others."""
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    optimiser.zero_grad()
    loss.backward(inputs=parameters)
    run.average_gradients(parameters)
    # A discriminator now and then sends a gradient tens of times the usual, which Adam turns into a leap.
    nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM)
    optimiser.step()


@define(kw_only=True, eq=False)
class Restyler(ABC):
    """A generator whose network redraws a content patch after a style patch, and trains against a discriminator."""

    name: ClassVar[str]
    steps: int
    width: int = whole(64)
    residual: bool = field(default=False, validator=validators.instance_of(bool))
    grain: float = weight(0.0)
    crop: int = whole(0, least=0)
    learning_rate: float = weight(1e-4)
    count: int = whole(200_000)
    weights: str | None = field(default=None, validator=validators.optional(validators.instance_of(str)))
    _network: nn.Module | None = field(default=None, init=False, repr=False)

    @abstractmethod
    def _pairing(self, patches: PatchSet, rows: Rows, target: str | None) -> Pairing: ...

    @abstractmethod
    def _translator(self, network: nn.Module, patches: PatchSet, rows: Rows, run: TrainingContext) -> Translate: ...

    def generate(self, patches: PatchSet, rows: Rows, target: str | None, run: TrainingContext) -> Chunks:
        """At most `count` translations. Each keeps its content's labels, but for the reader, which is its style's."""
        if self._network is None:
            raise SettingError(f"The generator '{self.name}' is not trained yet. Call `fit` before `generate`.")
        pairing = self._pairing(patches, rows, target)
        return self._chunks(self._translator(self._network, patches, rows, run), pairing, run)

    def _chunks(self, translate: Translate, pairing: Pairing, run: TrainingContext) -> Chunks:
        patches = pairing.patches
        content, style = pairing.every(self.count, run.rng(self.name, "generate"))
        chunk = max(1, _CHUNK_PIXELS // patch_size(patches) ** 2)
        starts = range(0, len(content), chunk)
        for start in run.track(starts, f"{self.name} output", len(starts)):
            sources, styles = content[start : start + chunk], style[start : start + chunk]
            labels = patches.labels[sources]
            labels["sensor"], labels["generated"] = patches.labels["sensor"][styles], True
            labels["degraded"], labels["rescaled"] = False, 0
            run.seed_torch(self.name, "noise", start)
            yield self._pixels(translate, sources, styles), labels

    def _fit(
        self,
        network: nn.Module,
        train: Callable[[], None],
        pairing: Pairing,
        rows: Rows,
        run: TrainingContext,
        **purpose: Any,
    ) -> None:
        """Load the network from `weights` if they were saved for the same `purpose`, and else train and save it."""
        patches = pairing.patches
        shared = {"generator": self.name, "width": self.width, "residual": self.residual, "size": patch_size(patches)}
        file = WeightsFile(self.weights, shared | purpose | {"readers": list(readers_in(patches, rows))}, patches, rows)
        if not file.load(network):
            train()
            file.save(network, run)
        self._network = network
        if run.sheets and run.is_main:
            stem = re.sub(r"[^\w.]+", "-", f"{run.stage} {self.name}".strip())
            sheet = self._sheet(self._translator(network, patches, rows, run), pairing, run)
            write_output(run.sheets / f"{stem}.png", _SHEET, sheet)

    def _steps(self, network: nn.Module, opponent: nn.Module, run: TrainingContext) -> Iterator[Step]:
        """The learning rate falls linearly to 0 over the second half of training."""
        own, other = (
            Adam([one for one in part.parameters() if one.requires_grad], self.learning_rate, (0.5, 0.999), fused=True)
            for part in (network, opponent)
        )
        state = {"network": network, "opponent": opponent, "network_adam": own, "opponent_adam": other}
        for step, rng in run.steps(self.name, self.steps, state):
            for optimiser in own, other:
                optimiser.param_groups[0]["lr"] = self.learning_rate * min(1, 2 * (1 - step / self.steps))
            yield step, rng, own, other

    def _training_images(self, pixels: Grey, rng: np.random.Generator, run: TrainingContext) -> Tensor:
        """Like `to_images`, but of a random window of `crop` pixels, unless that is 0."""
        if 0 < self.crop < pixels.shape[-1]:
            # Even offsets keep the phase of a camera's 2 x 2 fixed pattern.
            top, left = 2 * rng.integers((pixels.shape[-1] - self.crop) // 2 + 1, size=2)
            pixels = pixels[:, top : top + self.crop, left : left + self.crop]
        return to_images(pixels, run)

    def _sheet(self, translate: Translate, pairing: Pairing, run: TrainingContext) -> bytes:
        """A PNG with a band of three rows for each reader translated to: sources, styles, outputs."""
        pixels, bands = pairing.patches.pixels, []
        for reader in sorted({route.reader for route in pairing.routes}):
            pairs = pairing.every(_SHEET_COLUMNS, run.rng("sheet"), reader)
            content, style = (np.resize(rows, _SHEET_COLUMNS) for rows in pairs)
            band = np.stack([pixels[content], pixels[style], self._pixels(translate, content, style)])
            framed = np.pad(band, ((0, 0), (0, 0), (1, 1), (1, 1)))
            bands.append(np.pad(np.vstack([np.hstack(list(row)) for row in framed]), ((0, 8), (0, 0))))
        note, encoded = PngImagePlugin.PngInfo(), io.BytesIO()
        note.add_text("Software", "fpad sheet")
        Image.fromarray(np.vstack(bands)).save(encoded, "PNG", pnginfo=note)
        return encoded.getvalue()

    def _pixels(self, translate: Translate, content: Rows, style: Rows) -> Grey:
        # Every process generates for itself, and all must get the same pixels.
        with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True):
            images = translate(content, style)[:, 0].cpu().numpy()
        if not np.isfinite(images).all():
            raise ModelError(f"The generator '{self.name}' has diverged. Train it again with a lower `learning_rate`.")
        return np.asarray(np.rint((images + 1) * 127.5).clip(0, 255), np.uint8)
