"""The conformance suite that every back end passes, built in or not."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
import pytest
from attrs import evolve
from numpy.typing import NDArray

from fpad_sdk.capture.image import Grey
from fpad_sdk.engine import PadEngine
from fpad_sdk.interfaces import Backend, FrameBackend
from fpad_sdk.model.file import ModelPath, load_model
from fpad_sdk.model.reference import reference_patches
from fpad_sdk.model.schema import Pipeline
from fpad_sdk.registry import Registry
from fpad_sdk.scoring.known_answers import check_known_answers
from fpad_sdk.scoring.pooling import sigmoid
from fpad_sdk.simulator import simulate

_DISTINCT = 37  # A prime, so that no batch size lines up with the repeats and hides a misplaced row.


class BackendConformance:
    """Subclass it in a test module, under a name that starts with `Test`, and set `backend` to the id.

    `options` go to the back end's factory. `model` is a `.fpad` file, by default the starter model. Every
    output, as a probability, must lie within the back end's `tolerance` of ONNX Runtime's.
    """

    backend: ClassVar[str]
    options: ClassVar[Mapping[str, Any]] = MappingProxyType({})
    model: ClassVar[ModelPath | None] = None

    @classmethod
    def _create(cls, pipeline: Pipeline) -> Backend:
        registry = Registry()
        backend: Backend = registry.create("backend", cls.backend, pipeline, registry, 1, **cls.options)
        return backend

    @pytest.fixture(scope="class")
    @classmethod
    def pipeline(cls) -> Pipeline:
        model = load_model(cls.model)
        return model.pipeline(model.base)

    @pytest.fixture(scope="class")
    @classmethod
    def loaded(cls, pipeline: Pipeline) -> Iterator[Backend]:
        with closing(cls._create(pipeline)) as backend:
            yield backend

    @pytest.fixture(scope="class")
    @classmethod
    def known(cls, pipeline: Pipeline) -> _Known:
        return _Known(pipeline)

    def test_declares_a_tolerance_and_a_batch_size(self, loaded: Backend) -> None:
        assert isinstance(loaded, Backend)
        assert 0 < loaded.tolerance <= (1e-4 if self.options.get("precision") == "fp32" else 1e-2)
        assert loaded.batch_size is None or loaded.batch_size >= 1

    def test_reproduces_the_known_answers(self, loaded: Backend, pipeline: Pipeline) -> None:
        check_known_answers(loaded, pipeline, self.backend)

    @pytest.mark.parametrize("count", [0, 1, 2, 9, 16, 17, 40, 50, 70, 100, 130])
    def test_matches_onnx_runtime(self, loaded: Backend, known: _Known, count: int) -> None:
        known.check(loaded, count, first=count)

    def test_splits_a_batch_above_its_maximum(self, loaded: Backend, known: _Known) -> None:
        largest = loaded.batch_size or 256
        for count in (largest, largest + 1, 2 * largest + 3):
            known.check(loaded, count)

    def test_takes_read_only_and_strided_arrays(self, loaded: Backend, known: _Known) -> None:
        patches = np.asfortranarray(known.patches)[::2]
        patches.flags.writeable = False
        known.compare(loaded.run(patches), known.logits[::2], loaded.tolerance)

    def test_shares_no_memory_with_the_caller(self, loaded: Backend, known: _Known) -> None:
        patches = known.patches[:8].copy()
        logits = loaded.run(patches)
        kept = logits.copy()
        loaded.run(known.patches[8:16])
        np.testing.assert_array_equal(logits, kept, "A later call overwrote an earlier result.")
        np.testing.assert_array_equal(patches, known.patches[:8], "The caller's patches were changed.")

    def test_threads_get_their_own_answers(self, loaded: Backend, known: _Known) -> None:
        with ThreadPoolExecutor(12) as pool:
            list(pool.map(lambda call: known.check(loaded, 1 + call % 20, first=call), range(72)))

    def test_closing_twice_is_harmless_and_spares_others(self, loaded: Backend, known: _Known) -> None:
        other = self._create(known.pipeline)
        other.close()
        other.close()
        known.check(loaded, 9)

    def test_an_engine_scores_like_the_default_one(self, loaded: Backend) -> None:
        captures = [simulate(seed, live=seed % 2 == 0) for seed in range(3)]
        captures = [*captures, np.full_like(captures[0], 255)] * 10  # The blank one has no patches.
        with PadEngine(self.model) as default:
            expected = default.score_batch(captures, "virtual")
        assert any(result.score is not None for result in expected)
        with PadEngine(self.model, backend=self.backend, backend_options=self.options) as engine:
            singly = [engine.score(capture, "virtual") for capture in captures]
            for results in (singly, engine.score_batch(captures, "virtual", workers=3)):
                assert [result.score for result in results] == pytest.approx(
                    [result.score for result in expected], abs=loaded.tolerance
                )

    @pytest.mark.filterwarnings("error:The back end can't take whole frames")
    def test_whole_frames_get_the_default_engines_results(self, loaded: Backend) -> None:
        if not (isinstance(loaded, FrameBackend) and loaded.batch_size):
            pytest.skip("this back end takes patches alone")
        frames = [simulate(seed, live=seed % 2 == 0) for seed in range(9)]
        frames += [np.full_like(frames[0], 255), frames[1][:-8]]
        with PadEngine(self.model) as default:
            sensor = evolve(default.look_up("virtual").sensor, height=frames[0].shape[0], width=frames[0].shape[1])
            expected = default.score_batch(frames, sensor)
        with PadEngine(self.model, backend=self.backend, backend_options=self.options) as engine:
            results = engine.score_batch(frames, sensor)
        assert [one.score for one in results] == pytest.approx([one.score for one in expected], abs=loaded.tolerance)
        assert [(one.reason, one.hints) for one in results] == [(one.reason, one.hints) for one in expected]


class _Known:
    """Distinct patches, with ONNX Runtime's logits for them."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        size, rng = pipeline.patch_size, np.random.default_rng(0)
        prints = [np.pad(simulate(0, live=live)[60:-60, 60:-60], (0, size), "reflect") for live in (True, False)]
        corners = rng.integers(0, 120, (_DISTINCT - 4, 2))
        cuts = [prints[n % 2][y : y + size, x : x + size] for n, (y, x) in enumerate(corners)]
        self.patches: Grey = np.concatenate([reference_patches(size), cuts])
        registry = Registry()
        self.logits = registry.create("backend", "onnxruntime", pipeline, registry, 1).run(self.patches)

    def check(self, backend: Backend, count: int, first: int = 0) -> None:
        rows = np.arange(first, first + count) % _DISTINCT
        self.compare(backend.run(self.patches[rows]), self.logits[rows], backend.tolerance)

    @staticmethod
    def compare(logits: NDArray[np.float32], expected: NDArray[np.float32], tolerance: float) -> None:
        assert logits.shape == expected.shape, f"The logits have the shape {logits.shape}, not {expected.shape}."
        assert logits.dtype == np.float32, f"The logits are {logits.dtype}, not float32."
        message = f"In a batch of {len(expected)}, the outputs differ from ONNX Runtime's."
        np.testing.assert_allclose(sigmoid(logits), sigmoid(expected), rtol=0, atol=tolerance, err_msg=message)
