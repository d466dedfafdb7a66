"""The form of every answer, and that of one that is not a result."""

import json
from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from starlette.responses import Response


class Refusal(Exception):
    """Ends a request with this status. The cause goes to the client and the audit log, and quotes no capture."""

    def __init__(self, status: int, cause: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(cause)
        self.status, self.cause, self.headers = status, cause, headers

    def response(self, request_id: str | None = None) -> Response:
        """It has `is_live`, so that a client that overlooks the status still reads false."""
        body = {"is_live": False, "error": self.cause, "request_id": request_id or uuid4().hex}
        return json_response(body, self.status, self.headers)


def json_response(body: Mapping[str, Any], status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """An answer whose `request_id` is in a header too, for a proxy's log."""
    headers = {**(headers or {}), "X-Request-ID": body["request_id"]}
    return Response(json.dumps(body), status, headers, "application/json")


def overloaded() -> Refusal:
    """The answer when a worker has no room for a request."""
    return Refusal(503, "The service is overloaded. Try again, or run it with more --workers.", {"Retry-After": "1"})
