"""From a network's logits to a result. Whatever is in doubt here ends as something other than bona fide."""

import math
from functools import cached_property

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from fpad_sdk.errors import BackendError
from fpad_sdk.model.schema import Gate, Pooling, SensorProfile
from fpad_sdk.result import Decision, Reason, Result
from fpad_sdk.scoring.pooling import pool, pool_outputs, sigmoid
from fpad_sdk.scoring.preparation import Prepared


@frozen
class DecisionRule:
    """Decides on one finger for one reader. `fixed_reason` is the reason, if any, that holds for all its captures."""

    profile: SensorProfile
    outputs: tuple[str, ...]
    pooling: Pooling
    fixed_reason: Reason | None
    model: str

    def decide(self, prepared: Prepared, logits: NDArray[np.float32], threshold: float | None) -> Result:
        profile, centres = self.profile, prepared.patches.centres
        threshold = profile.threshold if threshold is None else threshold
        failed: list[Gate] = []
        score, reason, patches = None, prepared.reason, np.empty((len(centres), 3))
        if len(centres):
            if logits.shape != (len(centres), len(self.outputs)) or not math.isfinite(logits.sum()):
                raise BackendError("The back end gave logits that are not finite, or too few. Run `fpad doctor`.")
            calibrated, failed = self._calibrated(logits)
            scores = sigmoid(calibrated)
            score, patches[:, :2], patches[:, 2] = float(scores[0]), centres, scores[1:]
            reason = reason or self.fixed_reason
            # A degraded capture shows too little to accuse anyone. Otherwise an attack stays an attack.
            if not reason and failed and (score >= threshold or any(gate.degraded for gate in failed)):
                reason = Reason.UNFAMILIAR_CAPTURE
        if reason or score is None:
            decision = Decision.NO_DECISION
        else:
            decision = Decision.BONA_FIDE if score >= threshold else Decision.ATTACK
        return Result(
            decision=decision,
            score=score,
            threshold=threshold,
            reason=reason,
            sensor=profile.sensor.id,
            model=self.model,
            failed=tuple(dict.fromkeys(gate.role for gate in failed)),
            patches=patches,
        )

    def _calibrated(self, logits: NDArray[np.float32]) -> tuple[list[float], list[Gate]]:
        """The finger's logit followed by its patches', each the lowest of any head; and the failed gates' roles."""
        column = logits[:, self._columns[self.profile.output]].tolist()
        lowest = self.profile.calibration.apply([pool(column, self.pooling), *column])
        failed: list[Gate] = []
        for gate in self.profile.gates:
            first = self._columns[gate.output]
            pooled = pool_outputs(logits, first, gate.width, gate.pooling)
            if pooled < gate.floor:
                failed.append(gate)
            if gate.calibration:
                lowest = list(
                    map(min, lowest, gate.calibration.apply([pooled, *logits[:, first].tolist()]), strict=False)
                )
        return lowest, failed

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {output: column for column, output in enumerate(self.outputs)}
