"""One self-contained HTML page. It is built as a tree, so a log's text stays text, and it needs no extra."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import NDArray

from fpad_sdk.hosts.monitor import tables
from fpad_sdk.hosts.monitor.assess import DeviceReport
from fpad_sdk.hosts.monitor.drift import WINDOW, moving_mean

_TITLE = "Readers in the field"
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem; font: 15px/1.45 system-ui, sans-serif; color: #222;
  background: #fff; overflow-wrap: anywhere; }
h2 { margin-top: 2.5rem; padding-top: 1rem; border-top: 2px solid; font-size: 1.3rem; }
.scroll { overflow-x: auto; }
table { width: 100%; min-width: 34rem; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .5rem; border-bottom: 1px solid #ddd; text-align: left; }
tr > :nth-last-child(-n + 4) { text-align: right; white-space: nowrap; }
th { background: #f3f4f6; }
.drift { background: #fef3f2; } .attacks { background: #fff8e6; } p[class] { padding: .4rem .6rem; margin: .3rem 0; }
.past, figcaption { color: #555; }
.charts { display: flex; flex-wrap: wrap; gap: 1rem; margin: 1rem 0; }
figure { flex: 1 1 18rem; max-width: 32rem; margin: 0; } figcaption { font-size: .85rem; }
svg { width: 100%; font-size: 12px; } polyline { fill: none; stroke-width: 2; }
"""
_COLOURS = ("#d55e00", "#0072b2")
_LEFT, _TOP, _WIDTH, _HEIGHT = 40, 24, 270, 120
_POINTS = 200

Line = tuple[str, NDArray[np.float64]]


def render(reports: Sequence[DeviceReport], notes: Sequence[str]) -> str:
    """The page. Devices that need attention come first."""
    reports = sorted(reports, key=lambda report: not report.needs_attention)
    html = Element("html", lang="en")
    head, body = SubElement(html, "head"), SubElement(html, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", _TITLE)
    _add(head, "style", _STYLE)
    _add(body, "h1", _TITLE)
    _add(body, "p", f"Devices that need attention: {sum(r.needs_attention for r in reports):,} of {len(reports):,}.")
    for note in notes:
        _add(body, "p", note)
    rows = _table(body, tables.OVERVIEW, map(tables.overview_row, reports))
    for row, report in zip(rows, reports, strict=True):
        row.set("class", report.status.value)
        _section(SubElement(body, "section"), report)
    return "<!DOCTYPE html>\n" + tostring(html, "unicode", method="html")


def _add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    names = {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()}
    element = SubElement(parent, tag, names)
    element.text = text
    return element


def _table(parent: Element, header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[Element]:
    table = _add(_add(parent, "div", class_="scroll"), "table")
    for number, cells in enumerate([header, *rows]):
        row = _add(table, "tr")
        for cell in cells:
            _add(row, "td" if number else "th", cell)
    return table[1:]


def _section(section: Element, report: DeviceReport) -> None:
    _add(section, "h2", tables.title(report))
    for alarm, line in zip(report.alarms, tables.alarm_lines(report), strict=True):
        _add(section, "p", line, class_="past" if not alarm.ongoing else "drift" if alarm.is_drift else "attacks")
    for note in report.notes:
        _add(section, "p", note)
    rows, charts = report.history.rows, _add(section, "div", class_="charts")
    marks = [alarm.capture for alarm in report.alarms]
    passing = np.where(rows["score"] >= rows["threshold"], rows["score"], np.nan).clip(1e-12, 1 - 1e-12)
    rates = [("attack", 100 * rows["attack"]), ("no decision", 100 * rows["no_decision"])]
    _chart(charts, "Rates in %", rates, marks, 100)
    _chart(charts, "Passing scores in log-odds", [("score", np.log(passing / (1 - passing)))], marks, 1)
    _chart(charts, "Grey levels", [("ground", rows["ground"]), ("contrast", rows["contrast"])], marks, 255)
    _table(section, tables.PERIODS, tables.period_rows(report))


def _chart(parent: Element, title: str, lines: list[Line], marks: list[int], least_top: float) -> None:
    """Moving means against the capture's number, with a dashed line where each alarm was raised."""
    count, curves = len(lines[0][1]), {}
    for name, values in lines:
        if len(known := np.flatnonzero(np.isfinite(values))) > 1:
            # The first few means are of too few captures to show anything.
            shown = np.unique(np.linspace(min(WINDOW // 5, len(known) // 2) - 1, len(known) - 1, _POINTS, dtype=int))
            curves[name] = known[shown] + 1, moving_mean(values[known], WINDOW)[shown]
    if not curves:
        return
    means = np.concatenate([curve[1] for curve in curves.values()])
    low, high = min(0.0, np.floor(means.min())), max(least_top, np.ceil(means.max()))
    figure = _add(parent, "figure")
    svg = _add(figure, "svg", viewBox=f"0 0 {_LEFT + _WIDTH + 10} {_TOP + _HEIGHT + 22}", role="img", aria_label=title)
    _add(svg, "rect", x=_LEFT, y=_TOP, width=_WIDTH, height=_HEIGHT, fill="none", stroke="#ccc")
    for share in (0, 0.5, 1):
        label = f"{low + share * (high - low):g}"
        _add(svg, "text", label, x=_LEFT - 5, y=_TOP + _HEIGHT * (1 - share) + 4, text_anchor="end")
    _add(svg, "text", "capture 1", x=_LEFT, y=_TOP + _HEIGHT + 16)
    _add(svg, "text", f"{count:,}", x=_LEFT + _WIDTH, y=_TOP + _HEIGHT + 16, text_anchor="end")
    for mark in marks:
        x = round(_LEFT + _WIDTH * mark / count, 1)
        _add(svg, "line", x1=x, x2=x, y1=_TOP, y2=_TOP + _HEIGHT, stroke="#555", stroke_dasharray="3 3")
    for number, (name, (captures, mean)) in enumerate(curves.items()):
        xs, ys = _LEFT + _WIDTH * captures / count, _TOP + _HEIGHT * (high - mean) / (high - low)
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        _add(svg, "polyline", points=points, stroke=_COLOURS[number])
        _add(svg, "text", name, x=_LEFT + 80 * number, y=_TOP - 8, fill=_COLOURS[number], font_weight="bold")
    alarms = " Dashes mark alarms." if marks else ""
    _add(figure, "figcaption", f"{title}: the mean of the last {WINDOW} captures.{alarms}")
