"""Decision-level fusion of a frame's fingers: it is bona fide only if each finger is."""

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from fpad_sdk.errors import BackendError
from fpad_sdk.patches import Patches
from fpad_sdk.result import Decision, FingerResult, Reason, Result
from fpad_sdk.scoring.decision import DecisionRule
from fpad_sdk.scoring.preparation import Prepared, PreparedFinger

_WORST_FIRST = (Decision.ATTACK, Decision.NO_DECISION, Decision.BONA_FIDE)


def judge(rule: DecisionRule, prepared: Prepared, logits: NDArray[np.float32], threshold: float | None) -> Result:
    """Judge each finger of a frame, and the frame by its worst finger.

    An attack on any finger makes an attack. Otherwise a finger without a decision leaves the frame without
    one, for that finger's reason. The frame's score is the lowest of the fingers'.

    Args:
        prepared: The frame. The pixels of its patches are not read, and may have been dropped.
    """
    fingers = prepared.fingers
    if not fingers or (len(fingers) == 1 and not fingers[0].segments):
        return rule.decide(prepared, logits, threshold)
    pixels, centres = prepared.patches.pixels, prepared.patches.centres
    if len(logits) != len(centres):
        raise BackendError(f"The back end gave {len(logits)} outputs for {len(centres)} patches. Run `fpad doctor`.")

    def decide(rows: slice, reason: Reason | None) -> Result:
        return rule.decide(Prepared(Patches(pixels[rows], centres[rows]), reason), logits[rows], threshold)

    results = [_fused([decide(rows, one.reason) for rows in one.segments or (one.rows,)]) for one in fingers]
    verdicts_of_all = tuple(map(_verdict, fingers, results, strict=False))
    return evolve(_fused(results), fingers=verdicts_of_all, hints=prepared.hints, quality=prepared.quality)


def _fused(results: list[Result]) -> Result:
    if len(results) == 1:
        return results[0]
    return evolve(
        min(results, key=lambda result: _WORST_FIRST.index(result.decision)),
        score=min((result.score for result in results if result.score is not None), default=None),
        failed=tuple(dict.fromkeys(role for result in results for role in result.failed)),
        patches=np.concatenate([result._patches for result in results]),
    )


def _verdict(finger: PreparedFinger, result: Result) -> FingerResult:
    return FingerResult(box=finger.box, decision=result.decision, score=result.score, reason=result.reason)
