"""`fpad serve`: the engine behind HTTP."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from fpad_sdk._support import extras
from fpad_sdk.capture.limits import MAX_BYTES
from fpad_sdk.cli import options
from fpad_sdk.errors import SettingError
from fpad_sdk.hosts.service.settings import MEGABYTE, ServiceSettings

_HOST, _PORT = "127.0.0.1", 8000


def serve(
    model: options.Model = None,
    shadow: Annotated[
        Path | None, Option(metavar="MODEL", help="A candidate that also scores each capture, and changes no answer.")
    ] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a token in FPAD_TOKEN.")] = _HOST,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = _PORT,
    uds: Annotated[Path | None, Option(metavar="PATH", help="Listen on this Unix socket instead.")] = None,
    workers: Annotated[int, Option(min=1, max=256, metavar="N", help="Processes. Each uses about one core.")] = 1,
    audit_log: Annotated[Path | None, Option(metavar="FILE", help="Append each result as a line of JSON.")] = None,
    max_body: Annotated[int, Option(min=1, max=MAX_BYTES // MEGABYTE, metavar="MB", help="The largest body.")] = 16,
    timeout: Annotated[int, Option(min=1, max=600, metavar="SECONDS", help="For a request to arrive whole.")] = 10,
    queue: Annotated[int, Option(min=1, metavar="N", help="Captures that a worker holds before it says 503.")] = 64,
    backend: options.Backend = "onnxruntime",
    allow_unvalidated: options.AllowUnvalidated = False,
    allow_lost_readers: Annotated[
        bool, Option("--allow-lost-readers", help="Take a new model even if a reader in use gets no decisions from it.")
    ] = False,
) -> None:
    """Score captures over HTTP, for hosts in other processes.

    POST a capture's bytes to /v1/sensors/ID/score. To change the model, replace the file that --model names.
    """
    arguments = locals()
    if uds and (host, port) != (_HOST, _PORT):
        raise SettingError("--uds replaces --host and --port. Give one kind of address.")
    token = os.environ.get("FPAD_TOKEN")
    if token is not None and not token.strip():  # Most likely a secret that failed to load.
        raise SettingError("FPAD_TOKEN is set but empty. Give it a long random string, or unset it.")
    extras.require("serve")
    from fpad_sdk.hosts.service import supervisor

    supervisor.serve(ServiceSettings(**arguments, token=os.fsencode(token.strip()) if token else None))
