"""The arguments and options that several commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

DATA_HELP = "A manifest CSV, a folder with live/ and spoof/, or a LivDet tree."
MODEL_HELP = "A .fpad file. Default: the starter model."

# Paths are left to the library to check: its errors name the cure.
Data = Annotated[Path, Argument(metavar="DATA", help=DATA_HELP)]
Model = Annotated[Path | None, Option("--model", "-m", metavar="FILE", help=MODEL_HELP)]
ModelArgument = Annotated[Path | None, Argument(metavar="MODEL", help=MODEL_HELP)]
Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .fpad file to write.")]
OutputUnlessDry = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="The .fpad file to write. A dry run needs none.")
]
StartingModel = Annotated[
    Path | None, Option("--model", "-m", metavar="FILE", help="Default: the output if it exists, else the starter.")
]
Sensor = Annotated[str, Option("--sensor", "-s", metavar="ID", help="The reader: see `fpad sensors`.")]
Sensors = Annotated[
    list[str] | None,
    Option("--sensor", "-s", metavar="ID", help="Pick this reader from DATA, or name a plain folder's. Repeatable."),
]
Backend = Annotated[str, Option("--backend", metavar="ID", help="What runs the network: see `fpad doctor`.")]
AllowUnvalidated = Annotated[
    bool,
    Option("--allow-unvalidated", help="Decide for readers whose errors were never measured. They may be near chance."),
]
Workers = Annotated[
    int | None, Option("--workers", min=1, metavar="N", help="The most processes to use. Default: one for each core.")
]
Report = Annotated[Path | None, Option("--report", metavar="FILE", help="Write a self-contained HTML report.")]
Pictures = Annotated[bool, Option("--pictures", help="Put the worst errors' fingerprints in the report.")]
Seed = Annotated[int, Option("--seed", min=0, metavar="N", help="The same seed reproduces the run.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change one setting of the recipe, such as steps=200. Repeatable."),
]
Terms = Annotated[
    list[str] | None, Option("--terms", metavar="TEXT", help="Terms of use to store in the model. Repeatable.")
]
Sheets = Annotated[
    Path | None,
    Option("--sheets", metavar="FOLDER", help="Save pictures of a generator's work. They show real prints."),
]


def given(arguments: Mapping[str, Any], **changes: Any) -> dict[str, Any]:
    """A command's `locals()` for the call whose parameters have the same names. None leaves the call's default."""
    return {name: value for name, value in {**arguments, **changes}.items() if value is not None}
