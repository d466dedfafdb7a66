"""The whole way from a reader's frames to their verdicts as one graph, from the steps that `score` runs in turn."""

import json
from importlib.metadata import version
from typing import cast

import numpy as np
from attrs import frozen

from fpad_sdk.capture.image import reduction
from fpad_sdk.errors import ModelError
from fpad_sdk.fingers.check import REASONS
from fpad_sdk.fingers.frames import Frames, cell_size
from fpad_sdk.fingers.small import is_small
from fpad_sdk.fingers.survey import GraphExtractor, trace_survey
from fpad_sdk.graph.serialise import serialise
from fpad_sdk.graph.tensor import Tensor, inline, placeholder, where
from fpad_sdk.result import Decision
from fpad_sdk.scoring.decision import DECISIONS, single_precision
from fpad_sdk.scoring.route import Route
from fpad_sdk.sensor import Sensor

# The one reason that `score` never gives: it splits such a frame, and judges each finger.
NOT_ONE_FINGER = "not_one_finger"


@frozen(eq=False)
class WholeFrame:
    """The input `pixels`, what `trace_survey` `found` in them, and the rows of `Heads.trace`.

    A row holds only for a frame that `is_single`.
    """

    pixels: Tensor
    found: dict[str, Tensor]
    verdict: Tensor


def obstacle(route: Route, width: int, height: int) -> str | None:
    """Why frames of this size have no whole graph, if they have none."""
    pipeline, dpi = route.entry.pipeline, route.entry.sensor.dpi
    if not hasattr(route.extractor, "trace"):
        return f"its patches come from the extractor '{pipeline.extractor.id}', which has no form as a graph"
    if is_small(width, height, dpi):
        return (
            f"{width} x {height} pixels at {dpi:g} dpi are a small reader's frames, whose check has no form as a graph"
        )
    if min(width, height) < pipeline.patch_size * reduction(dpi, pipeline.dpi):
        return f"frames of {width} x {height} pixels are smaller than its patches"
    return None


def trace_whole_frame(
    route: Route, width: int, height: int, reader: Sensor | None, *, widened: bool = False
) -> WholeFrame:
    """Frames of one size, for which there is no `obstacle`, judged at the reader's own threshold.

    Args:
        reader: Whose polarity and flips to undo. Without one, the frames are captures' pixels.
        widened: Casts the frames to floats at once, as TensorRT asks. A CPU would spend most of its time on that.
    """
    pipeline, dpi, rule = route.entry.pipeline, route.entry.sensor.dpi, route.rule
    pixels = placeholder(np.uint8, "N", height, width)
    frames = Frames.of(pixels, dpi, cell_size(dpi), reader, widened=widened)
    found = trace_survey(frames, cast(GraphExtractor, route.extractor), reduction(dpi, pipeline.dpi))
    logits = inline(pipeline.onnx, found["patches"]).reshape(-1, found["centres"].length(2), len(pipeline.outputs))
    reason = where(found["reason"] > 0, found["reason"], REASONS.index(rule.fixed_reason)).reshape(0, 1, 1)
    return WholeFrame(pixels, found, rule.heads.trace(logits, reason, single_precision(rule.profile.threshold)))


def exported_graph(route: Route, width: int, height: int) -> bytes:
    """The file that `fpad export` writes."""
    entry = route.entry
    if cause := obstacle(route, width, height):
        raise ModelError(
            f"The reader '{entry.sensor.id}' can't be exported: {cause}. Use the C library or the service."
        )
    whole = trace_whole_frame(route, width, height, entry.sensor)
    decision, reason, score = (whole.verdict[..., column].reshape(-1) for column in (0, 1, 2 + len(entry.reader.gates)))
    checked, is_single = (whole.found["reason"] < 1).reshape(-1), (whole.found["is_single"] > 0).reshape(-1)
    # Patches pooled over several fingers can show an attack, but never that each finger is live.
    stands = is_single | ~checked | (abs(decision - DECISIONS.index(Decision.ATTACK)) < 0.5)
    decision, reason = where(stands, decision, 0), where(stands, reason, len(REASONS))
    outputs = {
        "is_live": abs(decision - DECISIONS.index(Decision.BONA_FIDE)) < 0.5,
        "score": where(checked & stands & (score > 0), score, 0),
        "decision": decision.int(),
        "reason": reason.int(),
    }
    metadata = {
        "sensor": entry.sensor.id,
        "dpi": f"{entry.sensor.dpi:g}",
        "model": entry.file.digest,
        "threshold": repr(entry.reader.threshold),
        "terms": json.dumps(entry.pipeline.provenance.terms),
        "decisions": json.dumps(dict(enumerate(DECISIONS))),
        "reasons": json.dumps(dict(enumerate([*REASONS, NOT_ONE_FINGER]))),
        "sdk_version": version("fpad-sdk"),
    }
    return serialise({"frames": whole.pixels}, outputs, shape=("N",), metadata=metadata)
