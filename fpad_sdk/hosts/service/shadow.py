"""A candidate model that scores the same captures after the served one, and changes no answer."""

import logging
from collections import deque
from typing import Any

from fpad_sdk.hosts.service.body import Question
from fpad_sdk.hosts.service.metrics import Metrics
from fpad_sdk.hosts.service.models import EngineThread, Verified

_log = logging.getLogger(__name__)
_MAX_WAITING, _MAX_WAITING_BYTES = 64, 32_000_000


class Shadow(EngineThread):
    """No request waits for it: when it falls behind, captures are skipped."""

    def __init__(self, model: Verified, metrics: Metrics) -> None:
        super().__init__(model, "fpad-shadow")
        self._metrics, self._sizes = metrics, deque[int]()

    def offer(self, question: Question, size: int, served: dict[str, Any]) -> None:
        """Compare the candidate's decision with that of the audit record `served`, later."""
        if len(self._sizes) >= _MAX_WAITING or sum(self._sizes.copy()) >= _MAX_WAITING_BYTES:
            self._metrics.shadow_captures.labels("skipped").inc()
        else:
            self._sizes.append(size)
            self._thread.submit(self._compare, question, served).add_done_callback(lambda _: self._sizes.popleft())

    def _compare(self, question: Question, served: dict[str, Any]) -> None:
        try:
            result = question(self._engine)
            decision, detail = result.decision.value, f"score {result.score}, model {result.model}"
        except Exception as error:  # Its text may quote the capture.
            decision, detail = "error", type(error).__name__
        if decision != served["decision"]:
            self._metrics.shadow_disagreements.labels(served["sensor"], served["decision"], decision).inc()
            request = "request {request_id} of {sensor}: served {decision} (score {score})".format_map(served)
            _log.warning("The shadow disagrees on %s, shadow %s (%s)", request, decision, detail)
        self._metrics.shadow_captures.labels("scored").inc()
