"""Who may call the service. This is settled from the headers, before any of the body is read."""

import hmac
import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from fpad_sdk.hosts.service.listener import is_loopback
from fpad_sdk.hosts.service.refusal import Refusal
from fpad_sdk.hosts.service.settings import ServiceSettings

_PORT = re.compile(r":\d*\Z")
# An orchestrator's readiness probe carries no token.
_OPEN_PATH = "/healthz"


class AccessControl:
    """ASGI middleware that turns away web pages, and callers without the token."""

    def __init__(self, app: ASGIApp, settings: ServiceSettings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope["path"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal.response() if refusal else self._app)(scope, receive, send)

    def _refusal(self, path: str, headers: Headers) -> Refusal | None:
        # Browsers add these to a page's requests, and a page can't remove them. "none" is a typed address.
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            return Refusal(403, "Web pages may not use this service. Call it from the host's own program.")
        if token := self._settings.token:
            scheme, _, given = headers.get("authorization", "").encode("latin-1").partition(b" ")
            if path != _OPEN_PATH and not (scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), token)):
                cause = "Send the server's FPAD_TOKEN in the header 'Authorization: Bearer TOKEN'."
                return Refusal(401, cause, {"WWW-Authenticate": "Bearer"})
        # DNS rebinding: a page whose own name resolves to loopback is same-origin, but `Host` still names it.
        elif not self._settings.uds and not is_loopback(_PORT.sub("", headers.get("host", "localhost")).strip("[]")):
            return Refusal(403, "Address this service as localhost or 127.0.0.1, or start it with FPAD_TOKEN set.")
        return None
