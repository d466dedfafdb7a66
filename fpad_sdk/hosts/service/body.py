"""From a request to the capture's bytes, which stay in memory."""

import re
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Any

from pydantic import ValidationError
from starlette.requests import ClientDisconnect, Request

from fpad_sdk.capture.text import from_base64
from fpad_sdk.engine import PadEngine
from fpad_sdk.errors import ImageError
from fpad_sdk.hosts.service.refusal import Refusal, overloaded
from fpad_sdk.hosts.service.schema import Envelope
from fpad_sdk.hosts.service.settings import MAX_FULL_BODIES
from fpad_sdk.result import Result

type Question = Callable[[PadEngine], Result]

_ENVELOPE = re.compile(rb'\s{0,64}\{\s{0,64}"(image|frames)"\s{0,64}:')
_MAX_NAME = 24


class BodyReader:
    """Reads one worker's bodies, within a limit on each and a limit on their sum."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._room = MAX_FULL_BODIES * max_bytes

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[bytes]:
        """The body, which counts against the sum until the block ends."""
        headers = request.headers
        self._check_size(int(headers.get("content-length", 0)))
        if headers.get("content-type", "").lower().startswith("multipart/"):
            raise Refusal(415, "Send the capture's bytes as the whole body, not in a form.")
        if headers.get("content-encoding", "identity").lower() != "identity":
            raise Refusal(415, "Send the body without a Content-Encoding.")
        # Bytes count as they arrive, so a client can't reserve the room by promising them.
        body, size = bytearray(), 0
        try:
            async for chunk in request.stream():
                size += len(chunk)
                self._room -= len(chunk)
                self._check_size(size)
                if self._room < 0:
                    raise overloaded()
                body += chunk
            whole = bytes(body)
            body.clear()
            yield whole
        except ClientDisconnect:
            raise Refusal(408, "The connection ended before the body did.") from None
        finally:
            self._room += size

    def _check_size(self, size: int) -> None:
        # FastAPI's `max_body_size` replaces the answer with plain text, which has no `is_live` and no cure.
        if size > self._max_bytes:
            limit = f"{self._max_bytes:,} bytes"
            raise Refusal(413, f"The body is past the limit of {limit}. Send a PNG, or raise the server's --max-body.")


def question_in(body: bytes, content_type: str, sensor: str, finger: int | None) -> Question:
    """The call of an engine that a body asks for. The engine gets no text, which it would open as a path."""
    if content_type.lower().startswith("application/json") or _ENVELOPE.match(body):
        try:
            envelope = Envelope.model_validate_json(body)
            frames = list(map(from_base64, envelope.frames))
            body = from_base64(envelope.image)
        except ValidationError as error:
            forms = '{"image": BASE64} or {"frames": [BASE64, ...]}'
            raise Refusal(400, f"A JSON body must be {forms}. {describe(error.errors())}") from None
        except ImageError as error:
            raise Refusal(400, str(error)) from None
        if frames and finger is not None:
            raise Refusal(400, "`finger` picks an image of a record, and a touch is none. Leave it out.")
        if frames:
            return lambda engine: engine.score_touch(frames, sensor)
    return lambda engine: engine.score(body, sensor, finger=finger)


def describe(faults: Iterable[Mapping[str, Any]]) -> str:
    """The first of pydantic's faults, without the input that it would quote."""
    fault = next(iter(faults))
    name = str(fault["loc"][-1]) if fault["loc"] else ""
    # A long key may be a capture, and the audit log gets this text.
    return f"`{name}`: {fault['msg']}." if 0 < len(name) <= _MAX_NAME else f"{fault['msg']}."
