"""`fpad evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import fpad_sdk
from fpad_sdk.cli import options
from fpad_sdk.cli.output import FAILED, say, say_table

if TYPE_CHECKING:
    from fpad_sdk.evaluation.results import Evaluation


def evaluate(
    data: options.Data,
    model: options.Model = None,
    sensors: options.Sensors = None,
    max_apcer: Annotated[
        str | None, Option(metavar="RATE", help="Your limit on each material's spoofs let in: 0.01 or 1%.")
    ] = None,
    max_bpcer: Annotated[
        str | None, Option(metavar="RATE", help="Your limit on live captures turned away: 0.01 or 1%.")
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="T", help="Measure at this threshold, in place of each reader's own.")
    ] = None,
    attempts: Annotated[
        int | None, Option(metavar="N", help="Add the rates for a transaction of up to N tries with one finger.")
    ] = None,
    matches: Annotated[
        Path | None, Option(metavar="CSV", help="Add the errors together with a matcher, from probe,reference,score.")
    ] = None,
    match_threshold: Annotated[
        float | None, Option(metavar="T", help="The matcher's threshold. Default: the lowest with an FMR of 0.1%.")
    ] = None,
    stress: Annotated[bool, Option("--stress", help="Add the errors on processed and partial captures.")] = False,
    backend: options.Backend = "onnxruntime",
    allow_unvalidated: options.AllowUnvalidated = False,
    workers: options.Workers = None,
    json: Annotated[Path | None, Option(metavar="FILE", help="Write the metrics as JSON.")] = None,
    scores: Annotated[Path | None, Option(metavar="FILE", help="Write the scores as bob.pad.base's CSV.")] = None,
    report: options.Report = None,
    pictures: options.Pictures = False,
) -> None:
    """Measure a model's errors on the test split of DATA, and say whether it is fit for use.

    Captures that the model trained on are refused. The exit status is 1 if the upper end of a 95% interval lies
    above one of your limits.
    """
    evaluation = fpad_sdk.evaluate(**options.given(locals(), workers=workers or "all", progress=True))
    for verdict in evaluation.verdicts.values():
        say(*verdict.lines(), "")
    for sensor in evaluation.readers:
        _say_errors(evaluation, sensor)
    say(*(f"Note: {note}" for note in evaluation.notes), *(f"Wrote {path}" for path in (json, scores, report) if path))
    if evaluation.within_limits is False:
        raise Exit(FAILED)


def _say_errors(evaluation: Evaluation, sensor: str) -> None:
    from fpad_sdk.evaluation.report import tables  # It needs the `eval` extra.

    summary = evaluation.readers[sensor]
    say(f"Reader {sensor}: {tables.counts(summary)}, threshold {evaluation.thresholds[sensor]:.4g}", "")
    for table in (tables.reader_table(summary), tables.material_table(summary), *evaluation.tables(sensor)):
        if table.rows:
            say(*([f"  {table.title}:"] if table.title else []))
            say_table(table.columns, table.rows, indent="  ")
            say(*([f"  {table.caption}"] if table.caption else []), "")
    if notes := tables.caveats(summary):
        say(*(f"  {note}" for note in notes), "")
