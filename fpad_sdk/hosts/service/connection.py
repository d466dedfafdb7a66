"""A layer between a socket and uvicorn's HTTP, for what no option of uvicorn gives.

That is a deadline for a request's headers, the 431, an answer for a client that half-closes, and a lingering close.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from itertools import chain
from typing import Any, cast

from starlette.types import ASGIApp, Message, Receive, Scope, Send

# httptools is 0.15 ms faster, but drops the body of a request that offers an upgrade, as Java's HttpClient does.
from uvicorn.protocols.http.h11_impl import H11Protocol

from fpad_sdk.hosts.service.refusal import Refusal
from fpad_sdk.hosts.service.settings import IDLE_SECONDS, MAX_HEADER_BYTES, MAX_PIPELINED_BYTES


class Connection(asyncio.Protocol):
    """The socket's protocol, and uvicorn's transport. It always has a deadline.

    uvicorn starts a request as a task, so whatever depends on whether one has started is put off with `call_soon`.
    """

    def __init__(self, timeout: float, app_state: dict[str, Any], **arguments: Any) -> None:
        self._http = H11Protocol(app_state={**app_state, "connection": self}, **arguments)
        self._timeout, self._loop = timeout, asyncio.get_running_loop()
        self._timer = self._loop.call_later(timeout, self.close)
        self._deadline: float | None = None  # Set while a request's headers are arriving.
        self._body_timeout: asyncio.Timeout | None = None
        self._requests = self._unread_bytes = 0
        self._half_closed = self._closing = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self.get_extra_info = transport.get_extra_info
        self._http.connection_made(cast(asyncio.Transport, self))

    def data_received(self, data: bytes) -> None:
        if self._closing:
            return
        if not self._requests and self._deadline is None:
            self._deadline, self._unread_bytes = self._loop.time() + self._timeout, 0
            self._set_timer(self._timeout, lambda: self._refuse(self._too_slow()))
        self._unread_bytes += len(data)
        self._http.data_received(data)
        if not self._requests and self._unread_bytes > MAX_HEADER_BYTES:
            self._loop.call_soon(self._refuse_endless_headers)

    def eof_received(self) -> bool:
        self._half_closed = True
        if self._body_timeout and not self._body_timeout.expired():
            self._body_timeout.reschedule(0)
        self._loop.call_soon(self._close_if_done)
        return not self._closing

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        if not self._closing:
            self._closing = True
            self._http.connection_lost(exc)

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def write(self, data: bytes) -> None:
        if data and not self.is_closing():
            self._transport.write(data)

    def pause_reading(self) -> None:
        if not self.is_closing():
            self._transport.pause_reading()

    def resume_reading(self) -> None:
        if not (self._half_closed or self._transport.is_closing()):
            self._transport.resume_reading()

    def is_closing(self) -> bool:
        return self._closing or self._transport.is_closing()

    def close(self) -> None:
        """Close in stages (RFC 9112, 9.6): closing on unread bytes sends a reset, which erases the answer."""
        if self.is_closing():
            return
        self._closing = True
        self._http.connection_lost(None)
        self._set_timer(self._timeout, self._transport.abort)
        if self._half_closed:
            self._transport.close()
        else:
            self._transport.resume_reading()
            with suppress(OSError):  # The client has gone already.
                self._transport.write_eof()

    async def answer(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """Run one request through the application."""
        headers = dict(scope["headers"])
        arriving = b"transfer-encoding" in headers or int(headers.get(b"content-length", 0)) > 0
        deadline = self._deadline or self._loop.time() + self._timeout

        async def receive_in_time() -> Message:
            nonlocal arriving
            try:
                async with asyncio.timeout_at(0 if self._half_closed else deadline) as self._body_timeout:
                    message = await receive()
            except TimeoutError:
                if not self._half_closed:
                    raise self._too_slow() from None
                return {"type": "http.disconnect"}
            finally:
                self._body_timeout = None
            self._unread_bytes -= len(message.get("body", b""))
            arriving = message.get("more_body", False)
            return message

        async def send_and_close(message: Message) -> None:
            if "headers" in message and (arriving or self._unread_bytes > MAX_PIPELINED_BYTES):
                message["headers"] = [*message["headers"], (b"connection", b"close")]
            await send(message)

        if sum(map(len, chain([scope["raw_path"], scope["query_string"]], *scope["headers"]))) > MAX_HEADER_BYTES:
            app = _too_long().response()
        elif b"transfer-encoding" in headers and b"content-length" in headers:  # A proxy might go by the other.
            app = Refusal(400, "Send Content-Length or Transfer-Encoding, not both.").response()
        self._requests, self._deadline = self._requests + 1, None
        self._set_timer(self._timeout + IDLE_SECONDS, self._transport.abort)  # For a client that reads nothing.
        try:
            await app(scope, receive_in_time, send_and_close)
        finally:
            self._requests -= 1
            self._loop.call_soon(self._close_if_done)

    def _refuse_endless_headers(self) -> None:
        if self._deadline is not None:
            self._refuse(_too_long())

    def _close_if_done(self) -> None:
        if self._half_closed and not self._requests:
            self.close()

    def _set_timer(self, seconds: float, then: Callable[[], None]) -> None:
        self._timer.cancel()
        if not self._transport.is_closing():
            self._timer = self._loop.call_later(seconds, then)

    def _too_slow(self) -> Refusal:
        return Refusal(408, f"The request took over {self._timeout:g} s to arrive. Send it again.")

    def _refuse(self, refusal: Refusal) -> None:
        response = refusal.response()
        head = [f"HTTP/1.1 {refusal.status} {HTTPStatus(refusal.status).phrase}".encode(), b"connection: close"]
        self.write(b"\r\n".join([*head, *map(b": ".join, response.raw_headers), b"", response.body]))
        self.close()


def on_its_connection(app: ASGIApp) -> ASGIApp:
    """ASGI middleware that tells each request's `Connection` of it."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        await scope["state"]["connection"].answer(app, scope, receive, send)

    return answer


def _too_long() -> Refusal:
    return Refusal(431, f"The URL and headers are past the limit of {MAX_HEADER_BYTES:,} bytes.")
