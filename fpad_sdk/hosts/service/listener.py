"""The socket that the workers share."""

import ipaddress
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fpad_sdk.errors import SettingError
from fpad_sdk.hosts.service.settings import ServiceSettings

_BACKLOG = 2048


def is_loopback(host: str) -> bool:
    """Whether the name can mean this machine alone. It is never looked up, since DNS can be made to lie."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@contextmanager
def listen(settings: ServiceSettings) -> Iterator[socket.socket]:
    """Bind the socket, and remove it afterwards."""
    if not (settings.uds or settings.token or is_loopback(settings.host)):
        raise SettingError(
            f"Other machines could reach '{settings.host}', so it needs a token. Set FPAD_TOKEN to a long random "
            "string, or listen on 127.0.0.1."
        )
    with ExitStack() as stack:
        try:
            if settings.uds:
                listener = stack.enter_context(_unix_socket(settings.uds))
                stack.callback(settings.uds.unlink, missing_ok=True)
            else:
                listener = stack.enter_context(_tcp_socket(settings.host, settings.port))
        except OSError as error:
            place = settings.uds or f"{settings.host}, port {settings.port}"
            raise SettingError(f"Can't listen on {place}: {error.strerror or error}. Name another address.") from error
        yield listener


def address_of(listener: socket.socket) -> str:
    """Where clients find the socket, with the port that the system chose for port 0."""
    name = listener.getsockname()
    if isinstance(name, str):
        return f"unix:{name}"
    return f"http://[{name[0]}]:{name[1]}" if listener.family == socket.AF_INET6 else f"http://{name[0]}:{name[1]}"


def _tcp_socket(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    # Connections inherit it. Without it, a response's body would wait for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _unix_socket(path: Path) -> socket.socket:
    if not hasattr(socket, "AF_UNIX"):
        raise OSError("this system has no Unix sockets")
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            try:
                probe.connect(str(path))
            except ConnectionRefusedError:  # Left by a server that was killed.
                path.unlink()
    umask = os.umask(0o117)  # For the owner and the group from its first moment.
    try:
        return socket.create_server(str(path), family=socket.AF_UNIX, backlog=_BACKLOG)
    finally:
        os.umask(umask)
