"""One self-contained HTML page. It is built as a tree, so a log's text stays text, and it needs no extra."""

from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element, tostring

import numpy as np

from fpad_sdk.evaluation.report.plot import BLUE, INK, ORANGE, Axis, Plot, Series, add
from fpad_sdk.hosts.monitor import tables
from fpad_sdk.hosts.monitor.assess import DeviceReport, FleetReport
from fpad_sdk.hosts.monitor.drift import WINDOW, Floats, moving_mean

_TITLE = "Readers in the field"
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem; font: 15px/1.45 system-ui, sans-serif; color: #222;
  background: #fff; overflow-wrap: anywhere; }
h2 { margin-top: 2rem; font-size: 1.3rem; } h3 { margin: 0; font-size: 1rem; } p { margin: .4rem 0; }
.scroll { overflow-x: auto; margin: 1rem 0; }
table { width: 100%; min-width: 44rem; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .5rem; border-bottom: 1px solid #ddd; text-align: left; }
tr > :nth-last-child(-n + 5) { text-align: right; white-space: nowrap; }
th { background: #f3f4f6; }
.alarm { margin: .6rem 0; padding: .5rem 1rem; border-left: 6px solid #b42318; background: #fef3f2; }
summary { padding: .3rem 0; cursor: pointer; font-weight: 600; }
.charts { display: flex; flex-wrap: wrap; gap: 1rem; margin: 1rem 0; } svg { flex: 1 1 20rem; max-width: 30rem; }
"""
_POINTS, _FEW_DEVICES = 120, 10


def render(fleets: Sequence[FleetReport], notes: Sequence[str]) -> str:
    """The page. What needs attention comes first."""
    html, devices = Element("html", lang="en"), tables.by_urgency(fleets)
    head, body = add(html, "head"), add(html, "body")
    add(head, "meta", charset="utf-8")
    add(head, "meta", http_equiv="Content-Security-Policy", content=_POLICY)
    add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add(head, "title", _TITLE)
    add(head, "style", _STYLE)
    add(body, "h1", _TITLE)
    add(body, "p", tables.headline(fleets))
    for report in tables.alarmed(fleets, (one for one in devices if one.needs_attention)):
        add(box := add(body, "div", class_="alarm"), "h3", tables.title(report))
        _paragraphs(box, tables.alarm_lines(report))
    _table(body, tables.FLEETS, map(tables.fleet_row, fleets))
    _paragraphs(body, [*tables.shared_notes(devices), *notes])
    add(body, "h2", "Devices")
    add(body, "p", f"Each chart shows the mean of the last {WINDOW} captures. Dashes mark alarms.")
    for device in devices:
        details = add(body, "details", **({"open": ""} if device.alarms or len(devices) <= _FEW_DEVICES else {}))
        add(details, "summary", f"{tables.title(device)}: {device.status}")
        _device(details, device)
    return "<!DOCTYPE html>\n" + tostring(html, "unicode", method="html")


def _paragraphs(parent: Element, lines: Iterable[str]) -> None:
    for line in lines:
        add(parent, "p", line)


def _table(parent: Element, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = add(add(parent, "div", class_="scroll"), "table")
    for number, cells in enumerate([header, *rows]):
        row = add(table, "tr")
        for cell in cells:
            add(row, "td" if number else "th", cell)


def _device(parent: Element, report: DeviceReport) -> None:
    _paragraphs(parent, [*tables.alarm_lines(report), *report.notes])
    rows, charts = report.history.rows, add(parent, "div", class_="charts")
    passing = np.where(rows["score"] >= rows["threshold"], rows["score"], np.nan).clip(1e-12, 1 - 1e-12)
    rates = {name.replace("_", " "): 100 * rows[name] for name in ("attack", "no_decision", "unreadable")}
    for label, lines, top in (
        ("Rate (%)", rates, 100),
        ("Log-odds", {"passing scores": np.log(passing / (1 - passing))}, 1),
        ("Grey levels", {"ground": rows["ground"], "contrast": rows["contrast"]}, 250),
    ):
        if plot := _plot(report, label, lines, top):
            charts.append(plot.element())
    _table(parent, tables.PERIODS, tables.period_rows(report))


def _plot(report: DeviceReport, label: str, lines: Mapping[str, Floats], least_top: float) -> Plot | None:
    series, low, high = [], 0.0, least_top
    for (name, values), colour in zip(lines.items(), (ORANGE, BLUE, INK), strict=False):
        if len(known := np.flatnonzero(np.isfinite(values))) > 1:
            # The first few means are of too few captures to show anything.
            shown = np.linspace(min(WINDOW // 5, len(known) // 2) - 1, len(known) - 1, _POINTS, dtype=int)
            means = moving_mean(values[known], WINDOW)[shown]
            low, high = min(low, means.min()), max(high, means.max().round(6))
            series.append(Series("line", known[shown] + 1, means, colour, name))
    x, y = Axis.rounded("Capture", 0, len(report.history.rows)), Axis.rounded(label, low, high)
    marks = [Series("dashes", [alarm.capture] * 2, [y.low, y.high]) for alarm in report.alarms]
    return Plot(x, y, series + marks, height=220) if series else None
