"""A data set's patches, kept in a file so that memory stays bounded however many captures there are."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from fpad_sdk._support.threads import in_order
from fpad_sdk.capture.image import Capture, Grey
from fpad_sdk.capture.read import read_capture
from fpad_sdk.errors import DatasetError
from fpad_sdk.evaluation.stress.processing import scaled
from fpad_sdk.fingers.survey import unchecked_finger
from fpad_sdk.interfaces import PatchExtractor
from fpad_sdk.patches import NONE, Patches, PatchSet
from fpad_sdk.result import Reason
from fpad_sdk.scoring.preparation import Prepared, prepare
from fpad_sdk.training.data.casts import CASTS, imitate, stand_in
from fpad_sdk.training.data.views import DEGRADATIONS, Tiles, degraded, draw_kind, handled
from fpad_sdk.training.generators.rescaling import rescaled_patches
from fpad_sdk.training.job import Job
from fpad_sdk.training.run import Run

_MAX_VIEWS = 120
_FINE_DPI = 800

# Some patches of a capture, and the labels in which they differ from the capture's own.
_Part = tuple[Grey, dict[str, Any]]


@frozen(eq=False)
class Corpus:
    """`plain[i]` are the rows that scoring would cut from capture i, and `prepared[i]` the rest of what it finds."""

    patches: PatchSet
    plain: list[slice]
    prepared: list[Prepared]
    _file: IO[bytes]

    @property
    def reasons(self) -> list[Reason | None]:
        """Why scoring would stop each capture."""
        return [one.reason for one in self.prepared]

    def extended(self, chunks: Iterable[tuple[Grey, NDArray[Any]]]) -> PatchSet:
        """The real patches, followed by these. A later call writes over them."""
        self._file.seek(self.patches.pixels.nbytes)
        labels = [self.patches.labels]
        for pixels, rows in chunks:
            self._file.write(np.ascontiguousarray(pixels, np.uint8).tobytes())
            labels.append(rows)
        joined = np.concatenate(labels)
        return evolve(
            self.patches, pixels=_mapped(self._file, len(joined), self.patches.pixels.shape[1]), labels=joined
        )


@contextmanager
def open_corpus(job: Job, extractor: PatchExtractor, run: Run) -> Iterator[Corpus]:
    """Cut every capture of the job and its views. The file has no name, so no patch outlives the process."""
    cutter, captures = _Cutter(job, extractor, run), job.captures
    outline = job.outline(extractor.size)
    with tempfile.TemporaryFile() as file:
        labels, plain, prepared, count = [], [], [], 0
        cuts = in_order(lambda chunk: [cutter.cut(index) for index in chunk], range(len(captures)), chunk=1)
        for index, (found, parts) in enumerate(run.track(cuts, "cutting patches", len(captures))):
            plain.append(slice(count, count + len(found.patches.pixels)))
            prepared.append(evolve(found, patches=Patches(np.empty((0, 0, 0), np.uint8), found.patches.centres)))
            for pixels, changes in [(found.patches.pixels, {}), *parts]:
                file.write(pixels.tobytes())
                labels.append(np.repeat(outline.labels[index], len(pixels)))
                for name, value in changes.items():
                    labels[-1][name] = value
                count += len(pixels)
        if not count:
            raise DatasetError("No capture shows a usable finger. Check the reader's dpi, and the images.")
        patches = evolve(
            outline,
            pixels=_mapped(file, count, extractor.size),
            labels=np.concatenate(labels),
            dpi=tuple(cutter.dpi[key] for key in outline.sensors),
            digests=tuple(sample.digest for sample in captures),
        )
        yield Corpus(patches, plain, prepared, file)


class _Cutter:
    """Cuts one capture at a time, from any thread."""

    def __init__(self, job: Job, extractor: PatchExtractor, run: Run) -> None:
        self._job, self._extractor, self._run = job, extractor, run
        self._captures, self._labelled = job.captures, job.labelled
        # The job's readers share one budget of views and the rest another, so a large source can't crowd them out.
        self._sharing = Counter(sample.sensor in job.readers for sample in self._captures)
        self._with_spoofs = {sample.sensor for sample in job.samples if not sample.live}
        blank = np.zeros((64, 64), np.uint8)
        keys = {sample.sensor for sample in self._captures}
        self.dpi = {key: Capture(blank, job.sensors[key].dpi).near(job.recipe.dpi).dpi for key in keys}

    def cut(self, index: int) -> tuple[Prepared, list[_Part]]:
        job, recipe, sample = self._job, self._job.recipe, self._captures[index]
        capture = read_capture(sample.path, job.sensors[sample.sensor])
        found = prepare(capture, recipe.dpi, self._extractor, sensor=job.sensors[sample.sensor])
        if found.reason:
            return found, []
        share = recipe.views // self._sharing[sample.sensor in job.readers]
        count = min(max(share, 1), _MAX_VIEWS) if recipe.views else 0
        rng = self._run.rng("views", index)
        tiles = Tiles(capture, capture.from_caller(found.patches.centres), self._extractor.size)
        parts = list(self._views(index, tiles, count, rng))
        wanted = [dpi for key, dpi in self.dpi.items() if key != sample.sensor and job.target in (None, key)]
        if recipe.generator and wanted:
            views = [capture, *(tiles.draw(rng, zoom=2) for _ in range(count // 4))]
            copies = rescaled_patches(views, self.dpi[sample.sensor], wanted, self._extractor)
            parts += [(pixels, {"degraded": True, "rescaled": dpi}) for dpi, pixels in copies]
        return found, parts

    def _views(self, index: int, tiles: Tiles, count: int, rng: np.random.Generator) -> Iterator[_Part]:
        """`count` usual views, with a degraded view for one in two and an imitated cast for two in three."""
        recipe, sample = self._job.recipe, self._captures[index]
        own = sample.sensor in self._job.readers
        # Beside real spoofs the casts teach the skin gate alone: they raised the live head's errors.
        needs_spoofs = self._labelled[index] and sample.sensor not in self._with_spoofs
        cast_labels = {"degraded": True, "imitated": True, "live": NONE}
        for number in range(count or int(bool(recipe.synthetic_share or recipe.degraded_share))):
            tile = tiles.draw(rng)
            views: list[_Part] = [(handled(tile.pixels, rng), {"view": True})] if count else []
            if recipe.degraded_share and number % 2 == 0:
                kind = draw_kind(DEGRADATIONS, rng, recipe.leave_out)
                views.append((degraded(tile.pixels, kind, rng, recipe.leave_out), {"degraded": True}))
            if recipe.synthetic_share and sample.live and own and number % 3 != 2:
                kind = draw_kind(CASTS, rng, recipe.leave_out)
                views.append((handled(imitate(tile, kind, rng, recipe.leave_out), rng, altered=True), cast_labels))
            if recipe.synthetic_share and needs_spoofs:
                views.append((handled(stand_in(tile, rng), rng), cast_labels | {"live": 0}))
            if recipe.degraded_share and self.dpi[sample.sensor] >= _FINE_DPI and number % 4 == 0:
                # Most readers have 500 dpi, and live-only onboarding needs a base that knows spoofs there.
                halved = scaled(tiles.draw(rng, zoom=2).pixels, 0.5)
                views.append((handled(halved, rng), {"degraded": True, "halved": True}))
            finger = unchecked_finger(tile.near(recipe.dpi))
            for pixels, labels in views:
                view = Capture(pixels, tile.dpi).near(recipe.dpi)
                rescaled = pixels.shape != tile.pixels.shape
                yield self._extractor.extract(view, unchecked_finger(view) if rescaled else finger).pixels, labels


def _mapped(file: IO[bytes], count: int, size: int) -> Grey:
    file.flush()
    return np.asarray(np.memmap(file, np.uint8, "r", shape=(count, size, size)))
