"""`fpad build-c`."""

from pathlib import Path
from typing import Annotated

import typer

from fpad_sdk.cli.output import say
from fpad_sdk.hosts.c_library.build import build_library


def build_c(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")],
) -> None:
    """Build the C library for hosts in C, C++, Java or C#.

    Writes libfpad.so, fpad.h and fpad.pc. The library runs this Python environment, which must stay where it is.
    """
    say(*map(str, build_library(output)))
