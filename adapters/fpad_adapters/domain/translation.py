"""What the generators share: patches as tensors, labelled output, and the sheet to look at."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from attrs import field, validators
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin
from torch import Tensor, nn

from fpad_adapters.domain.pairing import Pairing
from fpad_sdk.errors import ModelError, SettingError
from fpad_sdk.interfaces import Grey, TrainingContext
from fpad_sdk.patches import PatchSet
from fpad_sdk.toolkit import OutputKind, write_output
from fpad_sdk.toolkit.ridges import Rows

# Content rows and style rows to images in -1..1.
Translate = Callable[[Rows, Rows], Tensor]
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


def training_images(pixels: Grey, crop: int, rng: np.random.Generator, run: TrainingContext) -> Tensor:
    """Like `to_images`, but of a random window of `crop` pixels, unless that is 0."""
    if 0 < crop < pixels.shape[-1]:
        # Even offsets keep the phase of a camera's 2 x 2 fixed pattern.
        top, left = 2 * rng.integers((pixels.shape[-1] - crop) // 2 + 1, size=2)
        pixels = pixels[:, top : top + crop, left : left + crop]
    return to_images(pixels, run)


def adam(network: nn.Module, learning_rate: float, beta1: float, run: TrainingContext) -> torch.optim.Adam:
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    return torch.optim.Adam(trained, learning_rate, (beta1, 0.999), fused=True)


def decay(optimisers: Iterable[torch.optim.Optimizer], learning_rate: float, progress: float) -> None:
    """Set the learning rate, which falls linearly to 0 over the second half of training."""
    for optimiser in optimisers:
        optimiser.param_groups[0]["lr"] = learning_rate * min(1, 2 * (1 - progress))


def descend(loss: Tensor, optimiser: torch.optim.Optimizer, run: TrainingContext) -> None:
    """One step, the same in every process, for this optimiser's parameters and no others."""
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    optimiser.zero_grad()
    loss.backward(inputs=parameters)
    run.average_gradients(parameters)
    # A discriminator now and then sends a gradient tens of times the usual, which Adam turns into a leap.
    nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM)
    optimiser.step()


def translated(
    name: str, translate: Translate, pairing: Pairing, count: int, run: TrainingContext
) -> Iterator[tuple[Grey, NDArray[Any]]]:
    """At most `count` translations. Each keeps its content's labels, but for the reader, which is its style's."""
    patches = pairing.patches
    content, style = pairing.every(count, run.rng(name, "generate"))
    chunk = max(1, _CHUNK_PIXELS // patch_size(patches) ** 2)
    starts = range(0, len(content), chunk)
    for start in run.track(starts, f"{name} output", len(starts)):
        sources, styles = content[start : start + chunk], style[start : start + chunk]
        labels = patches.labels[sources]
        labels["sensor"], labels["generated"] = patches.labels["sensor"][styles], True
        labels["degraded"], labels["rescaled"] = False, 0
        run.seed_torch(name, "noise", start)
        yield _pixels(name, translate, sources, styles), labels


def write_sheet(name: str, translate: Translate, pairing: Pairing, run: TrainingContext) -> None:
    """A band of three rows for each reader translated to: sources, styles, outputs."""
    if run.sheets is None or not run.is_main:
        return
    patches, bands = pairing.patches, []
    for reader in sorted({route.reader for route in pairing.routes}):
        pairs = pairing.every(_SHEET_COLUMNS, run.rng("sheet"), reader)
        content, style = (np.resize(rows, _SHEET_COLUMNS) for rows in pairs)
        band = np.stack([patches.pixels[content], patches.pixels[style], _pixels(name, translate, content, style)])
        framed = np.pad(band, ((0, 0), (0, 0), (1, 1), (1, 1)))
        bands.append(np.pad(np.vstack([np.hstack(list(row)) for row in framed]), ((0, 8), (0, 0))))
    stem = re.sub(r"[^\w.]+", "-", f"{run.stage} {name}".strip())
    note, encoded = PngImagePlugin.PngInfo(), io.BytesIO()
    note.add_text("Software", "fpad sheet")
    Image.fromarray(np.vstack(bands)).save(encoded, "PNG", pnginfo=note)
    write_output(run.sheets / f"{stem}.png", _SHEET, encoded.getvalue())


def _pixels(name: str, translate: Translate, content: Rows, style: Rows) -> Grey:
    # Every process generates for itself, and all must get the same pixels.
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True):
        images = translate(content, style)[:, 0].cpu().numpy()
    if not np.isfinite(images).all():
        raise ModelError(f"The generator '{name}' has diverged. Train it again with a lower `learning_rate`.")
    pixels: Grey = np.rint((images + 1) * 127.5).clip(0, 255).astype(np.uint8)
    return pixels
