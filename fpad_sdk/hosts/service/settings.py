"""What the operator chooses, and the limits that are fixed."""

from pathlib import Path

from attrs import field, frozen

MEGABYTE = 1_000_000
MAX_CONNECTIONS = 512
MAX_HEADER_BYTES = 16_384
MAX_PIPELINED_BYTES = 4_000_000
# A worker holds at most this many bodies of the largest size at once.
MAX_FULL_BODIES = 16
MAX_WAIT_SECONDS = 2.0
IDLE_SECONDS = 75


@frozen(kw_only=True)
class ServiceSettings:
    """The options of `fpad serve`. `max_body` is in MB, `timeout` in seconds, and `queue` in one worker's captures."""

    model: Path | None
    shadow: Path | None
    host: str
    port: int
    uds: Path | None
    workers: int
    audit_log: Path | None
    backend: str
    allow_unvalidated: bool
    allow_lost_readers: bool
    max_body: int
    timeout: float
    queue: int
    token: bytes | None = field(repr=False)
