import json
import pickle
from datetime import UTC, datetime, timedelta
from importlib.metadata import version

import numpy as np
import pytest


def test_the_audit_record(engine, live):
    before = datetime.now(UTC)
    result = engine.score(live, "virtual")
    record = json.loads(result.to_json())
    assert record == result.to_dict()
    assert before - timedelta(milliseconds=1) <= datetime.fromisoformat(record.pop("time")) <= datetime.now(UTC)
    assert record.pop("quality").keys() == {"ground", "contrast", "sharpness"}
    verdict = {"decision": "bona_fide", "is_live": True, "score": result.score, "reason": None}
    assert record == verdict | {
        "sensor": "virtual",
        "threshold": result.threshold,
        "model": result.model,
        "sdk_version": version("fpad-sdk"),
        "hints": [],
        "failed": [],
        "frame": None,
        "fingers": [verdict | {"box": list(result.fingers[0].box)}],
    }


def test_results_of_one_capture_are_equal_whenever_they_were_scored(engine, live):
    first, second = engine.score(live, "virtual"), engine.score(live, "virtual")
    assert len({first, second}) == 1
    assert pickle.loads(pickle.dumps(first)).to_dict() == first.to_dict()


def test_quality_follows_a_dimmed_reader(engine, live):
    bright, dim = (engine.score(pixels, "virtual").quality for pixels in (live, live // 2))
    assert np.divide(dim, bright) == pytest.approx((0.5, 0.5, 1), abs=0.02)


def test_a_frame_without_a_finger_lists_none(engine):
    assert engine.score(np.zeros((300, 300), np.uint8), "virtual").fingers == ()


def test_a_finger_has_no_truth_value(engine, spoof):
    with pytest.raises(TypeError, match="is_live"):
        all(engine.score(spoof, "virtual").fingers)
