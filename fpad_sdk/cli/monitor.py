"""`fpad monitor`: alarms and rates, from audit logs."""

import json
import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from fpad_sdk._support.outputs import MONITOR_REPORT, check_outputs, write_output
from fpad_sdk.cli import options
from fpad_sdk.cli.output import say, say_table, warn
from fpad_sdk.errors import DatasetError
from fpad_sdk.hosts.monitor import page, tables
from fpad_sdk.hosts.monitor.assess import FleetReport, assess
from fpad_sdk.hosts.monitor.periods import Period
from fpad_sdk.hosts.monitor.records import read_logs

_ALARM = 3
_FEW_DEVICES, _MOST_ALARMED, _MOST_PAST = 10, 20, 3


def monitor(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG", help="Audit logs, plain or gzipped; - is stdin.")],
    model: options.Model = None,
    report: options.Report = None,
    period: Annotated[Period | None, typer.Option(help="The span of a row of rates. Default: by the logs.")] = None,
    style: Annotated[Literal["table", "json"], typer.Option("--format", "-f", help="How to print.")] = "table",
    check: Annotated[bool, typer.Option("--check", help=f"Exit with {_ALARM} if an alarm is ongoing.")] = False,
    every: Annotated[bool, typer.Option("--all", help="Print each device's alarms and rates over time.")] = False,
    now: Annotated[bool, typer.Option("--now", help="The logs are up to date: count silence up to now.")] = False,
) -> None:
    """Tell which devices need attention: for attacks, drift, errors or silence.

    Give the model that scored the captures: it holds the scores that were stored at onboarding.
    """
    check_outputs((report, MONITOR_REPORT), inputs=[*logs, model])
    read = read_logs(logs)
    if not read.histories:
        raise DatasetError("The logs are empty. Check that the host writes to them.")
    fleets = assess(read, model, period, time.time() if now else None)
    devices = [device for fleet in fleets for device in fleet.devices]
    notes = [f"Lines skipped because they are not audit records: {read.skipped:,}."] if read.skipped else []
    if style == "json":
        found = {"fleets": [one.to_dict() for one in fleets], "devices": [one.to_dict() for one in devices]}
        say(json.dumps({**found, "skipped_lines": read.skipped}))
    else:
        _say_findings(fleets, every or period is not None or len(devices) == 1)
    for note in notes:
        warn(note)
    if report:
        write_output(report, MONITOR_REPORT, page.render(fleets, notes))
    if check and (any(fleet.alarms for fleet in fleets) or any(device.needs_attention for device in devices)):
        raise typer.Exit(_ALARM)


def _say_findings(fleets: list[FleetReport], every: bool) -> None:
    devices = tables.by_urgency(fleets)
    alarmed = [device for device in devices if device.needs_attention]
    past = [device for device in devices if device.alarms and not device.needs_attention]
    shown = alarmed + past if every else alarmed[:_MOST_ALARMED] + past[:_MOST_PAST]
    say(tables.headline(fleets))
    for report in tables.alarmed(fleets, shown):
        say("", tables.title(report), *(f"  {line}" for line in tables.alarm_lines(report)))
    if hidden := len(alarmed) + len(past) - len(shown):
        say("", f"Further devices with an alarm, ongoing or over: {hidden:,}.")
    say("")
    if every or len(devices) <= _FEW_DEVICES:
        say_table(tables.OVERVIEW, map(tables.overview_row, devices))
    else:
        say_table(tables.FLEETS, map(tables.fleet_row, fleets))
    if not every:
        say("", *tables.shared_notes(devices), "For each device's rates over time, add --all or --report FILE.")
        return
    for device in devices:
        say("", tables.title(device), *(f"  {note}" for note in device.notes))
        say_table(tables.PERIODS, tables.period_rows(device), indent="  ")
