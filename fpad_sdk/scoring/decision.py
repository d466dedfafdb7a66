"""From a network's logits to a result. Whatever is in doubt here ends as something other than bona fide."""

import math
from functools import cached_property, lru_cache

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from fpad_sdk.errors import BackendError
from fpad_sdk.fingers.check import REASONS
from fpad_sdk.graph.serialise import serialise
from fpad_sdk.graph.session import Session
from fpad_sdk.graph.tensor import Operand, Tensor, concat, placeholder, where
from fpad_sdk.model.schema import Calibration, Gate, Pooling, SensorProfile
from fpad_sdk.result import Decision, FingerResult, Reason, Result
from fpad_sdk.scoring.pooling import patch_logits, trace_pool, trace_sigmoid
from fpad_sdk.scoring.preparation import Prepared

# In a graph, a decision is its place here.
DECISIONS = (Decision.NO_DECISION, Decision.BONA_FIDE, Decision.ATTACK)


@frozen
class Heads:
    """What the decision's graph follows from: the live-or-spoof output, and the gates."""

    outputs: tuple[str, ...]
    output: str
    pooling: Pooling
    calibration: Calibration
    gates: tuple[Gate, ...]

    def trace(self, logits: Tensor, reason: Tensor, threshold: Operand) -> Tensor:
        """A row for each of N fingers: its decision, its reason, a 1 for each failed gate, its score and its patches'.

        Args:
            logits: N x patches x outputs.
            reason: N x 1 x 1 codes of `REASONS`, where something has already ruled out a decision.
        """

        def with_patches(pooled: Tensor, output: str, calibration: Calibration) -> Tensor:
            values = concat([pooled, patch_logits(logits, self.outputs.index(output))], 2)
            return values * calibration.slope + calibration.offset

        own = trace_pool(logits, self.outputs.index(self.output), 1, self.pooling)
        pooled = [trace_pool(logits, self.outputs.index(gate.output), gate.width, gate.pooling) for gate in self.gates]
        lowest = with_patches(own, self.output, self.calibration)
        for gate, value in zip(self.gates, pooled, strict=True):
            if gate.calibration:
                lowest = lowest.at_most(with_patches(value, gate.output, gate.calibration))
        scores = trace_sigmoid(lowest)
        # The first check is that the logits are finite. A NaN fails every comparison.
        floors = [-1e30, *(gate.floor for gate in self.gates)]
        failed = where(concat([abs(logits.sum(1, 2)).apply("Neg"), *pooled], 2) >= floors, 0, 1)
        # A degraded capture shows too little to accuse anyone. Otherwise an attack stays an attack.
        above = scores[..., 0] >= threshold
        doubts = (failed * where(above, 1, [1, *(gate.degraded for gate in self.gates)])).max(2)
        reason = where(reason > 0, reason, doubts * REASONS.index(Reason.UNFAMILIAR_CAPTURE))
        decision = where(reason > 0, 0, where(above, *map(DECISIONS.index, (Decision.BONA_FIDE, Decision.ATTACK))))
        return concat([decision, reason, failed[..., 1:], scores], 2)


@frozen
class DecisionRule:
    """Decides on one finger for one reader. `fixed_reason` is the reason, if any, that holds for all its captures."""

    profile: SensorProfile
    outputs: tuple[str, ...]
    pooling: Pooling
    fixed_reason: Reason | None
    model: str

    @cached_property
    def heads(self) -> Heads:
        return Heads(self.outputs, self.profile.output, self.pooling, self.profile.calibration, self.profile.gates)

    def decide(self, prepared: Prepared, logits: NDArray[np.float32], threshold: float | None) -> Result:
        """The result for a frame with at most one finger."""
        threshold = self.profile.threshold if threshold is None else threshold
        if not (count := len(prepared.patches.centres)):
            return self.result(prepared, None, threshold)
        if logits.shape != (count, len(self.outputs)) or not math.isfinite(logits.sum()):
            raise BackendError("The back end gave logits that are not finite, or too few. Run `fpad doctor`.")
        given = _given(prepared.reason or self.fixed_reason, threshold)
        return self.result(
            prepared, self._session(count)(np.asarray(logits, np.float32)[None], given)[0][0, 0], threshold
        )

    def result(self, prepared: Prepared, row: NDArray[np.float32] | None, threshold: float) -> Result:
        """From a row of `Heads.trace`, or from None where nothing was scored."""
        gates, centres = self.profile.gates, prepared.patches.centres
        decision, reason, score, failed = Decision.NO_DECISION, prepared.reason, None, []
        patches = np.empty((len(centres), 3))
        if row is not None:
            code, reason_code, *failed, score = row[: len(gates) + 3].tolist()
            decision, reason = DECISIONS[int(code)], REASONS[int(reason_code)]
            patches[:, :2], patches[:, 2] = centres, row[len(gates) + 3 :]
        return Result(
            decision=decision,
            score=score,
            threshold=threshold,
            reason=reason,
            sensor=self.profile.sensor.id,
            model=self.model,
            fingers=tuple(
                [FingerResult(box=one.box, decision=decision, score=score, reason=reason) for one in prepared.fingers]
            ),
            hints=prepared.hints,
            quality=prepared.quality,
            failed=tuple(dict.fromkeys(gate.role for gate, one in zip(gates, failed, strict=True) if one))
            if any(failed)
            else (),
            patches=patches,
        )

    def _session(self, count: int) -> Session:
        """A graph for the first count of patches, which most extractors keep to, and a slower one for any other."""
        if not self._first:
            self._first[count] = _session_of(self.heads, count)
        return self._first.get(count) or _session_of(self.heads, "patches")

    @cached_property
    def _first(self) -> dict[int, Session]:
        return {}


def single_precision(threshold: float) -> np.float32:
    """The threshold rounded up, so that a graph's comparison agrees with `result.score >= result.threshold`."""
    rounded = np.float32(threshold)
    return rounded if float(rounded) >= threshold else np.nextafter(rounded, np.float32(2))


@lru_cache(maxsize=256)
def _given(reason: Reason | None, threshold: float) -> NDArray[np.float32]:
    return np.array([[[REASONS.index(reason), single_precision(threshold)]]], np.float32)


@lru_cache(maxsize=64)
def _session_of(heads: Heads, patches: int | str) -> Session:
    logits, given = placeholder(np.float32, 1, patches, len(heads.outputs)), placeholder(np.float32, 1, 1, 2)
    verdict = heads.trace(logits, given[..., 0], given[..., 1])
    return Session(
        serialise({"logits": logits, "given": given}, {"verdict": verdict}),
        any_size=isinstance(patches, str),
        traced=True,
    )
