"""`fpad export`: one ONNX file from a reader's frames to their verdicts."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from fpad_sdk.cli.options import Model, Sensor
from fpad_sdk.cli.output import say
from fpad_sdk.errors import SettingError
from fpad_sdk.hosts.export import export as write_export


def export(
    sensor: Sensor,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .onnx file to write.")],
    model: Model = None,
    size: Annotated[
        str | None, Option("--size", metavar="WxH", help="The size of a frame, for a reader that declares none.")
    ] = None,
) -> None:
    """Write one ONNX file that judges a reader's frames, for a host with ONNX Runtime and no Python."""
    sides = re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", size or "")
    if size is not None and not sides:
        raise SettingError(f"--size takes a width and a height in pixels, such as 288x320, not '{size}'.")
    write_export(output, sensor=sensor, model=model, size=(int(sides[1]), int(sides[2])) if sides else None)
    say(f"Wrote {output}. It gave the same answers as `fpad score` on simulated frames.")
