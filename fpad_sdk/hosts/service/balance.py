"""Spreading kept-alive connections over the workers.

A connection stays with the worker that accepted it, and the first worker to wake often accepts a client's whole pool.
So while another worker has time to spare, a saturated one ends some answers with `Connection: close`.
"""

import ctypes
import multiprocessing
import time

_SATURATED = 0.8
_FRESH_SECONDS = 0.5
_PAUSE_SECONDS = 0.05


class Balance:
    """The supervisor makes one, and each worker gets a copy. They share when a worker last had time to spare."""

    def __init__(self) -> None:
        self._spare_at = multiprocessing.get_context("spawn").RawValue(ctypes.c_double)
        self._own_spare_at = self._shed_at = self._measured_at = self._busy_seconds = 0.0
        self._saturated = False

    def measure(self, busy_seconds: float) -> None:
        """Take this worker's load since the last call."""
        now = time.monotonic()
        self._saturated = busy_seconds - self._busy_seconds > _SATURATED * (now - self._measured_at)
        self._busy_seconds, self._measured_at = busy_seconds, now
        if not self._saturated:
            self._own_spare_at = self._spare_at.value = now

    def should_shed(self) -> bool:
        """Whether this worker, which has captures waiting, should give up the connection that it is answering."""
        now, spare_at = time.monotonic(), self._spare_at.value
        another_has_time = spare_at != self._own_spare_at and now - spare_at < _FRESH_SECONDS
        if self._saturated and another_has_time and now - self._shed_at > _PAUSE_SECONDS:
            self._shed_at = now
            return True
        return False
