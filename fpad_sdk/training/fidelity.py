"""Does a generator really translate? Its output should look like the target reader and keep the source's ridges."""

import numpy as np
import torch
from attrs import evolve, frozen
from numpy.typing import NDArray
from torch import Tensor, nn

from fpad_sdk.capture.image import Grey
from fpad_sdk.errors import DatasetError
from fpad_sdk.interfaces import Generator
from fpad_sdk.patches import NONE, PatchSet
from fpad_sdk.toolkit.ridges import Rows, ridge_flow, rows_at_scale
from fpad_sdk.training.run import Run

MIN_ASSIGNED, MAX_DEGREES = 0.8, 10.0
_BATCH, _GRAIN_GAIN = 32, 4.0
_SAMPLE_PIXELS = 1 << 22


@frozen(kw_only=True)
class Fidelity:
    """Shares run from 0 to 1, and come from captures that the reader classifier did not train on."""

    patches: int  # how many translations were measured
    assigned: float  # the share of them that the classifier gives to the reader they were translated to
    assigned_before: float  # the same for their sources
    classifier_accuracy: float  # on real patches, the mean over the readers
    orientation_degrees: float  # the median change in the ridges' direction, over blocks of 16 pixels

    @property
    def translates(self) -> bool:
        """A classifier that can't tell the real readers apart proves nothing, so it must pass as well."""
        return min(self.assigned, self.classifier_accuracy) >= MIN_ASSIGNED and self.orientation_degrees <= MAX_DEGREES


def measure_translation(
    patches: PatchSet,
    rows: Rows,
    generator: Generator,
    target: str | None,
    run: Run,
    *,
    texture_only: bool = False,
    steps: int = 400,
) -> Fidelity:
    """Measure a fitted generator's translations of these rows to `target`, or else to every reader.

    A small classifier of readers trains on three quarters of each reader's captures. The rest test it, and are
    translated.

    Args:
        texture_only: Show the classifier standardised patches, so that brightness and gain can't fool it.
        steps: How long the classifier trains.
    """
    # With every reader at the target's scale, the classifier can't go by the ridge period.
    rows = rows_at_scale(patches, rows, patches.sensors.index(target) if target in patches.sensors else NONE)
    readers = np.unique(patches.labels["sensor"][rows])
    if len(readers) < 2:
        raise DatasetError("Measuring a translation needs the captures of at least two readers.")
    training, held_out = zip(*(_split(patches, rows, reader, run) for reader in readers), strict=True)
    classifier = _train(patches, training, texture_only, steps, run)

    def reader_of(pixels: Grey) -> NDArray[np.int16]:
        with torch.no_grad():
            guesses = [classifier(part).argmax(1) for part in _images(pixels, texture_only, run).split(_BATCH)]
        found: NDArray[np.int16] = readers[torch.cat(guesses).cpu().numpy()]
        return found

    # With its row as its capture, each translation names its source, whichever generator made it.
    labels = patches.labels.copy()
    labels["capture"] = np.arange(len(labels))
    after, before, changes = [], [], []
    for pixels, made in generator.generate(evolve(patches, labels=labels), np.concatenate(held_out), target, run):
        moved = made["sensor"] != labels["sensor"][made["capture"]]
        if moved.any():
            sources = patches.pixels[made["capture"][moved]]
            after.append(reader_of(pixels[moved]) == made["sensor"][moved])
            before.append(reader_of(sources) == made["sensor"][moved])
            changes.append(orientation_change(sources, pixels[moved]))
    if not after:
        raise DatasetError("The generator translated no patch to another reader, so there is nothing to measure.")
    right = [np.mean(reader_of(patches.pixels[part]) == labels["sensor"][part]) for part in held_out]
    return Fidelity(
        patches=sum(map(len, after)),
        assigned=float(np.concatenate(after).mean()),
        assigned_before=float(np.concatenate(before).mean()),
        classifier_accuracy=float(np.mean(right)),
        orientation_degrees=float(np.median(np.concatenate(changes))),
    )


def orientation_change(sources: Grey, outputs: Grey) -> NDArray[np.float64]:
    """Degrees, 0 to 90, between the ridges of each block that isn't flat in the source. Wiped out counts as 90."""
    before, after = ridge_flow(sources), ridge_flow(outputs)
    degrees = np.where(after == 0, 90, np.abs(np.angle(after * before.conj(), deg=True)) / 2)
    return degrees[before != 0] if before.any() else np.array([90.0])


def _split(patches: PatchSet, rows: Rows, reader: int, run: Run) -> tuple[Rows, Rows]:
    """One reader's rows to train on, and a bounded sample of those of its other captures."""
    rng = run.rng("fidelity", int(reader))
    rows = rows[patches.labels["sensor"][rows] == reader]
    labels = patches.labels[rows]
    held = np.zeros(len(rows), bool)
    for live in (1, 0, NONE):
        captures = rng.permutation(np.unique(labels["capture"][labels["live"] == live]))
        held |= np.isin(labels["capture"], captures[1::4])
    if held.all() or not held.any():
        raise DatasetError(f"Measuring a translation needs more captures of '{patches.sensors[reader]}'.")
    return rows[~held], np.sort(rng.permutation(rows[held])[: _SAMPLE_PIXELS // patches.pixels[0].size])


def _images(pixels: Grey, texture_only: bool, run: Run) -> Tensor:
    images = torch.tensor(pixels, device=run.device).unsqueeze(1) / 127.5 - 1
    if texture_only:
        images = (images - images.mean((2, 3), keepdim=True)) / (images.std((2, 3), keepdim=True) + 0.01)
    # Readers differ most in their grain, which is too faint for so short a training to find among the ridges.
    grain = images.diff(2, dim=2).diff(2, dim=3)
    return torch.cat([images[:, :, 1:-1, 1:-1], (_GRAIN_GAIN * grain).asinh()], 1)


def _varied(pixels: Grey, rng: np.random.Generator) -> Grey:
    """A random window, mirrored and turned. Otherwise the classifier learns a small draw's few prints by heart."""
    side = pixels.shape[-1] * 2 // 3
    top, left = rng.integers(pixels.shape[-1] - side + 1, size=2)
    window = pixels[:, top : top + side, left : left + side]
    return np.rot90(window[:, :: rng.choice([1, -1])], int(rng.integers(4)), (1, 2)).copy()


def _train(patches: PatchSet, training: tuple[Rows, ...], texture_only: bool, steps: int, run: Run) -> nn.Module:
    """Alike in every process, and too short to need a checkpoint."""
    run.seed_torch("fidelity")
    classifier = nn.Sequential()
    for before, after in ((2, 16), (16, 32), (32, 32), (32, 64)):
        classifier.extend([nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()])
    classifier.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, len(training))]).to(run.device)
    optimiser = torch.optim.AdamW(classifier.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
    rng, each = run.rng("fidelity"), -(-_BATCH // len(training))
    truth = torch.arange(len(training), device=run.device).repeat_interleave(each)
    for _ in run.track(range(steps), "reader classifier", steps):
        pixels = patches.pixels[np.concatenate([rng.choice(rows, each) for rows in training])]
        loss = nn.functional.cross_entropy(classifier(_images(_varied(pixels, rng), texture_only, run)), truth)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return classifier.eval()
