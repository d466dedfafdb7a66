"""`fpad livdet`: the interface of a LivDet competition executable."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fpad_sdk._support.outputs import LIVDET_SCORES, check_outputs, open_output
from fpad_sdk.cli import options
from fpad_sdk.cli.output import warn
from fpad_sdk.cli.readers import caveats
from fpad_sdk.engine import PadEngine
from fpad_sdk.errors import ImageError, PluginError, SettingError
from fpad_sdk.result import Result
from fpad_sdk.sensor import Sensor

NOT_PROCESSED = -1000
READERS_2017 = {"1": "greenbit-dactyscan84c", "2": "digitalpersona-uareu5160", "3": "orcanthus-certis2"}
_LATER_PROTOCOL = (
    "`fpad livdet` speaks the protocol of LivDet 2009 to 2017: NDATASET INPUTFILE OUTPUTFILE. Four or five arguments "
    "are the later protocol, as of LivDet 2021, which also asks for embeddings or for a matcher's scores. For the "
    "liveness scores alone, run: fpad livdet NDATASET PROBEIMAGESFILE LIVENESSOUTPUTFILE --sensor ID"
)


def livdet(
    dataset: Annotated[str, typer.Argument(metavar="NDATASET", help="The data set's number, or a reader's id.")],
    listing: Annotated[Path, typer.Argument(metavar="INPUTFILE", dir_okay=False, help="One image's path a line.")],
    output: Annotated[Path, typer.Argument(metavar="OUTPUTFILE", dir_okay=False, help="Gets one score a line.")],
    more: Annotated[
        list[str] | None, typer.Argument(metavar="MORE", help="The later protocols' files: refused.")
    ] = None,
    sensors: Annotated[
        list[str] | None,
        typer.Option("--sensor", "-s", metavar="[N=]ID", help="The reader of data set N, or of any. Repeatable."),
    ] = None,
    model: options.Model = None,
    backend: options.Backend = "onnxruntime",
    allow_unvalidated: options.AllowUnvalidated = False,
    workers: options.Workers = None,
) -> None:
    """Behave as an executable of the LivDet competitions of 2009 to 2017.

    Scores run from 0 to 100, and are 50 or more for bona fide alone; -1000 is an image that could not be
    scored. Without --sensor the numbers are those of 2017: 1 Green Bit, 2 Digital Persona, 3 Orcanthus.
    The later protocols, with four or five arguments as in 2021, are not spoken.
    """
    if more:
        raise SettingError(_LATER_PROTOCOL)
    paths = _listed(listing)
    check_outputs((output, LIVDET_SCORES), inputs=[listing, model, *paths])
    with PadEngine(model, backend=backend, allow_unvalidated=allow_unvalidated) as engine:
        entry = engine.look_up(_reader(dataset, sensors or []))
        for caveat in caveats(entry, allow_unvalidated):
            warn(caveat)
        ratings = engine.map(partial(_rating, entry.sensor), paths, processes=workers or "all")
        with open_output(output, LIVDET_SCORES) as file:
            for line, (value, error) in enumerate(ratings, 1):
                file.write(f"{value}{os.linesep}".encode())
                if error:
                    warn(f"Line {line}: {error}")


def _rating(sensor: Sensor, engine: PadEngine, path: str) -> tuple[int, str | None]:
    try:
        return liveness(engine.score(path, sensor)), None
    except (ImageError, PluginError) as error:
        return NOT_PROCESSED, str(error)


def liveness(result: Result) -> int:
    """The score on LivDet's scale, with the reader's threshold at 50. Only a bona fide capture reaches 50."""
    score, threshold = result.score, result.threshold
    if score is None:
        return NOT_PROCESSED
    if result.is_live:
        return 50 + round(50 * (score - threshold) / (1 - threshold))
    return min(49, round(50 * score / threshold))


def _listed(listing: Path) -> list[str]:
    if not listing.exists():
        raise SettingError(f"{listing} does not exist. Name a text file with one image's path a line.")
    text = listing.read_text("utf-8-sig", "surrogateescape").rstrip()
    if "\0" in text:
        raise SettingError(f"{listing} is not UTF-8 text (it may be UTF-16). Save it as UTF-8, one path a line.")
    # A blank line in the middle keeps its place, so that line N of the output is always about line N.
    return [line.strip() for line in text.split("\n")] if text else []


def _reader(dataset: str, sensors: list[str]) -> str:
    given = {number: key for number, _, key in (sensor.rpartition("=") for sensor in sensors)}
    if len(given) < len(sensors):
        raise SettingError("Give each --sensor a number of its own, as in --sensor 1=ID --sensor 2=ID.")
    readers = given or READERS_2017
    if key := readers.get(dataset, readers.get("")):
        return key
    if dataset.isdigit():
        raise SettingError(f"No reader has the number {dataset}. Name it: --sensor {dataset}=ID.")
    return dataset
