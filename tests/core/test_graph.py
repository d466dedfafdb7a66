"""The tracer, and that its graphs read a frame as `Capture` does."""

import numpy as np
import pytest

from fpad_plugins.extractors.spread import SpreadExtractor
from fpad_sdk import Decision, Reason
from fpad_sdk.capture.image import Capture
from fpad_sdk.fingers import survey as surveys
from fpad_sdk.graph.serialise import serialise
from fpad_sdk.graph.session import Session
from fpad_sdk.graph.tensor import only_if, placeholder
from fpad_sdk.model.schema import Calibration, Gate
from fpad_sdk.scoring.decision import DECISIONS, Heads
from fpad_sdk.scoring.preparation import prepare


def run(function, *arrays, **options):
    inputs = {f"x{n}": placeholder(array.dtype, *array.shape) for n, array in enumerate(arrays)}
    return Session(serialise(inputs, {"y": function(*inputs.values())}, **options))(*arrays)[0]


def test_arithmetic_is_numpys():
    def expression(x):
        return abs(1 - x[..., 1:] * 1) / 2 @ np.ones((2, 1)) + 0 - 3 / x[..., -1:]

    values = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
    assert run(expression, values) == pytest.approx(expression(values))


@pytest.mark.parametrize("branches", [True, False])
@pytest.mark.parametrize(("values", "expected"), [([1, 2], [1, 2]), ([1, 9], [1, 19]), ([7, 9], [15, 19])])
def test_a_branch_changes_only_the_frames_that_need_it(values, expected, branches):
    found = run(lambda x: only_if(x > 5, lambda: x * 2 + 1, x), np.array(values, np.float32), branches=branches)
    assert found.tolist() == expected


@pytest.mark.parametrize("factor", [2, 1.5])
def test_the_graph_resamples_as_a_capture_does(live, factor):
    capture = Capture(live, 500)
    patches = prepare(capture, 500 / factor, SpreadExtractor(size=32)).patches
    for pixels, (x, y) in zip(patches.pixels, (patches.centres - 16 * factor).astype(int), strict=True):
        expected = Capture(np.ascontiguousarray(live[y:, x:]), 500).near(500 / factor).pixels[:32, :32]
        assert np.abs(pixels - expected.astype(int)).max() <= 1


def test_the_graph_for_any_size_gives_the_same_result(engine, live, monkeypatch):
    results = []
    for usual in (True, False):
        monkeypatch.setattr(surveys, "_is_usual", lambda *_, usual=usual: usual)
        results.append(engine.score(live, "virtual"))
    assert results[0] == results[1]


@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize("fault", [np.nan, np.inf, -np.inf])
def test_logits_that_are_not_finite_get_no_decision(column, fault):
    gates = (Gate(role="partial", output="b", pooling="worst-quarter", floor=0, calibration=Calibration()),)
    heads, logits = Heads(("a", "b", "c"), "a", "mean-logit", Calibration(), gates), np.full((2, 12, 3), 5, np.float32)
    logits[1, 7, column] = fault
    rows = run(lambda x, reason: heads.trace(x, reason, 0.5), logits, np.zeros((2, 1, 1), np.float32))
    assert [DECISIONS[int(code)] for code in rows[:, 0, 0]] == [Decision.BONA_FIDE, Decision.NO_DECISION]


def test_a_result_names_the_gates_that_it_failed(engine, live, spoof):
    assert engine.score(live, "virtual").failed == ()
    result = engine.score(spoof, "virtual", threshold=1e-9)
    assert result.reason is Reason.UNFAMILIAR_CAPTURE
    assert "partial" in result.failed
    assert result.to_dict()["failed"] == list(result.failed)


def test_a_score_passes_a_threshold_equal_to_it_and_none_above(engine, live):
    score = engine.score(live, "virtual").score
    assert engine.score(live, "virtual", threshold=score).is_live
    assert not engine.score(live, "virtual", threshold=np.nextafter(score, 1)).is_live
